package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"scrubber/s3scan"
)

// Connection says how to reach S3, and counts the requests of every store opened through it.
type Connection struct {
	s3scan.Connection
	Requests Requests
}

// Open returns the store at location: s3://BUCKET, s3://BUCKET/PREFIX or an existing folder.
func Open(ctx context.Context, connection *Connection, location string) (Store, error) {
	if rest, ok := strings.CutPrefix(location, "s3://"); ok {
		bucket, prefix, _ := strings.Cut(rest, "/")
		return OpenS3(ctx, connection, bucket, prefix)
	}
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return nil, fmt.Errorf("storage of type %q is not supported: give s3://BUCKET/PREFIX or a local folder", scheme)
	}
	return OpenLocal(location)
}

// All returns the objects below folder in key order. It is for folders that fit in memory.
func All(ctx context.Context, s Store, folder string) ([]Object, error) {
	var objects []Object
	err := s.List(ctx, folder, Collect(&objects))
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, err
}

// Collect returns a visitor that appends a copy of every object to objects.
func Collect(objects *[]Object) s3scan.Visit {
	return func(page []Object) error {
		for _, object := range page {
			object.Key, object.ETag = strings.Clone(object.Key), strings.Clone(object.ETag)
			*objects = append(*objects, object)
		}
		return nil
	}
}

// WriteJSON stores value at key and returns the new ETag.
func WriteJSON[T any](ctx context.Context, s Store, key string, value T, condition Condition) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("encode %s: %w", key, err)
	}
	return s.Write(ctx, key, bytes.NewReader(text), condition)
}

func tooLarge(url, key string, size, limit int64) error {
	return fmt.Errorf("%s/%s has %d bytes, more than the limit of %d for such a file", url, key, size, limit)
}

// IsLink reports whether s is a Disk on which key is a symbolic link.
func IsLink(s Store, key string) bool {
	disk, ok := s.(Disk)
	return ok && disk.IsLink(key)
}
