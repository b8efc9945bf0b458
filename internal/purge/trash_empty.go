package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"scrubber/internal/display"
	"scrubber/internal/store"
	"scrubber/s3scan"
)

// trash is the undo records of one store. They are read once for all the tasks of a run, since each table of a warehouse is a task.
type trash struct {
	read    bool
	entries []undoRecord
	err     error
}

// lookAtTrash puts back what is wanted, and returns the entries that may be emptied once their period has ended.
func (p purge) lookAtTrash(ctx context.Context, t *trash) []undoRecord {
	if !p.Undoable || p.Plan.Failure != "" || ctx.Err() != nil {
		return nil
	}
	if !t.read {
		t.entries, t.err = readRecords[undoRecord](ctx, p.Store, undoFolder)
		t.read = true
	}
	if t.err != nil && ctx.Err() == nil {
		p.Plan.Warn(fmt.Sprintf("could not look into the trash: %v", t.err))
	}
	p.noteTrash(t.entries)
	return p.recall(ctx, t.entries)
}

// emptyTrash removes the entries whose period has ended. Each gets one try in a run.
func (p purge) emptyTrash(ctx context.Context, t *trash, entries []undoRecord) {
	var freed int64
	tried := map[string]bool{}
	for _, entry := range entries {
		if p.Store.Now().Before(entry.Until) {
			continue
		}
		tried[entry.Journal] = true
		bytes, err := p.emptyEntry(ctx, entry)
		if freed += bytes; err != nil && !errors.Is(err, ErrLocked) && ctx.Err() == nil {
			p.Plan.Warn(fmt.Sprintf("could not empty %s/%s, which the next purge tries again: %v", p.Store.URL(), trashFolder(entry.Journal), err))
		}
	}
	t.entries = slices.DeleteFunc(t.entries, func(entry undoRecord) bool { return tried[entry.Journal] })
	if freed > 0 {
		p.Plan.Notes = append(p.Plan.Notes, fmt.Sprintf("emptying the trash of earlier purges freed %s", display.Size(freed)))
	}
}

func (p purge) emptyEntry(ctx context.Context, entry undoRecord) (freed int64, err error) {
	// The lease keeps it from a restore, and from its own purge if that is still running.
	held, release, err := Lease{Store: p.Store, Scope: entry.Scope}.Acquire(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	if due, err := p.isDue(held, entry.Journal); err != nil || !due {
		return 0, err
	}
	folder := trashFolder(entry.Journal)
	var keys []string
	err = p.Store.List(held, folder, func(page []store.Object) error {
		for _, object := range page {
			keys, freed = append(keys, strings.Clone(object.Key)), freed+object.Size
		}
		return nil
	})
	if err == nil {
		err = errors.Join(p.deleteOwn(held, keys), p.clearRemains(held, folder))
	}
	if err != nil {
		return 0, err
	}
	return freed, p.Store.Delete(held, []string{undoKey(entry.Journal)})[0].Err
}

// isDue is false while a purge is unfinished, since its trash then holds parts of datasets that are still in the archive.
// It reads the period afresh, which the purge that finished the work has prolonged.
func (p purge) isDue(ctx context.Context, journal string) (bool, error) {
	if _, err := p.Store.Stat(ctx, noteKey(journal)); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	entry, err := readRecord[undoRecord](ctx, p.Store, undoKey(journal))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !p.Store.Now().Before(entry.Until), err
}

// clearRemains removes what no listing shows: the uploads of copies that were killed, or empty folders.
func (p purge) clearRemains(ctx context.Context, folder string) error {
	switch s := p.Store.(type) {
	case store.Bucket:
		span := s3scan.Range{After: folder, Until: strings.TrimSuffix(folder, "/") + "0"}
		uploads, err := s.Uploads(ctx, span, span.Contains)
		for _, upload := range uploads {
			err = cmp.Or(err, s.Abort(ctx, upload, time.Time{}))
		}
		return err
	case store.Disk:
		s.RemoveEmptyFolders(strings.TrimSuffix(folder, "/"))
	}
	return nil
}

// noteTrash tells what the trash still holds of the plan's scope.
func (p purge) noteTrash(entries []undoRecord) {
	var bytes int64
	var last time.Time
	for _, entry := range entries {
		if entry.TrashBytes > 0 && entry.Scope.Overlaps(p.Scope) && (!p.AutoPurge || p.Store.Now().Before(entry.Until)) {
			if bytes += entry.TrashBytes; entry.Until.After(last) {
				last = entry.Until
			}
		}
	}
	if bytes > 0 {
		p.Plan.Notes = append(p.Plan.Notes, fmt.Sprintf("%s of earlier purges are hidden in %s/%s; purges free them by %s",
			display.Size(bytes), p.Store.URL(), TrashFolder, last.Format(time.DateOnly)))
	}
}
