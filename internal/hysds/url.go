package hysds

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
)

// AppendKeys adds to keys every key of bucket that a document's URL can be read as naming, the literal reading first.
// The keys have no trailing slash, and the bucket's top is the empty key. A reading too many only keeps data,
// so it is generous. It does not use a URL parser, which would reject or cut keys that hold %, ? or #.
func AppendKeys(keys []string, rawURL, bucket string) []string {
	rawURL = strings.TrimSpace(rawURL)
	_, rest, hasScheme := strings.Cut(rawURL, "://")
	if !hasScheme {
		_, rest, _ = strings.Cut(rawURL, ":s3:::") // an ARN
		rest = cmp.Or(rest, rawURL)
	}
	// Credentials may hold slashes, so the host may follow any @.
	for more := true; more; _, rest, more = strings.Cut(rest, "@") {
		host, below, _ := strings.Cut(rest, "/")
		if name, _, _ := strings.Cut(host, ":"); namesBucket(name, bucket) {
			keys = appendReadings(keys, below)
		}
		// The AWS console puts the bucket further down, and the key after it or into the query.
		below = strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(below, "/"), "s3/buckets/"), "s3/object/")
		switch key, ok := strings.CutPrefix(below, bucket); {
		case ok && (key == "" || key[0] == '/'):
			keys = appendReadings(keys, key)
		case ok && key[0] == '?':
			query, _ := url.ParseQuery(key[1:])
			keys = appendReadings(keys, query.Get("prefix"))
		}
	}
	return keys
}

func namesBucket(host, bucket string) bool {
	return len(host) >= len(bucket) && strings.EqualFold(host[:len(bucket)], bucket) && (len(host) == len(bucket) || host[len(bucket)] == '.')
}

func appendReadings(keys []string, key string) []string {
	add := func(reading string) {
		if reading = strings.Trim(reading, "/"); !slices.Contains(keys, reading) {
			keys = append(keys, reading)
		}
	}
	add(key)
	if !strings.ContainsAny(key, "%?#+") && !strings.Contains(key, "//") && !strings.Contains(key, "./") {
		return keys
	}
	beforeQuery := key[:strings.IndexAny(key+"?", "?#")]
	for _, reading := range []string{key, beforeQuery} {
		add(reading)
		add(path.Clean("/" + reading))
		for _, unescape := range []func(string) (string, error){url.PathUnescape, url.QueryUnescape} {
			if decoded, err := unescape(reading); err == nil {
				add(decoded)
				add(path.Clean("/" + decoded))
			}
		}
	}
	return keys
}
