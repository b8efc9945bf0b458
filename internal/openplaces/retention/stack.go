package retention

import (
	"slices"
	"time"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
)

// stack is files that stay or go together: a file with its geometry sidecars, or a folder of pictures.
type stack struct {
	// key is that of the main file, even if only sidecars are left, or of the folder.
	key string
	// files has the main file first, if it exists.
	files []store.Object
}

// main returns the main file, or nil.
func (s stack) main() *store.Object {
	if len(s.files) > 0 && s.files[0].Key == s.key {
		return &s.files[0]
	}
	return nil
}

func (s stack) bytes() (total int64) {
	for _, file := range s.files {
		total += file.Size
	}
	return total
}

func (s stack) modified() (newest time.Time) {
	for _, file := range s.files {
		if file.Modified.After(newest) {
			newest = file.Modified
		}
	}
	return newest
}

func (s stack) fingerprint() string { return fingerprint.Files(s.files) }

func (s stack) excludedBy(config *recipe.Config) bool {
	return slices.ContainsFunc(s.files, func(file store.Object) bool { return config.Excludes(file.Key) })
}

// waves deletes the main file first. A table that has lost only its geometry would pass for built,
// whereas the next run knows leftover sidecars by the receipt.
func (s stack) waves() [][]store.Object {
	if s.main() != nil && len(s.files) > 1 {
		return [][]store.Object{s.files[:1], s.files[1:]}
	}
	return [][]store.Object{s.files}
}

// row is a finding for the stack that lacks only the verdict.
func (s stack) row(bucket recipe.Bucket, table *recipe.Table, unit recipe.AdminID) finding.Finding {
	row := finding.Finding{
		Path: s.files[0].Key, Group: string(bucket), AdminID: string(unit),
		Objects: int64(len(s.files)), Bytes: s.bytes(), Modified: s.modified(),
	}
	if table != nil {
		row.ID = table.Recipe.ID
	}
	return row
}
