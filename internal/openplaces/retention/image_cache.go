package retention

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
)

// Leftover is the class of an image cache. openplaces no longer reads image caches, so their consumers are not checked.
const Leftover finding.Class = "leftover"

// imageFolder is the part of an image cache's path that comes before SOURCE/VERSION.
const imageFolder = "/_all/image/"

// scannedImageCaches returns the listed image caches by their folder, without its trailing slash.
func (c *cachedRoot) scannedImageCaches() map[string]fileGroup {
	caches := map[string]fileGroup{}
	for folder, files := range c.filesByFolder {
		_, below, found := strings.Cut(folder, imageFolder)
		if !found {
			continue
		}
		parts := strings.SplitN(below, "/", 3) // source, version, subfolder
		if len(parts) < 3 {
			continue
		}
		key := strings.TrimSuffix(folder[:len(folder)-len(parts[2])], "/")
		caches[key] = fileGroup{key: key, files: append(caches[key].files, files...)}
	}
	for _, cache := range caches {
		slices.SortFunc(cache.files, func(a, b store.Object) int { return cmp.Compare(a.Key, b.Key) })
	}
	return caches
}

// listImageCache lists one image cache. It uses its own cachedRoot, so it may be called concurrently.
func (r *Root) listImageCache(ctx context.Context, key string) (fileGroup, error) {
	root := r.withEmptyCache()
	err := root.scan(ctx, key+"/")
	return root.scannedImageCaches()[key], err
}

// judgeImageCache decides whether an image cache can be deleted.
func (c *cleanupRun) judgeImageCache(result *verdict, table *recipe.Table, cache fileGroup) {
	config := c.root.Config
	result.Path = cache.key
	result.Class = Leftover
	result.Reason = "a cache of downloaded images"
	class, setting, pinned := config.Retention(table, recipe.Bucket(result.Group))
	switch {
	case pinned && class == recipe.Keep:
		result.Keep(finding.Kept, "its retention is keep ("+setting+")")
	case cache.excludedBy(config):
		result.Keep(finding.Kept, matchesExcludePattern)
	case !c.IncludeImages && !config.IncludeImages:
		result.Keep(finding.Kept, "image caches are deleted only with --include-images")
	default:
		result.markForDeletion(cache)
		result.receipt = &Receipt{RecipeID: result.ID, AdminID: nullableAdminID(result.AdminID)}
	}
}

// removeEmptyImageFolders removes the folders of deleted image caches from a disk.
// An empty folder would still look like a cache.
func (s *Survey) removeEmptyImageFolders() {
	disk, isDisk := s.root.Store.(store.Disk)
	if !isDisk {
		return
	}
	for _, deleted := range s.Plan.With(finding.Deleted) {
		if deleted.Class == Leftover {
			disk.RemoveEmptyFolders(deleted.Path)
		}
	}
}
