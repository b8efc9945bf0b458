package store

import (
	"context"
	"fmt"
	"strings"

	"scrubber/internal/s3url"
	"scrubber/s3scan"
)

// Connection holds the settings for reaching S3, and counts the requests of every store that is opened with it.
type Connection struct {
	s3scan.Connection
	Requests Requests
}

// Open returns the store at location: s3://BUCKET, s3://BUCKET/PREFIX or an existing folder.
func Open(ctx context.Context, connection *Connection, location string) (Store, error) {
	if parsed, ok := s3url.Parse(location); ok {
		return OpenS3(ctx, connection, parsed.Bucket, parsed.Key)
	}
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return nil, fmt.Errorf("storage of type %q is not supported: give s3://BUCKET/PREFIX or a local folder", scheme)
	}
	return OpenLocal(location)
}
