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
	// Files are the config files that were read. A later file overrides an earlier one.
	Files []string
	// Root is s3://BUCKET/PREFIX or an absolute folder.
	Root string
	// HookEnabled is retention.cleanup.enabled. It allows the cleanup of direct inputs at the end of a stage.
	HookEnabled bool
	// HonorReceipts and IncludeImages are the settings of those names under retention.cleanup.
	HonorReceipts bool
	IncludeImages bool

	// configuredRoot is directories.data_root. It differs from Root if the user gave another root.
	configuredRoot string
	// resolvedRoot is Root with its symbolic links resolved.
	resolvedRoot string
	directories  map[Bucket]string
	// folders are the buckets inside the root, the deepest first.
	folders         []bucketFolder
	bucketRetention map[Bucket]Retention
	recipeRetention map[string]Retention
	excludePatterns []fnmatchPattern
}

// bucketFolder is the folder of a bucket. Both paths are relative to the root and end in a slash.
type bucketFolder struct {
	bucket Bucket
	// resolved has its symbolic links resolved.
	resolved string
	// configured is the path as written in the config.
	configured string
}

// oldCacheSubfolder matches the folders of heap and logs in older configs, where they were not relative to the cache.
var oldCacheSubfolder = regexp.MustCompile(`^data/(?:[^/]+/)?cache/(_heap|_logs)$`)

func (c *Config) resolveFolders() {
	c.resolvedRoot = c.resolveLinks(c.Root)
	for bucket := range c.directories {
		resolved, inside := c.Key(c.resolveLinks(c.directory(bucket)))
		if !inside {
			continue
		}
		configured, _ := c.Key(c.directory(bucket))
		c.folders = append(c.folders, bucketFolder{
			bucket:     bucket,
			resolved:   resolved + "/",
			configured: cmp.Or(configured, resolved) + "/",
		})
	}
	slices.SortFunc(c.folders, func(a, b bucketFolder) int {
		return cmp.Or(
			len(b.resolved)-len(a.resolved),
			b.bucket.protection()-a.bucket.protection(),
			cmp.Compare(a.bucket, b.bucket),
		)
	})
}

// resolveLinks resolves the symbolic links in a location, if the root is on a local disk. A protected bucket that is
// a link into another bucket must be protected there too, and a bucket that links out of the root must be skipped.
func (c *Config) resolveLinks(location string) string {
	if !filepath.IsAbs(c.Root) {
		return location
	}
	absolute := location
	if !isAbsolute(location) {
		absolute = filepath.Join(c.Root, location)
	} else if key, inside := c.Key(location); inside {
		absolute = filepath.Join(c.Root, key)
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	return location
}

// directory returns a bucket's configured folder, which is absolute or relative to the root.
func (c *Config) directory(bucket Bucket) string {
	directory := path.Clean(strings.ReplaceAll(c.directories[bucket], `\`, "/"))
	inCache := bucket == Heap || bucket == Logs
	if !inCache || isAbsolute(directory) {
		return directory
	}
	return path.Join(c.directory(Cache), oldCacheSubfolder.ReplaceAllString(directory, "$1"))
}

func isAbsolute(location string) bool {
	return strings.HasPrefix(location, "/") || strings.Contains(location, ":/")
}

// Key converts a location, which is absolute or relative to the root, to a key. inside is false if it is not below the root.
func (c *Config) Key(location string) (key string, inside bool) {
	key = path.Clean(strings.ReplaceAll(location, `\`, "/"))
	if !isAbsolute(key) {
		return key, key != "." && filepath.IsLocal(key)
	}
	for _, root := range []string{c.resolvedRoot, c.Root, c.configuredRoot} {
		root = path.Clean(strings.ReplaceAll(root, `\`, "/"))
		if below, found := strings.CutPrefix(key, root+"/"); found {
			return below, true
		}
	}
	return "", false
}

// Buckets returns every bucket, including those that the user defined.
func (c *Config) Buckets() []Bucket { return slices.Sorted(maps.Keys(c.directories)) }

// Folder returns a bucket's folder below the root, ending in a slash.
func (c *Config) Folder(bucket Bucket) (string, error) {
	for _, folder := range c.folders {
		if folder.bucket == bucket {
			return folder.resolved, nil
		}
	}
	if _, known := c.directories[bucket]; !known {
		return "", fmt.Errorf("%q is not a bucket: use one of %s", bucket, c.Buckets())
	}
	return "", fmt.Errorf("the %s bucket (%s) is not a folder below the data root %s, so it is out of reach: "+
		"see directories.%[1]s in the openplaces config", bucket, c.resolveLinks(c.directory(bucket)), c.Root)
}

// BucketOf returns the innermost bucket that holds a key, and the rest of the key. The bucket is empty if there is none.
func (c *Config) BucketOf(key string) (Bucket, string) {
	for _, folder := range c.folders {
		if rest, found := strings.CutPrefix(key, folder.resolved); found {
			return folder.bucket, rest
		}
	}
	return "", key
}

// Retention returns the retention class of a table's file in a bucket, and a description of the setting that decided it.
// table is nil for a file that belongs to no recipe. pinned is false if the class is only the bucket's general rule.
func (c *Config) Retention(table *Table, bucket Bucket) (class Retention, setting string, pinned bool) {
	if bucket.ReportOnly() {
		return Keep, "nothing is ever deleted from this bucket", true
	}
	if table != nil {
		recipe := table.Recipe
		switch {
		case recipe.Stage == Enrich:
			return Keep, "enrich evidence is always kept", true
		case c.recipeRetention[recipe.ID] != "":
			return c.recipeRetention[recipe.ID], "set by retention.recipes", true
		case table.Bucket == bucket && table.Retention != "":
			return table.Retention, "set by save_to.retention", true
		case recipe.Main().Bucket == bucket && recipe.Main().Retention == Keep:
			return Keep, "set by save_to.retention", true
		}
	}
	if class := c.bucketRetention[bucket]; class != "" {
		return class, "set for the bucket in the openplaces config", false
	}
	return bucket.defaultRetention(), "the bucket's default", false
}

// Pins returns the sorted recipe IDs that are listed under retention.recipes.
func (c *Config) Pins() []string { return slices.Sorted(maps.Keys(c.recipeRetention)) }

// Excludes reports whether a key matches retention.cleanup.exclude_patterns.
// In a bucket that is a symbolic link, the path through the link is tried too.
func (c *Config) Excludes(key string) bool {
	if c.matchesExcludePattern(key) {
		return true
	}
	for _, folder := range c.folders {
		if folder.configured == folder.resolved {
			continue
		}
		rest, inFolder := strings.CutPrefix(key, folder.resolved)
		if inFolder && c.matchesExcludePattern(folder.configured+rest) {
			return true
		}
	}
	return false
}

func (c *Config) matchesExcludePattern(key string) bool {
	return slices.ContainsFunc(c.excludePatterns, func(pattern fnmatchPattern) bool { return pattern.matches(key) })
}
