package purge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

// partialFinishAge is the age from which a purge that covers only a part of an unfinished purge's scope may mark it
// finished. The bounds of shards change each day, so no single later purge may ever cover the whole scope.
const partialFinishAge = 7 * 24 * time.Hour

// readUnfinishedNotes returns the notes of the purges that have started and have not completed their work.
func readUnfinishedNotes(ctx context.Context, s store.Store) ([]unfinishedNote, error) {
	notes, err := readRecords[unfinishedNote](ctx, s, unfinishedFolder)
	if err != nil {
		return nil, fmt.Errorf("look for unfinished purges: %w", err)
	}
	return notes, nil
}

// leftovers is the work that an unfinished purge has left.
type leftovers struct {
	// halfDeleted lists the attempts that deleted only a part of their finding.
	halfDeleted []*attempt
	// toPutBack lists the paths that raced with a writer and still lack keys.
	toPutBack []string
}

func (l leftovers) empty() bool { return len(l.halfDeleted) == 0 && len(l.toPutBack) == 0 }

// findLeftovers compares a journal with what is in the storage now.
func findLeftovers(ctx context.Context, s store.Store, journal string) (leftovers, error) {
	attempts, err := readJournal(ctx, s, journal, anyPath)
	if err != nil {
		return leftovers{}, err
	}
	attempts = slices.DeleteFunc(attempts, func(a *attempt) bool {
		mayBeHalfDeleted := !a.finished && a.listsAllPhases && len(a.Objects) > 1
		return !mayBeHalfDeleted && a.phasesToPutBack == 0
	})
	present := make([]map[string]store.Object, len(attempts))
	err = parallel.Each(ctx, copyConcurrency, len(attempts), func(ctx context.Context, i int) (err error) {
		present[i], err = newRemoval(attempts[i]).listPresent(ctx, s)
		return err
	})
	if err != nil || len(attempts) == 0 {
		return leftovers{}, err
	}
	log, err := readRestoreLog(ctx, s)
	if err != nil {
		return leftovers{}, err
	}
	var left leftovers
	raced := map[string]*attempt{}
	for i, a := range attempts {
		if _, restored := log.status(a); restored {
			continue
		}
		item := &restoreItem{removal: newRemoval(a), skipMarkers: true, racedPhases: a.phasesToPutBack}
		switch {
		case a.phasesToPutBack == 0 && item.isHalfDeleted(present[i]):
			left.halfDeleted = append(left.halfDeleted, a)
		case a.phasesToPutBack > 0 && len(item.objectsToRestore(present[i])) > 0:
			raced[a.Path] = a
		}
	}
	left.toPutBack, err = pathsNotPurgedSince(ctx, s, raced)
	return left, err
}

// pathsNotPurgedSince returns the paths of the attempts, except for those that a later purge has deleted completely.
func pathsNotPurgedSince(ctx context.Context, s store.Store, byPath map[string]*attempt) ([]string, error) {
	if len(byPath) == 0 {
		return nil, nil
	}
	all, err := readAllJournals(ctx, s, func(path string) bool { return byPath[path] != nil })
	for _, other := range all {
		a := byPath[other.Path]
		if a != nil && other.finished && other.journaledAt.After(a.journaledAt) {
			delete(byPath, other.Path)
		}
	}
	return slices.Sorted(maps.Keys(byPath)), err
}

// AlteredPaths returns the paths that may look partly uploaded because of the scrubber's own work. A path maps to true if
// a restore has worked on it, or if a purge began to delete it without proof and is unfinished or has run after since.
func AlteredPaths(ctx context.Context, s store.Store, since time.Time) (map[string]bool, error) {
	log, err := readRestoreLog(ctx, s)
	if err != nil {
		return nil, err
	}
	altered := map[string]bool{}
	for path := range log {
		altered[path] = true
	}
	notes, err := readUnfinishedNotes(ctx, s)
	if err != nil {
		return nil, err
	}
	journals, err := listJournals(ctx, s)
	if err != nil {
		return nil, err
	}
	for folder, files := range journals {
		unfinished := slices.ContainsFunc(notes, func(note unfinishedNote) bool { return note.Folder == folder })
		recent := slices.ContainsFunc(files, func(file store.Object) bool { return file.Modified.After(since) })
		if !unfinished && !recent {
			continue
		}
		attempts, err := readJournalFiles(ctx, s, files, anyPath)
		if err != nil {
			return nil, err
		}
		for _, a := range attempts {
			// A journal of format 1 does not record whether there was proof.
			altered[a.Path] = altered[a.Path] || a.Unproven || !a.listsAllPhases
		}
	}
	return altered, nil
}

// unfinishedInScope returns the unfinished purges that this purge may mark finished.
func (p purger) unfinishedInScope(ctx context.Context) []unfinishedNote {
	notes, _ := readUnfinishedNotes(ctx, p.Store) // Inspect has already warned about an error.
	var inScope []unfinishedNote
	for _, note := range notes {
		if !p.Scope.overlaps(note.Scope) {
			continue
		}
		if p.Scope.covers(note.Scope) || p.Store.Now().Sub(note.Started) >= partialFinishAge {
			inScope = append(inScope, note)
		}
	}
	return inScope
}

// markFinished deletes the notes of the purges that have no leftovers. It ignores errors: the next run then warns again.
func (p purger) markFinished(ctx context.Context, notes []unfinishedNote) {
	for _, note := range notes {
		// Data that can be regenerated needs no such check, because its surveys find leftovers without the journal.
		if p.Undoable {
			left, err := findLeftovers(ctx, p.Store, note.Folder)
			if err != nil || !left.empty() {
				continue
			}
		}
		p.Store.Delete(ctx, []string{noteKey(note.Folder)})
	}
}
