// Package store is the one storage interface, over S3 and over a local folder.
package store

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"scrubber/s3scan"
)

// Housekeeping is the folder at a store's top that holds leases, journals and the trash. Every survey skips it.
const Housekeeping = ".scrubber/"

// InHousekeeping reports whether a key lies in a Housekeeping folder, at the top or in that of a store further down.
func InHousekeeping(key string) bool {
	return strings.HasPrefix(key, Housekeeping) || strings.Contains(key, "/"+Housekeeping)
}

// ErrChanged means that a conditional write lost: the key is not as the writer last saw it.
var ErrChanged = errors.New("changed by another writer")

// ErrArchived means that an object must be retrieved from an archive before it can be copied.
var ErrArchived = errors.New("it is archived")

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
	// It is for the scrubber's own files, such as locks.
	Delete(ctx context.Context, keys []string) []Deletion
	// DeleteUnchanged is Delete for users' data, and only package purge calls it. It makes a single try, and none after sendBy
	// unless that is zero. A store with conditional deletes spares a key that has another ETag, with ErrChanged.
	DeleteUnchanged(ctx context.Context, objects []Object, sendBy time.Time) []Deletion
}

// Copier is a store that cannot rename.
type Copier interface {
	// Copy copies an object of any size inside the store, with its metadata, tags and encryption.
	Copy(ctx context.Context, c Copy) error
	// IsCopy reports whether To holds the bytes of From. It reads both if their ETags cannot tell.
	IsCopy(ctx context.Context, c Copy) (bool, error)
}

// Bucket is a Store with what only S3 has.
type Bucket interface {
	Store
	Copier
	Versioning(ctx context.Context) (Versioning, error)
	// Versions returns every version of the keys that start with prefix. A key's data versions come newest first, and so do its markers.
	Versions(ctx context.Context, prefix string) ([]Version, error)
	// LiftMarker removes a delete marker, which brings back the version beneath it. It refuses to remove data.
	LiftMarker(ctx context.Context, marker Version) error
	// Uploads returns the open multipart uploads whose key is wanted. No wanted key lies outside span.
	Uploads(ctx context.Context, span s3scan.Range, wanted func(key string) bool) ([]Upload, error)
	// Abort discards an upload and its parts, in a single try like DeleteUnchanged.
	Abort(ctx context.Context, upload Upload, sendBy time.Time) error
	HasObjectLock(ctx context.Context) (bool, error)
	// Hold names the legal hold or the retention that an object is under, or returns "".
	Hold(ctx context.Context, key string) (string, error)
	// CheckHoldsVisible fails if the credentials may not see holds, which Hold would then take for absent.
	CheckHoldsVisible(ctx context.Context, key string) error
}

// Copy is a request to copy an object.
type Copy struct {
	From, To string
	// Version, if set, is the version of From to copy.
	Version string
	// ETag, if set, is what From must have. Otherwise the copy fails with ErrChanged.
	ETag string
	// Absent demands that To does not exist yet. Otherwise the copy fails with ErrChanged.
	Absent bool
	// StorageClass is the copy's. Empty means STANDARD.
	StorageClass string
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
	// WasAbsent says that the store found nothing to delete. Not every store tells.
	WasAbsent bool
}
