package purge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

// forgetAfter is when any overlapping purge may close an unfinished one. Shards have other bounds each day,
// so some are never covered by a single purge.
const forgetAfter = 7 * 24 * time.Hour

// unfinishedJournals returns the purges in scope that began and have not completed their work.
func unfinishedJournals(ctx context.Context, s store.Store, scope Scope) ([]openJournal, error) {
	notes, err := readRecords[openJournal](ctx, s, unfinishedFolder)
	if err != nil {
		return nil, fmt.Errorf("look for unfinished purges: %w", err)
	}
	return slices.DeleteFunc(notes, func(note openJournal) bool { return !note.Scope.Overlaps(scope) }), nil
}

// halfDeleted returns a purge's attempts on the wanted paths that have left a part of their finding.
func halfDeleted(ctx context.Context, s store.Store, journal string, wanted func(path string) bool) ([]*attempt, error) {
	attempts, err := readJournal(ctx, s, journal, wanted)
	if err != nil {
		return nil, err
	}
	attempts = slices.DeleteFunc(attempts, func(a *attempt) bool { return a.finished || !a.listsAll || len(a.Objects) < 2 })
	err = parallel.Each(ctx, copiesAtOnce, len(attempts), func(ctx context.Context, i int) error {
		r := newRemoval(attempts[i])
		present, err := r.present(ctx, s)
		if !r.halfDone(present) {
			attempts[i] = nil
		}
		return err
	})
	return slices.DeleteFunc(attempts, func(a *attempt) bool { return a == nil }), err
}

func anyPath(string) bool { return true }

// closable returns the unfinished purges whose work this one is to complete.
func (p purge) closable(ctx context.Context) []openJournal {
	unfinished, _ := unfinishedJournals(ctx, p.Store, p.Scope) // Inspect has warned of an error.
	return slices.DeleteFunc(unfinished, func(note openJournal) bool {
		return !p.Scope.Covers(note.Scope) && p.Store.Now().Sub(note.Started) < forgetAfter
	})
}

// close removes the notes of purges that have left nothing half deleted. Data that can be made again is not held to that:
// its surveys find the leftovers by themselves. If this fails, the next run merely warns again.
func (p purge) close(ctx context.Context, notes []openJournal) {
	for _, note := range notes {
		if p.Undoable {
			if left, err := halfDeleted(ctx, p.Store, note.Folder, anyPath); err != nil || len(left) > 0 {
				continue
			}
		}
		p.Store.Delete(ctx, []string{note.noteKey()})
	}
}
