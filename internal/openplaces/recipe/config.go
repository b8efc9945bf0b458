package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Config is the openplaces configuration, resolved against one data root.
type Config struct {
	// Files are those that were read, the weakest first.
	Files []string
	// Root is s3://BUCKET/PREFIX or an absolute folder.
	Root string
	// HookEnabled allows the per-stage cleanup of direct inputs.
	HookEnabled   bool
	HonorReceipts bool
	IncludeImages bool

	// dataRoot is the root as the files name it, which Root may replace.
	dataRoot string
	// realRoot is Root with its links followed.
	realRoot    string
	directories map[Bucket]string
	// folders are the buckets that lie within the root, the deepest first.
	folders  []bucketFolder
	byBucket map[Bucket]Retention
	byRecipe map[string]Retention
	excluded []pattern
}

type bucketFolder struct {
	bucket Bucket
	folder string
	// named is the folder as the config spells it, which differs if that leads through a link.
	named string
}

// oldCacheChild is how heap and logs were spelled before they hung off the cache.
var oldCacheChild = regexp.MustCompile(`^data/(?:[^/]+/)?cache/(_heap|_logs)$`)

func (c *Config) resolveFolders() {
	c.realRoot = c.reallyAt(c.Root)
	for bucket := range c.directories {
		if folder, inside := c.Key(c.reallyAt(c.directory(bucket))); inside {
			named, _ := c.Key(c.directory(bucket))
			c.folders = append(c.folders, bucketFolder{bucket, folder + "/", cmp.Or(named, folder) + "/"})
		}
	}
	slices.SortFunc(c.folders, func(a, b bucketFolder) int {
		return cmp.Or(len(b.folder)-len(a.folder), b.bucket.protection()-a.bucket.protection(), cmp.Compare(a.bucket, b.bucket))
	})
}

// reallyAt follows the links in a location on a local disk. A protected bucket that is a link
// into another must be known there, and one that leads out of the root is out of reach.
func (c *Config) reallyAt(location string) string {
	if !filepath.IsAbs(c.Root) {
		return location
	}
	whole := location
	if !isAbsolute(location) {
		whole = filepath.Join(c.Root, location)
	} else if key, inside := c.Key(location); inside {
		whole = filepath.Join(c.Root, key)
	}
	if linked, err := filepath.EvalSymlinks(whole); err == nil {
		return linked
	}
	return location
}

func (c *Config) directory(bucket Bucket) string {
	directory := path.Clean(strings.ReplaceAll(c.directories[bucket], `\`, "/"))
	if bucket != Heap && bucket != Logs || isAbsolute(directory) {
		return directory
	}
	return path.Join(c.directory(Cache), oldCacheChild.ReplaceAllString(directory, "$1"))
}

func isAbsolute(location string) bool {
	return strings.HasPrefix(location, "/") || strings.Contains(location, ":/")
}

// Key turns a location that is absolute or relative to the root into a key, if it lies below the root.
func (c *Config) Key(location string) (key string, inside bool) {
	key = path.Clean(strings.ReplaceAll(location, `\`, "/"))
	if !isAbsolute(key) {
		return key, key != "." && filepath.IsLocal(key)
	}
	for _, root := range []string{c.realRoot, c.Root, c.dataRoot} {
		root = path.Clean(strings.ReplaceAll(root, `\`, "/"))
		if below, found := strings.CutPrefix(key, root+"/"); found {
			return below, true
		}
	}
	return "", false
}

// Buckets lists every bucket, the user's own included.
func (c *Config) Buckets() []Bucket { return slices.Sorted(maps.Keys(c.directories)) }

// Folder returns a bucket's folder below the root, ending in a slash.
func (c *Config) Folder(bucket Bucket) (string, error) {
	for _, known := range c.folders {
		if known.bucket == bucket {
			return known.folder, nil
		}
	}
	if _, known := c.directories[bucket]; !known {
		return "", fmt.Errorf("%q is not a bucket: use one of %s", bucket, c.Buckets())
	}
	return "", fmt.Errorf("the %s bucket (%s) is not a folder below the data root %s, so it is out of reach: see directories.%[1]s in the openplaces config",
		bucket, c.reallyAt(c.directory(bucket)), c.Root)
}

// BucketOf returns the innermost bucket that holds a key, and the rest of the key. The bucket is empty if there is none.
func (c *Config) BucketOf(key string) (Bucket, string) {
	for _, known := range c.folders {
		if rest, found := strings.CutPrefix(key, known.folder); found {
			return known.bucket, rest
		}
	}
	return "", key
}

// Retention returns how long a table's file is kept in the bucket where it lies, and which setting says so.
// The table is nil for a file that belongs to no recipe. Pinned says that the setting names the recipe itself.
func (c *Config) Retention(table *Table, bucket Bucket) (class Retention, setting string, pinned bool) {
	if bucket.ReportOnly() {
		return Keep, "nothing is ever deleted from this bucket", true
	}
	if table != nil {
		r := table.Recipe
		switch {
		case r.Stage == Enrich:
			return Keep, "enrich evidence is always kept", true
		case c.byRecipe[r.ID] != "":
			return c.byRecipe[r.ID], "set by retention.recipes", true
		case table.Bucket == bucket && table.Retention != "":
			return table.Retention, "set by save_to.retention", true
		case r.Main().Bucket == bucket && r.Main().Retention == Keep:
			return Keep, "set by save_to.retention", true
		}
	}
	switch {
	case c.byBucket[bucket] != "":
		return c.byBucket[bucket], "set for the bucket in the openplaces config", false
	case bucket == Cache:
		class = UntilConsumed
	case bucket == Heap:
		class = Transient
	}
	return cmp.Or(class, Keep), "the bucket's default", false
}

// Pins lists the recipe IDs that retention.recipes names.
func (c *Config) Pins() []string { return slices.Sorted(maps.Keys(c.byRecipe)) }

// Excludes reports whether a key matches retention.cleanup.exclude_patterns, as it is or by way of a linked bucket.
func (c *Config) Excludes(key string) bool {
	matches := func(key string) bool {
		return slices.ContainsFunc(c.excluded, func(p pattern) bool { return p.matches(key) })
	}
	return matches(key) || slices.ContainsFunc(c.folders, func(f bucketFolder) bool {
		return f.named != f.folder && strings.HasPrefix(key, f.folder) && matches(f.named+key[len(f.folder):])
	})
}
