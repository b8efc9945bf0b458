// Package fingerprint computes fingerprints: short strings that change whenever the data of a finding changes.
//
// Plan files and journals store fingerprints, and apply compares the stored fingerprint with a new one. So each formula
// is part of a stored format and must not change. For the same reason, the formulas cannot be merged into one.
// A new stage should use Files.
package fingerprint

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/zeebo/xxh3"

	"scrubber/s3scan"
)

// Sum is the fingerprint of a dataset. The order of its objects does not matter, since listing pages arrive in any order.
type Sum uint64

// Add adds an object to the fingerprint.
func (s *Sum) Add(object s3scan.Object) {
	var fields [32]byte
	binary.LittleEndian.PutUint64(fields[0:], xxhash.Sum64String(object.Key))
	binary.LittleEndian.PutUint64(fields[8:], xxhash.Sum64String(object.ETag))
	binary.LittleEndian.PutUint64(fields[16:], uint64(object.Size))
	binary.LittleEndian.PutUint64(fields[24:], uint64(seconds(object)))
	*s += Sum(xxhash.Sum64(fields[:]))
}

// String returns the fingerprint in its stored form.
func (s Sum) String() string { return strconv.FormatUint(uint64(s), 16) }

// Upload is the fingerprint of an open multipart upload.
func Upload(lastPart time.Time, bytes int64) string {
	return strconv.FormatInt(lastPart.UnixMilli(), 16) + "-" + strconv.FormatInt(bytes, 16)
}

// Files is the fingerprint of a recipe output and its sidecars.
func Files(files []s3scan.Object) string {
	digest := xxhash.New()
	for _, file := range files {
		fmt.Fprintln(digest, file.Key, file.Size, file.ETag, seconds(file))
	}
	return fmt.Sprintf("%016x", digest.Sum64())
}

// ETags is the fingerprint of a table that a roll-up replaces.
func ETags(files []s3scan.Object) string {
	var text strings.Builder
	for _, file := range files {
		text.WriteString(file.ETag + "/")
	}
	return text.String()
}

// Parts is the fingerprint of an Iceberg finding, from the strings that identify it.
func Parts(parts ...string) string {
	return strconv.FormatUint(xxh3.HashString(strings.Join(parts, "\x00")), 16)
}

// State describes one version of an object, as a part for Parts.
func State(object s3scan.Object) string {
	return fmt.Sprint(object.Size, " ", seconds(object), " ", object.ETag)
}

// seconds returns the modification time without milliseconds, because a listing has them and a HEAD request does not.
func seconds(object s3scan.Object) int64 { return object.Modified.Unix() }
