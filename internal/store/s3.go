package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"scrubber/s3scan"
)

// s3Store is a bucket, or a prefix of one.
type s3Store struct {
	client *s3.Client
	lister *s3scan.Lister
	bucket string
	prefix string // empty, or ends in a slash
	clock  serverClock
	// copyPartSize is a field so that tests need no huge objects.
	copyPartSize int64
	// rejectsDeleteConditions is set once the store has answered a conditional delete with NotImplemented.
	rejectsDeleteConditions atomic.Bool
}

// OpenS3 connects to a bucket. Keys are relative to the folder prefix.
func OpenS3(ctx context.Context, connection *Connection, bucket, prefix string) (Bucket, error) {
	if bucket == "" {
		return nil, errors.New("the S3 location names no bucket: write s3://BUCKET/PREFIX")
	}
	s := &s3Store{bucket: bucket, copyPartSize: copyPartSize}
	if prefix = strings.TrimRight(prefix, "/"); prefix != "" {
		s.prefix = prefix + "/"
	}
	client, err := s3scan.NewClient(ctx, connection.Connection, bucket, observe(&connection.Requests, &s.clock))
	if err != nil {
		return nil, err
	}
	s.client, s.lister = client, s3scan.New(client, bucket)
	return s, nil
}

// URL implements Store.
func (s *s3Store) URL() string { return strings.TrimSuffix("s3://"+s.bucket+"/"+s.prefix, "/") }

// Now implements Store. A local clock that runs ahead would make young data look old.
func (s *s3Store) Now() time.Time { return time.Now().Add(min(0, s.Skew())) }

// Skew is how far the server's clock was ahead of ours at its last reply, to about a second.
func (s *s3Store) Skew() time.Duration { return time.Duration(s.clock.skew.Load()) }

// List implements Store.
func (s *s3Store) List(ctx context.Context, folder string, visit s3scan.Visit) error {
	return s.ListRanges(ctx, []s3scan.Range{{Prefix: folder}}, visit)
}

// ListRanges visits every object of the ranges exactly once, or fails.
func (s *s3Store) ListRanges(ctx context.Context, ranges []s3scan.Range, visit s3scan.Visit) error {
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		ranges[i] = s3scan.Range{Prefix: s.prefix + r.Prefix, After: s.bound(r.After), Until: s.bound(r.Until)}
	}
	return s.lister.List(ctx, ranges, func(page []Object) error {
		if s.prefix == "" {
			return visit(page)
		}
		relative := make([]Object, 0, len(page))
		for _, object := range page {
			// The empty key is the placeholder that consoles make for the root folder itself.
			if object.Key = object.Key[len(s.prefix):]; object.Key != "" {
				relative = append(relative, object)
			}
		}
		return visit(relative)
	})
}

func (s *s3Store) bound(key string) string {
	if key == "" {
		return ""
	}
	return s.prefix + key
}

// head asks for the current version if none is given.
func (s *s3Store) head(ctx context.Context, key, version string) (*s3.HeadObjectOutput, error) {
	return s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key), VersionId: optional(version)})
}

// Stat implements Store.
func (s *s3Store) Stat(ctx context.Context, key string) (Object, error) {
	reply, err := s.head(ctx, key, "")
	if err != nil {
		return Object{}, s.wrapError("stat", key, err)
	}
	object := s3Object(key, reply.ContentLength, reply.LastModified, reply.ETag)
	if reply.StorageClass != types.StorageClassStandard {
		object.StorageClass = string(reply.StorageClass)
	}
	return object, nil
}

// Read implements Store.
func (s *s3Store) Read(ctx context.Context, key string, limit int64) ([]byte, Object, error) {
	reply, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key)})
	if err != nil {
		return nil, Object{}, s.wrapError("read", key, err)
	}
	defer reply.Body.Close()

	object := s3Object(key, reply.ContentLength, reply.LastModified, reply.ETag)
	if reply.ContentLength == nil {
		return nil, Object{}, s.wrapError("read", key, errors.New("the reply states no length"))
	}
	if object.Size > limit {
		return nil, Object{}, tooLarge(s.URL(), key, object.Size, limit)
	}
	body := make([]byte, object.Size)
	if _, err := io.ReadFull(reply.Body, body); err != nil {
		return nil, Object{}, s.wrapError("read", key, err)
	}
	return body, object, nil
}

// ReadAt implements Store.
func (s *s3Store) ReadAt(ctx context.Context, key string, buffer []byte, offset int64) error {
	if len(buffer) == 0 {
		return nil
	}
	reply, err := s.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.bucket,
		Key:    aws.String(s.prefix + key),
		Range:  aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(buffer))-1)),
	})
	if err != nil {
		return s.wrapError("read", key, err)
	}
	defer reply.Body.Close()

	if size := aws.ToInt64(reply.ContentLength); size != int64(len(buffer)) {
		return s.wrapError("read", key, fmt.Errorf("asked for %d bytes at %d and got %d", len(buffer), offset, size))
	}
	_, err = io.ReadFull(reply.Body, buffer)
	return s.wrapError("read", key, err)
}

func s3Object(key string, size *int64, modified *time.Time, etag *string) Object {
	return Object{Key: key, Size: aws.ToInt64(size), Modified: aws.ToTime(modified), ETag: unquote(etag)}
}

func unquote(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

// quoted returns an ETag as a header has it, or nil for none.
func quoted(etag string) *string {
	if etag == "" {
		return nil
	}
	return aws.String(`"` + etag + `"`)
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// IsDenied reports whether a request failed for want of a permission.
func IsDenied(err error) bool {
	return errorCode(err) == "AccessDenied" || errorCode(err) == "Forbidden" || errors.Is(err, fs.ErrPermission)
}

func errorCode(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorCode()
	}
	return ""
}

func (s *s3Store) wrapError(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	switch errorCode(err) {
	case "NoSuchKey", "NotFound", "NoSuchUpload", "NoSuchVersion":
		err = fs.ErrNotExist
	}
	return fmt.Errorf("%s %s/%s: %w", verb, s.URL(), key, err)
}
