package hysds

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// AppendKeys adds to keys every key that a document's URL can be read as naming in a bucket, which may have several names.
// The literal reading comes first. The keys have no trailing slash, and the bucket's top is the empty key. A reading
// too many only keeps data, so it is generous. It does not use a URL parser, which would reject or cut keys that hold %, ? or #.
func AppendKeys(keys []string, rawURL string, names ...string) []string {
	return appendKeys(keys, rawURL, names, true)
}

// NamesBucket is strict: a web server that is only named after the bucket may be anybody's.
func NamesBucket(rawURL string, names ...string) bool {
	return len(appendKeys(nil, rawURL, names, false)) > 0
}

func appendKeys(keys []string, rawURL string, names []string, byName bool) []string {
	scheme, rest := cutScheme(rawURL)
	// Credentials may hold slashes, so the host may follow any @.
	for more := true; more; _, rest, more = strings.Cut(rest, "@") {
		host, below, _ := strings.Cut(rest, "/")
		host, _, _ = strings.Cut(strings.TrimSpace(host), ":")
		// The AWS console puts the bucket further down, and the key after it or into the query.
		inPath := strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(below, "/"), "s3/buckets/"), "s3/object/")
		for _, name := range names {
			if isHostOf(scheme, host, name, byName) {
				keys = appendReadings(keys, below)
			}
			switch key, ok := strings.CutPrefix(inPath, name); {
			case ok && (strings.TrimSpace(key) == "" || key[0] == '/'):
				keys = appendReadings(keys, key)
			case ok && key[0] == '?':
				query, _ := url.ParseQuery(key[1:])
				keys = appendReadings(keys, query.Get("prefix"))
			}
		}
	}
	return keys
}

// AppendPaths adds to paths every reading of a URL or a bare key, host included, and of the values in its query or fragment.
func AppendPaths(paths []string, rawURL string) []string {
	_, rest := cutScheme(rawURL)
	paths = appendReadings(paths, rest)
	if _, query, hasQuery := strings.Cut(rest, "?"); hasQuery {
		paths = appendValues(paths, query)
	}
	if _, fragment, hasFragment := strings.Cut(rest, "#"); hasFragment {
		paths = appendValues(appendReadings(paths, strings.TrimPrefix(fragment, "!")), fragment)
	}
	return paths
}

func appendValues(paths []string, query string) []string {
	for parameter := range strings.SplitSeq(query, "&") {
		if _, value, found := strings.Cut(parameter, "="); found {
			paths = appendReadings(paths, value)
		}
	}
	return paths
}

// BucketOf returns the likeliest name of the bucket in a URL, which may be a web server's host. It is "" for a bare path.
func BucketOf(rawURL string) string {
	scheme, rest := cutScheme(rawURL)
	if scheme == "" {
		return ""
	}
	// Neither the user nor the query may end up in a message.
	rest, _, _ = strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "?")
	host, below, _ := strings.Cut(strings.TrimSpace(rest), "/")
	if bucket, isVirtual := virtualHostBucket(host); isVirtual {
		return bucket
	}
	host, _, hasPort := strings.Cut(host, ":")
	if hasPort && isS3(scheme) || strings.HasSuffix(host, ".amazonaws.com") {
		bucket, _, _ := strings.Cut(below, "/")
		return bucket
	}
	return host
}

// cutScheme takes an ARN for an S3 URL. It leaves white space at the end, which may be part of the key.
func cutScheme(rawURL string) (scheme, rest string) {
	if scheme, rest, found := strings.Cut(rawURL, "://"); found {
		return strings.TrimSpace(scheme), rest
	}
	if _, rest, found := strings.Cut(rawURL, ":s3:::"); found {
		return "s3", rest
	}
	return "", rawURL
}

func isS3(scheme string) bool { return len(scheme) >= 2 && strings.EqualFold(scheme[:2], "s3") }

// virtualHostBucket returns the bucket in a host such as BUCKET.s3.REGION.amazonaws.com.
func virtualHostBucket(host string) (bucket string, isVirtual bool) {
	end := max(strings.LastIndex(host, ".s3."), strings.LastIndex(host, ".s3-"))
	return host[:max(0, end)], end > 0
}

// isHostOf tells the bucket "archive" from the bucket "archive.test". With byName it also takes a web server archive.example.org for it.
func isHostOf(scheme, host, bucket string, byName bool) bool {
	switch {
	case len(host) < len(bucket) || !strings.EqualFold(host[:len(bucket)], bucket):
		return false
	case len(host) == len(bucket):
		return true
	}
	if named, isVirtual := virtualHostBucket(host); isVirtual {
		return len(named) == len(bucket)
	}
	return byName && host[len(bucket)] == '.' && !isS3(scheme)
}

// appendReadings reads a key literally, and tidied in each way that a writer or a reader of the URL might.
func appendReadings(keys []string, key string) []string {
	add := func(reading string) {
		if reading = strings.Trim(reading, "/"); !slices.Contains(keys, reading) {
			keys = append(keys, reading)
		}
	}
	add(key)
	trimmed := strings.TrimSpace(key)
	if len(trimmed) == len(key) && isPlain(key) {
		return keys
	}
	beforeQuery := trimmed[:strings.IndexAny(trimmed+"?", "?#")]
	for _, reading := range []string{key, trimmed, beforeQuery} {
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

// isPlain reports whether a key has no escape, query or odd slash. Nearly every key is plain.
func isPlain(key string) bool {
	for _, special := range [...]string{"%", "?", "#", "+", "//", "./"} {
		if strings.Contains(key, special) {
			return false
		}
	}
	return true
}
