package retention

import (
	"scrubber/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/store"
)

// NamesOf returns what an operator may call a row besides its path: its stem, its sidecars, and its other files.
func NamesOf(row *finding.Finding, files ...store.Object) []string {
	names := []string{dataroot.Stem(row.Path)}
	if isParquet(row.Path) && row.Objects > 1 {
		names = append(names, dataroot.GeoKey(row.Path), dataroot.SimplifiedKey(row.Path))
	}
	for _, file := range files {
		names = append(names, file.Key)
	}
	return names
}
