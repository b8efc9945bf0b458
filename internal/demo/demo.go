// Package demo sets up the sandbox that `scrubber demo` runs on: servers, sample data and a config file.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"scrubber/internal/s3url"
	"scrubber/internal/sandbox"
)

// Site is a running sandbox.
type Site struct {
	// Dir is a temporary folder that holds Config and the local sample data.
	Dir    string
	Config string
	// Abandoned is the URL of an abandoned dataset, for the demo of explain.
	Abandoned string

	s3, grq *sandbox.Server
}

// Start serves the sample archive on loopback.
func Start(ctx context.Context) (*Site, error) {
	site := &Site{}
	if err := site.start(ctx); err != nil {
		site.Close()
		return nil, fmt.Errorf("set up the sandbox: %w", err)
	}
	return site, nil
}

func (s *Site) start(ctx context.Context) error {
	var err error
	s.Dir, err = os.MkdirTemp("", "scrubber-demo-")
	if err != nil {
		return err
	}
	store := sandbox.NewS3()
	grq := sandbox.NewGRQ()
	s.s3, err = sandbox.Serve(store)
	if err != nil {
		return err
	}
	s.grq, err = sandbox.Serve(grq)
	if err != nil {
		return err
	}
	abandoned, err := sandbox.WriteArchive(store, grq, time.Now())
	if err != nil {
		return err
	}
	s.Abandoned = s3url.Join(sandbox.ArchiveBucket, abandoned)

	recipes, err := s.writeRecipes()
	if err != nil {
		return err
	}
	iceberg, err := s.writeTable(ctx, store)
	if err != nil {
		return err
	}

	s.Config = filepath.Join(s.Dir, "scrubber.yaml")
	config := fmt.Sprintf("s3-endpoint: %s\nbucket: %s\ngrq-url: %s\n", s.s3.URL, sandbox.ArchiveBucket, s.grq.URL)
	return errors.Join(os.WriteFile(s.Config, []byte(config+recipes+iceberg), 0o644), s.enableVersioning(ctx))
}

// enableVersioning makes the bucket keep deleted objects, for the demo of restore.
func (s *Site) enableVersioning(ctx context.Context) error {
	client := s3.New(s3.Options{
		BaseEndpoint: &s.s3.URL,
		UsePathStyle: true,
		Region:       sandbox.Region,
		Credentials:  credentials.NewStaticCredentialsProvider(sandbox.AccessKey, sandbox.SecretKey, ""),
	})
	_, err := client.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{
		Bucket:                  new(sandbox.ArchiveBucket),
		VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	return err
}

// Variables returns the environment, as NAME=VALUE pairs, that points a command at the sandbox.
func (s *Site) Variables() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + sandbox.AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + sandbox.SecretKey,
		"AWS_REGION=" + sandbox.Region,
		"AWS_EC2_METADATA_DISABLED=true",
		"SCRUBBER_CONFIG=" + s.Config,
		"OPENPLACES_CONFIG=" + filepath.Join(s.Dir, "openplaces.yaml"),
	}
}

// Enter replaces this process's environment with the sandbox's. The demo deletes data,
// so it must not see the user's settings, credentials or home folder.
func (s *Site) Enter() error {
	os.Clearenv()
	for _, variable := range append(s.Variables(), "HOME="+s.Dir, "TMPDIR="+filepath.Dir(s.Dir)) {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// Close stops the servers and removes the temporary folder.
func (s *Site) Close() {
	for _, server := range []*sandbox.Server{s.s3, s.grq} {
		if server != nil {
			server.Close()
		}
	}
	_ = os.RemoveAll(s.Dir) //nolint:forbidigo // The demo created the folder.
}
