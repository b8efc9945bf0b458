// Package s3scan lists S3 buckets in parallel, splitting key ranges as it goes.
package s3scan

import (
	"strings"
	"time"
)

// Object is one key of a listing.
type Object struct {
	Key      string    `json:"key"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	// ETag has no quotes.
	ETag string `json:"etag,omitempty"`
	// StorageClass is empty for STANDARD, and where the source does not tell.
	StorageClass string `json:"storage_class,omitempty"`
}

// Archived reports whether the object can be neither read nor copied until it is retrieved.
func (o Object) Archived() bool {
	return o.StorageClass == "GLACIER" || o.StorageClass == "DEEP_ARCHIVE"
}

// IsPlaceholder reports whether it is the empty key with which a console shows a folder.
func (o Object) IsPlaceholder() bool { return o.Size == 0 && strings.HasSuffix(o.Key, "/") }

// Range is the keys that start with Prefix, sort after After and, unless Until is empty, not after Until.
type Range struct {
	Prefix string `json:"prefix,omitempty"`
	After  string `json:"after,omitempty"`
	Until  string `json:"until,omitempty"`
}

// Contains reports whether key lies in the range.
func (r Range) Contains(key string) bool {
	return strings.HasPrefix(key, r.Prefix) && key > r.After && (r.Until == "" || key <= r.Until)
}

// Visit receives one page of a listing. Calls never overlap and pages come in any order.
// The page and its strings are the lister's: clone what must outlive the call.
type Visit func(page []Object) error
