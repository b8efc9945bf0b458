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

	"scrubber/s3scan"
)

// inventorySource is where the files of an inventory are kept.
type inventorySource interface {
	manifest(ctx context.Context) (io.ReadCloser, error)
	checksum(ctx context.Context) (io.ReadCloser, error)
	// data opens the file that the manifest names by key.
	data(ctx context.Context, key string) (*os.File, error)
}

func openSource(ctx context.Context, connection s3scan.Connection, location string, options []func(*s3.Options)) (inventorySource, error) {
	if !strings.HasSuffix(strings.ToLower(location), ".json") {
		location = strings.TrimSuffix(location, "/") + "/" + manifestName
	}
	rest, onS3 := strings.CutPrefix(location, "s3://")
	if !onS3 {
		return localSource(location), nil
	}
	bucket, key, _ := strings.Cut(rest, "/")
	client, err := s3scan.NewClient(ctx, connection, bucket, options...)
	return bucketSource{client, bucket, key}, err
}

// localSource is the path of a manifest.
type localSource string

func (s localSource) manifest(context.Context) (io.ReadCloser, error) { return os.Open(string(s)) }

func (s localSource) checksum(context.Context) (io.ReadCloser, error) {
	return os.Open(filepath.Join(filepath.Dir(string(s)), checksumName))
}

// data looks where a copy of S3's own layout has the file, and then beside the manifest.
func (s localSource) data(_ context.Context, key string) (*os.File, error) {
	folder := filepath.Dir(string(s))
	for _, place := range []string{"../data", "data", "."} {
		if file, err := os.Open(filepath.Join(folder, place, path.Base(key))); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return nil, fmt.Errorf("%w: copy it to %s, or beside the manifest", fs.ErrNotExist, filepath.Join(folder, "../data"))
}

// bucketSource is a manifest in a bucket.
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
	file, err := os.CreateTemp("", "scrubber-inventory-")
	if err != nil {
		return nil, fmt.Errorf("TMPDIR must name a writable folder: %w", err)
	}
	err = os.Remove(file.Name()) //nolint:forbidigo // It is ours, and without a name it cannot outlive the process.
	if err == nil {
		_, err = io.Copy(file, body)
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("download: %w", err), file.Close())
	}
	return file, nil
}
