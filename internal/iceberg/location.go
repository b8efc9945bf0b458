package iceberg

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// place is a location taken apart. Its key keeps the metadata's exact bytes: a URL parser would cut it at # or ? and undo %3A.
type place struct {
	// bucket is empty for a local file, whose key is its absolute path.
	bucket string
	key    string
}

// parsePlace reports false for a relative location, and for one in storage other than S3 or a local folder.
func parsePlace(location string) (place, bool) {
	if strings.HasPrefix(location, "/") {
		return place{key: location}, true
	}
	scheme, rest, _ := strings.Cut(location, ":")
	switch strings.ToLower(scheme) {
	case "s3", "s3a", "s3n":
		rest, slashes := strings.CutPrefix(rest, "//")
		bucket, key, _ := strings.Cut(rest, "/")
		return place{bucket, key}, slashes && bucket != ""
	case "file":
		if hostAndPath, ok := strings.CutPrefix(rest, "//"); ok {
			rest = strings.TrimPrefix(hostAndPath, "localhost")
		}
		return place{key: rest}, strings.HasPrefix(rest, "/")
	}
	return place{}, false
}

// address is the one spelling of a location, for comparing only. Writers disagree on the scheme
// and on doubled slashes, so several keys can share an address.
type address string

func (p place) address() address {
	if p.bucket == "" {
		return address(path.Clean(p.key))
	}
	return address("s3://" + p.bucket + strings.TrimSuffix(path.Clean("/"+p.key), "/"))
}

// addressOf leaves a location that it cannot parse as it is, which is inside no folder of ours.
func addressOf(location string) address {
	if p, ok := parsePlace(location); ok {
		return p.address()
	}
	return address(location)
}

// below returns the path from folder down to a. A folder is not below itself, nor is t-backup below t.
func (a address) below(folder address) (string, bool) {
	rest, ok := strings.CutPrefix(string(a), string(folder))
	if !ok || folder == "/" {
		return rest, ok && rest != ""
	}
	return strings.CutPrefix(rest, "/")
}

func (a address) inside(folder address) bool {
	_, ok := a.below(folder)
	return ok
}

func (a address) within(folder address) bool { return a == folder || a.inside(folder) }

// target is where a local address leads through links. Any other address is its own target.
func (a address) target() address {
	if strings.HasPrefix(string(a), "/") {
		if resolved, err := filepath.EvalSymlinks(string(a)); err == nil {
			return address(resolved)
		}
	}
	return a
}

// withTargets adds where the folders lead through links.
func withTargets(folders []address) []address {
	for _, folder := range folders {
		if target := folder.target(); target != folder {
			folders = append(folders, target)
		}
	}
	return folders
}

func (a address) parent() address {
	return a[:max(0, strings.LastIndexByte(string(a), '/'))]
}

// looseName is a file's name without the escapes and letter case that may differ between a reference and a listing.
func looseName(location string) string {
	name := path.Base(location)
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	return strings.ToLower(strings.ReplaceAll(name, "+", " "))
}
