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

// forgetAfter is when any overlapping purge may close an unfinished one. Shards have other bounds each day,
// so some are never covered by a single purge.
const forgetAfter = 7 * 24 * time.Hour

// unfinishedJournals returns the purges that began and have not completed their work.
func unfinishedJournals(ctx context.Context, s store.Store) ([]openJournal, error) {
	notes, err := readRecords[openJournal](ctx, s, unfinishedFolder)
	if err != nil {
		return nil, fmt.Errorf("look for unfinished purges: %w", err)
	}
	return notes, nil
}

// leftovers are the attempts of a purge that are not at an end.
type leftovers struct {
	// halfDeleted have left a part of their finding.
	halfDeleted []*attempt
	// toPutBack are the paths in which a writer turned up, and that still lack keys.
	toPutBack []string
}

func findLeftovers(ctx context.Context, s store.Store, journal string) (left leftovers, err error) {
	attempts, err := readJournal(ctx, s, journal, anyPath)
	if err != nil {
		return left, err
	}
	attempts = slices.DeleteFunc(attempts, func(a *attempt) bool {
		return a.wavesToPutBack == 0 && (a.finished || !a.listsAll || len(a.Objects) < 2)
	})
	present := make([]map[string]store.Object, len(attempts))
	err = parallel.Each(ctx, copiesAtOnce, len(attempts), func(ctx context.Context, i int) (err error) {
		present[i], err = newRemoval(attempts[i]).present(ctx, s)
		return err
	})
	if err != nil || len(attempts) == 0 {
		return left, err
	}
	log, err := readRestoreLog(ctx, s)
	if err != nil {
		return left, err
	}
	raced := map[string]*attempt{}
	for i, a := range attempts {
		r := &restore{removal: newRemoval(a), withoutMarkers: true, intoWriters: a.wavesToPutBack}
		switch _, restored := log.progress(a); {
		case restored:
		case a.wavesToPutBack == 0 && r.halfDone(present[i]):
			left.halfDeleted = append(left.halfDeleted, a)
		case a.wavesToPutBack > 0 && len(r.lacking(present[i])) > 0:
			raced[a.Path] = a
		}
	}
	left.toPutBack, err = notPurgedSince(ctx, s, raced)
	return left, err
}

// notPurgedSince returns the paths of the attempts, less those that a later purge has removed whole.
func notPurgedSince(ctx context.Context, s store.Store, attempts map[string]*attempt) ([]string, error) {
	if len(attempts) == 0 {
		return nil, nil
	}
	all, err := readAllJournals(ctx, s, func(path string) bool { return attempts[path] != nil })
	for _, later := range all {
		if a := attempts[later.Path]; a != nil && later.finished && later.announced.After(a.announced) {
			delete(attempts, later.Path)
		}
	}
	return slices.Sorted(maps.Keys(attempts)), err
}

// AlteredPaths returns the paths that may look torn by the scrubber's own doing: those that a restore has worked on,
// and those that a purge began to remove without proof, if it is unfinished or has run since the given time.
func AlteredPaths(ctx context.Context, s store.Store, since time.Time) (map[string]bool, error) {
	log, err := readRestoreLog(ctx, s)
	if err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	for restored := range log {
		paths[restored] = true
	}
	notes, err := unfinishedJournals(ctx, s)
	if err != nil {
		return nil, err
	}
	journals, err := listJournals(ctx, s)
	if err != nil {
		return nil, err
	}
	for folder, files := range journals {
		unfinished := slices.ContainsFunc(notes, func(note openJournal) bool { return note.Folder == folder })
		if !unfinished && !slices.ContainsFunc(files, func(file store.Object) bool { return file.Modified.After(since) }) {
			continue
		}
		attempts, err := readJournalFiles(ctx, s, files, anyPath)
		if err != nil {
			return nil, err
		}
		for _, a := range attempts {
			paths[a.Path] = paths[a.Path] || a.Unproven || !a.listsAll
		}
	}
	return paths, nil
}

func anyPath(string) bool { return true }

// closable returns the unfinished purges whose work this one is to complete.
func (p purge) closable(ctx context.Context) []openJournal {
	unfinished, _ := unfinishedJournals(ctx, p.Store) // Inspect has warned of an error.
	return slices.DeleteFunc(unfinished, func(note openJournal) bool {
		return !p.Scope.Overlaps(note.Scope) || !p.Scope.Covers(note.Scope) && p.Store.Now().Sub(note.Started) < forgetAfter
	})
}

// close removes the notes of purges that have no leftovers. Data that can be made again is not held to that:
// its surveys find the leftovers by themselves. If this fails, the next run merely warns again.
func (p purge) close(ctx context.Context, notes []openJournal) {
	for _, note := range notes {
		if p.Undoable {
			if left, err := findLeftovers(ctx, p.Store, note.Folder); err != nil || len(left.halfDeleted)+len(left.toPutBack) > 0 {
				continue
			}
		}
		p.Store.Delete(ctx, []string{noteKey(note.Folder)})
	}
}
