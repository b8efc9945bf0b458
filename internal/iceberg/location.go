package iceberg

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// parsedLocation is an Iceberg location split into bucket and key. The key has exactly the bytes that the metadata has.
// A URL parser cannot be used for this: it would cut the key at # or ? and decode escapes such as %3A.
type parsedLocation struct {
	// bucket is empty for a local file, whose key is its absolute path.
	bucket string
	key    string
}

// parseLocation returns false for a relative location, and for storage other than S3 or the local file system.
func parseLocation(location string) (parsedLocation, bool) {
	if strings.HasPrefix(location, "/") {
		return parsedLocation{key: location}, true
	}
	scheme, rest, _ := strings.Cut(location, ":")
	switch strings.ToLower(scheme) {
	case "s3", "s3a", "s3n":
		rest, hasSlashes := strings.CutPrefix(rest, "//")
		bucket, key, _ := strings.Cut(rest, "/")
		return parsedLocation{bucket, key}, hasSlashes && bucket != ""
	case "file":
		if hostAndPath, ok := strings.CutPrefix(rest, "//"); ok {
			rest = strings.TrimPrefix(hostAndPath, "localhost")
		}
		return parsedLocation{key: rest}, strings.HasPrefix(rest, "/")
	}
	return parsedLocation{}, false
}

func (p parsedLocation) isLocal() bool { return p.bucket == "" }

func (p parsedLocation) canonical() canonicalPath {
	if p.isLocal() {
		return canonicalPath(path.Clean(p.key))
	}
	return canonicalPath("s3://" + p.bucket + strings.TrimSuffix(path.Clean("/"+p.key), "/"))
}

// canonicalPath is a location with a normalized scheme and without doubled slashes, on which writers differ.
// Use it to compare locations, never as the key of a file: several object keys can have the same canonical path.
type canonicalPath string

// canonicalize returns the canonical path of a location.
// A location that cannot be parsed is returned unchanged, and so is not under any S3 or local folder.
func canonicalize(location string) canonicalPath {
	if parsed, ok := parseLocation(location); ok {
		return parsed.canonical()
	}
	return canonicalPath(location)
}

// relativeTo returns the path from folder down to p, or false if p is not under folder.
// A folder is not under itself, and t-backup is not under t.
func (p canonicalPath) relativeTo(folder canonicalPath) (string, bool) {
	rest, ok := strings.CutPrefix(string(p), string(folder))
	if !ok || folder == "/" {
		return rest, ok && rest != ""
	}
	return strings.CutPrefix(rest, "/")
}

func (p canonicalPath) isUnder(folder canonicalPath) bool {
	_, ok := p.relativeTo(folder)
	return ok
}

func (p canonicalPath) isAtOrUnder(folder canonicalPath) bool {
	return p == folder || p.isUnder(folder)
}

func (p canonicalPath) parent() canonicalPath {
	return p[:max(0, strings.LastIndexByte(string(p), '/'))]
}

func (p canonicalPath) base() string { return path.Base(string(p)) }

// resolveLinks follows the symbolic links in a local path. Other paths, and missing files, are returned unchanged.
func (p canonicalPath) resolveLinks() canonicalPath {
	if strings.HasPrefix(string(p), "/") {
		if resolved, err := filepath.EvalSymlinks(string(p)); err == nil {
			return canonicalPath(resolved)
		}
	}
	return p
}

// withResolvedLinks appends the real path of each folder that is reached through a symbolic link.
func withResolvedLinks(folders []canonicalPath) []canonicalPath {
	for _, folder := range folders {
		if resolved := folder.resolveLinks(); resolved != folder {
			folders = append(folders, resolved)
		}
	}
	return folders
}

// normalizedName returns a file's base name, unescaped and in lower case, because a reference and a listing may differ
// in both. Writers put a UUID in every file name, so two paths with the same normalized name are probably the same file.
func normalizedName(location string) string {
	name := path.Base(location)
	if unescaped, err := url.PathUnescape(name); err == nil {
		name = unescaped
	}
	return strings.ToLower(strings.ReplaceAll(name, "+", " "))
}
