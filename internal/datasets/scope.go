package datasets

import (
	"fmt"
	"slices"
	"strings"

	"scrubber/internal/hysds"
	"scrubber/internal/store"
	"scrubber/s3scan"
)

// scope is the part of the bucket that a survey gives verdicts on.
type scope struct {
	// folders are empty or end in a slash.
	folders []string
	// types is empty for all types.
	types []string
	// share is one shard's part. A dataset belongs to the shard that its folder's name falls in.
	share s3scan.Range
}

// newScope narrows the layout's prefixes to the folder prefix.
func newScope(layout *hysds.Layout, types []string, prefix string) (scope, error) {
	folders, err := layout.Prefixes(types)
	if err != nil || prefix == "" {
		return scope{folders: folders, types: types}, err
	}
	if place := layout.Match(prefix); place.Location != nil && place.Folder+"/" != prefix {
		return scope{}, fmt.Errorf("--prefix %q lies inside a dataset, which is judged only as a whole: use --prefix %q", prefix, place.Folder)
	}
	if len(types) == 0 || under(prefix, folders) {
		return scope{folders: []string{prefix}, types: types}, nil
	}
	narrowed := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return !strings.HasPrefix(folder, prefix) })
	if len(narrowed) == 0 {
		return scope{}, fmt.Errorf("--prefix %q holds no dataset of the chosen types, which live under %q: drop one of the two", prefix, folders)
	}
	return scope{folders: narrowed, types: types}, nil
}

func under(key string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(key, folder) })
}

func (s scope) holdsKey(key string) bool { return s.share.Contains(key) && under(key, s.folders) }

func (s scope) holdsDataset(folder, datasetType string) bool {
	return s.share.Contains(folder) && under(folder+"/", s.folders) && (len(s.types) == 0 || slices.Contains(s.types, datasetType))
}

// ranges covers every key in scope, and the whole of every dataset in scope, with the lock beside it.
func (s scope) ranges(layout *hysds.Layout) []s3scan.Range {
	var ranges []s3scan.Range
	var overhanging []string
	for _, folder := range s.folders {
		ranges = append(ranges, s3scan.Range{Prefix: folder, After: s.share.After, Until: s.share.Until})
		overhanging = append(overhanging, strings.TrimSuffix(folder, "/"))
	}
	// A folder that sorts up to the bound has keys beyond it only if the bound starts with the folder's name.
	for end := 1; end <= len(s.share.Until); end++ {
		if end == len(s.share.Until) || s.share.Until[end] <= '/' {
			overhanging = append(overhanging, s.share.Until[:end])
		}
	}
	for _, folder := range overhanging {
		if place := layout.Match(folder + "/"); isDataset(place, folder) && s.holdsDataset(folder, place.Type()) {
			ranges = append(ranges, datasetRange(folder))
		}
	}
	return ranges
}

func isDataset(place hysds.Match, folder string) bool {
	return place.Location != nil && place.Folder == folder
}

// datasetRange holds a folder and the lock beside it, and few other keys, so that one request usually lists it.
// In key order X-v2/f, X.osaka.locked.json, X.zip/f, X/f and X0/f follow each other.
func datasetRange(folder string) s3scan.Range {
	return s3scan.Range{Prefix: folder, After: folder + lockSuffix[:len(lockSuffix)-1], Until: folder + "0"}
}

// dirOf returns the folder of a key, with its slash, or "" at the top.
func dirOf(key string) string { return key[:strings.LastIndexByte(key, '/')+1] }

// ours reports whether a folder is the scrubber's own: a report, or its housekeeping, at the top or in a data root.
func ours(dir string) bool {
	return hysds.InReport(dir) || store.InHousekeeping(dir)
}

// lockedDataset returns the dataset that key is the sibling lock of.
func lockedDataset(layout *hysds.Layout, key string) (hysds.Match, bool) {
	folder, isLock := strings.CutSuffix(key, lockSuffix)
	if !isLock {
		return hysds.Match{}, false
	}
	place := layout.Match(folder + "/")
	return place, isDataset(place, folder)
}

// placeOf returns where a key belongs.
func placeOf(layout *hysds.Layout, key string) hysds.Match {
	if place, ok := lockedDataset(layout, key); ok {
		return place
	}
	return layout.Match(dirOf(key))
}
