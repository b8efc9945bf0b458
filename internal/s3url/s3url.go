// Package s3url reads and writes s3://BUCKET/KEY.
package s3url

import "strings"

const scheme = "s3://"

// URL is a bucket, or a key or prefix in it. Keys are literal, as in the AWS CLI: nothing is escaped.
type URL struct {
	Bucket, Key string
}

// Is reports whether text is an S3 URL.
func Is(text string) bool { return strings.HasPrefix(text, scheme) }

// Parse splits text at the first slash after the bucket. It returns false if text is not an S3 URL.
func Parse(text string) (URL, bool) {
	rest, ok := strings.CutPrefix(text, scheme)
	if !ok {
		return URL{}, false
	}
	bucket, key, _ := strings.Cut(rest, "/")
	return URL{Bucket: bucket, Key: key}, true
}

// Join returns the URL of a key, or of the bucket if the key is empty.
func Join(bucket, key string) string {
	if key == "" {
		return scheme + bucket
	}
	return scheme + bucket + "/" + key
}

// NamesNoFolder reports whether a prefix, given as a key or as a URL, is the top of a bucket.
// That is what unset shell variables leave of "$A/$B" or "s3://BUCKET/$A".
func NamesNoFolder(prefix string) bool {
	if url, ok := Parse(prefix); ok {
		prefix = url.Key
	}
	return strings.Trim(prefix, "/ \t\r\n") == ""
}
