package orphan

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"scrubber/internal/finding"
	"scrubber/internal/store"
	"scrubber/s3scan"
)

// How many absent folders get a second look. After a listing it only catches what was published meanwhile;
// after an inventory, everything published since.
const (
	secondLooksAfterListing   = 100
	secondLooksAfterInventory = 20_000
)

// findMissing returns a row for each folder in scope that a document names and that holds nothing.
func (s *Surveyor) findMissing(ctx context.Context, j *judgement) ([]finding.Finding, error) {
	var occupied map[string]bool
	absent := map[string]finding.Finding{}
	for _, p := range s.catalog.pointers {
		if j.datasets[p.key] != nil {
			continue
		}
		place := s.Layout.Place(p.key + "/")
		row := finding.Finding{Path: p.key, ID: p.id}
		if place.Location != nil {
			row.Path, row.Group = place.Folder, place.Type()
		}
		if place.Browse || !s.scope.holdsDataset(row.Path, row.Group) {
			continue
		}
		if occupied == nil {
			occupied = j.occupiedFolders()
		}
		if slices.ContainsFunc(p.readings(), func(key string) bool {
			folder := s.Layout.Place(key + "/").Folder
			return j.datasets[folder] != nil || occupied[folder]
		}) {
			continue
		}
		row.Class, row.Action = Missing, finding.Kept
		row.Reason = "the document " + p.document() + " points here, and nothing is there"
		row.BlockedBy = "there is nothing to delete: publish it again, or purge its document through Tosca"
		if earlier, twice := absent[row.Path]; !twice || row.Reason < earlier.Reason {
			absent[row.Path] = row
		}
	}
	return s.stillAbsent(ctx, j, slices.Collect(maps.Values(absent)))
}

// occupiedFolders returns the folders that are no dataset and have something in or below them.
func (a *archive) occupiedFolders() map[string]bool {
	occupied := map[string]bool{}
	mark := func(key string) {
		for folder := range above(key) {
			if occupied[folder] {
				return
			}
			occupied[folder] = true
		}
	}
	for folder := range a.datasets {
		mark(folder)
	}
	for folder := range a.strays {
		mark(folder + "/")
	}
	for _, lock := range a.strayLocks {
		mark(lock.Key)
	}
	return occupied
}

func (s *Surveyor) stillAbsent(ctx context.Context, j *judgement, rows []finding.Finding) ([]finding.Finding, error) {
	looks := secondLooksAfterListing
	if s.Inventory != nil {
		looks = secondLooksAfterInventory
	}
	slices.SortFunc(rows, func(a, b finding.Finding) int { return strings.Compare(b.Path, a.Path) })
	found := make([]store.Object, len(rows))
	err := each(ctx, min(len(rows), looks), func(ctx context.Context, i int) (err error) {
		found[i], err = s.anyObject(ctx, rows[i].Path)
		return err
	})
	var absent []finding.Finding
	for i, row := range rows {
		if found[i].Key == "" {
			if i >= looks && s.Inventory != nil {
				row.Reason += " according to the inventory"
			}
			absent = append(absent, row)
		} else if s.Inventory != nil {
			s.noteNotInventoried(j, found[i])
		}
	}
	return absent, err
}

// anyObject returns an object below the folder, or the file of that name, or else the zero Object.
func (s *Surveyor) anyObject(ctx context.Context, folder string) (store.Object, error) {
	page, err := s.onePage(ctx, s3scan.Range{Prefix: folder + "/"})
	if err != nil {
		return store.Object{}, err
	}
	if len(page) > 0 {
		return page[0], nil
	}
	file, err := s.Bucket.Stat(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return store.Object{}, nil
	}
	return file, err
}

var errEnough = errors.New("one page is enough")

// onePage returns some of a range's objects, and none only if it has none.
func (s *Surveyor) onePage(ctx context.Context, of s3scan.Range) ([]store.Object, error) {
	var objects []store.Object
	err := s.Bucket.ListRanges(ctx, []s3scan.Range{of}, func(page []store.Object) error {
		if len(page) == 0 {
			return nil
		}
		return cmp.Or(store.Collect(&objects)(page), errEnough)
	})
	if errors.Is(err, errEnough) {
		return objects, nil
	}
	return nil, err
}
