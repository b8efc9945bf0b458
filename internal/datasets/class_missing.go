package datasets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"scrubber/finding"
	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

// These constants limit how many missing folders are checked again in the bucket. After a live listing the recheck
// only finds what was published during the survey. After an inventory it finds everything published since then.
const (
	maxRechecksAfterListing   = 100
	maxRechecksAfterInventory = 20_000
)

// findMissing returns a finding for each folder in scope that a document's URL names and that holds nothing.
func (s *Surveyor) findMissing(ctx context.Context, listed *listing) ([]finding.Finding, error) {
	parentFolders := sync.OnceValue(listed.parentFolders) // most surveys never need them
	isPresent := func(key string) bool {
		folder := s.Layout.Match(key + "/").Folder
		return listed.byFolder[folder] != nil || parentFolders()[folder]
	}
	missing := map[string]finding.Finding{}
	for _, ref := range s.documents.references {
		if listed.byFolder[ref.key] != nil {
			continue
		}
		match := s.Layout.Match(ref.key + "/")
		f := finding.Finding{Path: ref.key, ID: ref.id}
		if match.Location != nil {
			f.Path = match.Folder
			f.Group = match.Type()
		}
		if match.Browse || !s.scope.containsDataset(f.Path, f.Group) {
			continue
		}
		if slices.ContainsFunc(ref.allKeys(), isPresent) {
			continue
		}
		f.Class = Missing
		f.Action = finding.Kept
		f.Reason = "the document " + ref.documentName() + " points here, and nothing is there"
		f.BlockedBy = "there is nothing to delete: publish it again, or purge its document through Tosca"
		// Documents arrive in any order. If several name the folder, every run must report the same one.
		if earlier, seen := missing[f.Path]; !seen || f.Reason < earlier.Reason {
			missing[f.Path] = f
		}
	}
	return s.recheckMissing(ctx, slices.Collect(maps.Values(missing)))
}

// parentFolders returns the folders that are not datasets and have something in or below them.
func (l *listing) parentFolders() map[string]bool {
	parents := map[string]bool{}
	addParentsOf := func(key string) {
		for folder := range foldersAbove(key) {
			if parents[folder] {
				return
			}
			parents[folder] = true
		}
	}
	for folder := range l.byFolder {
		addParentsOf(folder)
	}
	for folder := range l.unrecognized {
		addParentsOf(folder + "/")
	}
	for _, lock := range l.unrecognizedLocks {
		addParentsOf(lock.Key)
	}
	return parents
}

// recheckMissing returns the findings without those whose folder has appeared since the listing.
func (s *Surveyor) recheckMissing(ctx context.Context, findings []finding.Finding) ([]finding.Finding, error) {
	fromInventory := s.sources.Inventory != nil
	maxRechecks := maxRechecksAfterListing
	if fromInventory {
		maxRechecks = maxRechecksAfterInventory
	}
	// In a layout with dates the last folders are the newest, and so the most likely to have appeared.
	slices.SortFunc(findings, func(a, b finding.Finding) int { return strings.Compare(b.Path, a.Path) })
	appeared := make([]bool, len(findings))
	rechecks := min(len(findings), maxRechecks)
	err := parallel.Each(ctx, requestConcurrency, rechecks, func(ctx context.Context, i int) (err error) {
		appeared[i], err = s.pathExists(ctx, findings[i].Path)
		return err
	})
	var missing []finding.Finding
	for i, f := range findings {
		if i >= rechecks && fromInventory {
			f.Reason += " according to the inventory"
		}
		if !appeared[i] {
			missing = append(missing, f)
		}
	}
	return missing, err
}

// errFileFound stops a listing at its first file.
var errFileFound = errors.New("found a file")

// pathExists reports whether path is a file, or a folder with a file in it.
func (s *Surveyor) pathExists(ctx context.Context, path string) (bool, error) {
	err := s.sources.Bucket.List(ctx, path+"/", func(page []store.Object) error {
		if slices.ContainsFunc(page, func(object store.Object) bool { return !object.IsPlaceholder() }) {
			return errFileFound
		}
		return nil
	})
	if errors.Is(err, errFileFound) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return s.keyExists(ctx, path)
}
