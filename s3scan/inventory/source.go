package inventory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"scrubber/internal/s3url"
	"scrubber/internal/tempfile"
	"scrubber/s3scan"
)

// fileSource opens the files of an inventory.
type fileSource interface {
	manifest(ctx context.Context) (io.ReadCloser, error)
	checksum(ctx context.Context) (io.ReadCloser, error)
	// data opens a data file, given its key in the manifest.
	data(ctx context.Context, key string) (*os.File, error)
}

func openSource(
	ctx context.Context, connection s3scan.Connection, location string, options []func(*s3.Options),
) (fileSource, error) {
	if !strings.HasSuffix(strings.ToLower(location), ".json") {
		location = strings.TrimSuffix(location, "/") + "/" + manifestName
	}
	manifestURL, onS3 := s3url.Parse(location)
	if !onS3 {
		return localSource(location), nil
	}
	client, err := s3scan.NewClient(ctx, connection, manifestURL.Bucket, options...)
	return bucketSource{client: client, bucket: manifestURL.Bucket, key: manifestURL.Key}, err
}

// localSource is an inventory on disk, identified by the path of its manifest.
type localSource string

func (s localSource) manifest(context.Context) (io.ReadCloser, error) { return os.Open(string(s)) }

func (s localSource) checksum(context.Context) (io.ReadCloser, error) {
	return os.Open(filepath.Join(filepath.Dir(string(s)), checksumName))
}

// data looks in ../data, where a copy of the folders on S3 has the file, then in data, then next to the manifest.
func (s localSource) data(_ context.Context, key string) (*os.File, error) {
	folder := filepath.Dir(string(s))
	for _, dataFolder := range []string{"../data", "data", "."} {
		if file, err := os.Open(filepath.Join(folder, dataFolder, path.Base(key))); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return nil, fmt.Errorf("%w: copy it to %s, or beside the manifest", fs.ErrNotExist, filepath.Join(folder, "../data"))
}

// bucketSource is an inventory on S3, identified by the bucket and key of its manifest.
type bucketSource struct {
	client      *s3.Client
	bucket, key string
}

func (s bucketSource) manifest(ctx context.Context) (io.ReadCloser, error) { return s.get(ctx, s.key) }

func (s bucketSource) checksum(ctx context.Context) (io.ReadCloser, error) {
	folder, _ := path.Split(s.key)
	return s.get(ctx, folder+checksumName)
}

func (s bucketSource) get(ctx context.Context, key string) (io.ReadCloser, error) {
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &key})
	if err != nil {
		return nil, err
	}
	return object.Body, nil
}

// data downloads to a temporary file, since a data file can have hundreds of megabytes.
func (s bucketSource) data(ctx context.Context, key string) (*os.File, error) {
	body, err := s.get(ctx, key)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	file, err := tempfile.New()
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(file, body)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("download: %w", err), file.Close())
	}
	return file, nil
}
