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

// Leftover is the class of an image cache. Nothing reads these any more, so they wait for no consumer.
const Leftover finding.Class = "leftover"

// pictureFolder is followed by a source and a version.
const pictureFolder = "/_all/image/"

// scannedPictures returns the scanned image caches by their folders.
func (v *view) scannedPictures() map[string]stack {
	caches := map[string]stack{}
	for folder, files := range v.folders {
		if _, below, found := strings.Cut(folder, pictureFolder); found {
			if parts := strings.SplitN(below, "/", 3); len(parts) == 3 {
				key := strings.TrimSuffix(folder[:len(folder)-len(parts[2])], "/")
				caches[key] = stack{key: key, files: append(caches[key].files, files...)}
			}
		}
	}
	for _, cache := range caches {
		slices.SortFunc(cache.files, func(a, b store.Object) int { return cmp.Compare(a.Key, b.Key) })
	}
	return caches
}

// pictures lists one image cache afresh.
func (v *view) pictures(ctx context.Context, key string) (stack, error) {
	own := v.newView()
	err := own.scan(ctx, key+"/")
	return own.scannedPictures()[key], err
}

func (c *cleanupRun) judgePictures(j judgement, table *recipe.Table, cache stack) judgement {
	config := c.root.Config
	j.Path, j.Class, j.Reason = cache.key, Leftover, "a cache of downloaded pictures"
	class, setting, pinned := config.Retention(table, recipe.Bucket(j.Group))
	switch {
	case pinned && class == recipe.Keep:
		j.Keep(finding.Kept, "its retention is keep ("+setting+")")
	case cache.excludedBy(config):
		j.Keep(finding.Kept, excluded)
	case !c.IncludeImages && !config.IncludeImages:
		j.Keep(finding.Kept, "image caches go only with --include-images")
	default:
		j.doom(cache)
		j.receipt = &Receipt{RecipeID: j.ID, AdminID: unitOrNull(j.AdminID)}
	}
	return j
}

// removeEmptiedCaches removes the folders that deleted pictures leave on a disk, which would still pass for caches.
func (s *Survey) removeEmptiedCaches() {
	if disk, local := s.root.Store.(store.Disk); local {
		for _, f := range s.Plan.With(finding.Deleted) {
			if f.Class == Leftover {
				disk.RemoveEmptyFolders(f.Path)
			}
		}
	}
}
