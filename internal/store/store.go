// Package store is the one storage interface, over S3 and over a local folder.
package store

import (
	"context"
	"errors"
	"io"
	"time"

	"scrubber/s3scan"
)

// Housekeeping is the folder at a store's top that holds leases and journals. Every survey skips it.
const Housekeeping = ".scrubber/"

// ErrChanged means that a conditional write lost: the key is not as the writer last saw it.
var ErrChanged = errors.New("changed by another writer")

// Object is one stored file. Its key has forward slashes and is relative to the store's root.
type Object = s3scan.Object

// Store is a bucket, a prefix of one, or a local folder. Its methods are safe for concurrent use.
// A missing key is an error that matches fs.ErrNotExist; no other failure does.
type Store interface {
	// URL is s3://BUCKET, s3://BUCKET/PREFIX or an absolute folder, with no trailing slash.
	URL() string
	// Now is the time to judge ages by: never later than the storage's own clock, as last seen.
	Now() time.Time
	// List visits every object below folder, which is empty or ends in a slash, exactly once, or fails.
	List(ctx context.Context, folder string, visit s3scan.Visit) error
	// ListTop returns the objects that lie in no folder and whose names start with prefix.
	ListTop(ctx context.Context, prefix string) ([]Object, error)
	Stat(ctx context.Context, key string) (Object, error)
	// Read returns a whole object. It fails without reading one of more than limit bytes.
	Read(ctx context.Context, key string, limit int64) ([]byte, Object, error)
	// ReadAt fills buffer from offset on, or fails.
	ReadAt(ctx context.Context, key string, buffer []byte, offset int64) error
	// Write makes the whole body appear at key, durably, or nothing. It returns the new ETag.
	Write(ctx context.Context, key string, body io.ReadSeeker, condition Condition) (string, error)
	// Delete removes up to MaxDelete keys and returns one result for each, in order. An absent key counts as deleted.
	// Users' data goes through package purge; other callers remove only files of their own, such as locks.
	Delete(ctx context.Context, keys []string) []Deletion
}

// MaxDelete is the most keys that one Delete takes.
const MaxDelete = 1000

// Condition guards a write. The zero value overwrites.
type Condition struct {
	// Absent demands that the key does not exist yet.
	Absent bool
	// ETag, if set, demands that the key exists with this ETag.
	ETag string
}

// Deletion is what happened to one key.
type Deletion struct {
	Err error
	// Marker is the version ID of the delete marker that now hides the key on a versioned bucket.
	Marker string
}
