package datasets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/parallel"
	"scrubber/internal/store"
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
		place := s.Layout.Match(p.key + "/")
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
			folder := s.Layout.Match(key + "/").Folder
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
	return s.stillAbsent(ctx, slices.Collect(maps.Values(absent)))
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

func (s *Surveyor) stillAbsent(ctx context.Context, rows []finding.Finding) ([]finding.Finding, error) {
	looks := secondLooksAfterListing
	if s.sources.Inventory != nil {
		looks = secondLooksAfterInventory
	}
	// In dated layouts the last folders are the newest.
	slices.SortFunc(rows, func(a, b finding.Finding) int { return strings.Compare(b.Path, a.Path) })
	found := make([]bool, len(rows))
	err := parallel.Each(ctx, requestsAtOnce, min(len(rows), looks), func(ctx context.Context, i int) (err error) {
		found[i], err = s.holdsAnything(ctx, rows[i].Path)
		return err
	})
	var absent []finding.Finding
	for i, row := range rows {
		if i >= looks && s.sources.Inventory != nil {
			row.Reason += " according to the inventory"
		}
		if !found[i] {
			absent = append(absent, row)
		}
	}
	return absent, err
}

var errFound = errors.New("found")

// holdsAnything reports whether a path is a folder with something in it, or a file.
func (s *Surveyor) holdsAnything(ctx context.Context, path string) (bool, error) {
	err := s.sources.Bucket.List(ctx, path+"/", func(page []store.Object) error {
		if slices.ContainsFunc(page, func(object store.Object) bool { return !object.IsPlaceholder() }) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return s.exists(ctx, path)
}
