package s3scan

import (
	"strings"
	"time"
)

// Object is one entry of a listing.
type Object struct {
	Key      string    `json:"key"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	// ETag is the entity tag, without quotes.
	ETag string `json:"etag,omitempty"`
	// StorageClass is empty for STANDARD, and if the source of the listing does not report it.
	StorageClass string `json:"storage_class,omitempty"`
}

// Archived reports whether the object must be retrieved from an archive before it can be read or copied.
func (o Object) Archived() bool {
	return o.StorageClass == "GLACIER" || o.StorageClass == "DEEP_ARCHIVE"
}

// IsPlaceholder reports whether the object is an empty one whose key ends in a slash.
// Web consoles create such objects to show empty folders.
func (o Object) IsPlaceholder() bool { return o.Size == 0 && strings.HasSuffix(o.Key, "/") }

// Visit receives one page of a listing. Calls never overlap, and pages arrive in any order. An error ends the listing.
// The page and its strings belong to the lister, so clone whatever is needed after the call.
type Visit func(page []Object) error
