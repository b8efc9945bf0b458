package purge

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"scrubber/finding"
	"scrubber/internal/store"
)

const (
	// undoFolder holds an undoRecord for each purge that has used the trash, or has deleted something without proof.
	undoFolder = store.Housekeeping + "undo/"
	// versionedPutBackPeriod is how long later runs check an unproven delete on a versioned bucket.
	// It does not limit how long the versions are kept: the bucket's lifecycle rules do.
	versionedPutBackPeriod = 365 * 24 * time.Hour
)

// undoRecord holds what later runs need to empty a purge's trash, and to put back its unproven deletes.
// It is written before the purge's first copy or delete.
type undoRecord struct {
	recordHeader
	Journal string `json:"journal"`
	Scope   Scope  `json:"scope"`
	// Until is when the record and its trash expire.
	Until time.Time `json:"until"`
	// TrashBytes is the size of what the purge put in the trash. It is set when the purge ends.
	TrashBytes int64            `json:"trash_bytes,omitempty"`
	Unproven   []UnprovenDelete `json:"unproven,omitempty"`
}

func undoKey(journal string) string { return undoFolder + path.Base(journal) + ".json" }

// writeUndoRecord writes the purge's undoRecord, if it needs one.
func (e *execution) writeUndoRecord(ctx context.Context, toDelete []*finding.Finding) error {
	record := undoRecord{
		recordHeader: format1,
		Journal:      e.journal.Folder,
		Scope:        e.Scope,
	}
	for _, f := range toDelete {
		if e.lacksProof(f) {
			record.Unproven = append(record.Unproven, UnprovenDelete{
				Path:  f.Path,
				Class: f.Class,
				ID:    f.ID,
				Group: f.Group,
			})
		}
	}
	if err := e.extendResumedTrash(ctx, toDelete); err != nil {
		return err
	}
	switch {
	case e.toTrash:
		record.Until = e.journal.Started.Add(e.TrashFor)
		e.Plan.TrashUntil = record.Until
	case e.versioned && len(record.Unproven) > 0:
		record.Until = e.journal.Started.Add(versionedPutBackPeriod)
	default:
		return nil
	}
	e.undo = &record
	return writeRecord(ctx, e.Store, undoKey(record.Journal), record)
}

// extendResumedTrash extends the trash period of the stopped purges whose work this purge finishes.
// All parts of a finding can then be restored for equally long.
func (e *execution) extendResumedTrash(ctx context.Context, toDelete []*finding.Finding) error {
	var journals []string
	if e.Commit != nil {
		journals = slices.Clone(e.Plan.Journals) // A resumed commit lists the journals of its earlier tries there.
	}
	for _, f := range toDelete {
		journals = append(journals, f.Resumes.Journals...)
	}
	slices.Sort(journals)
	until := e.journal.Started.Add(e.TrashFor)
	for _, journal := range slices.Compact(journals) {
		record, err := readRecord[undoRecord](ctx, e.Store, undoKey(journal))
		if err == nil && record.Until.Before(until) {
			record.Until = until
			err = writeRecord(ctx, e.Store, undoKey(journal), record)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// recordTrashSize adds the size of the trashed objects to the undoRecord.
// It ignores an error, because the size is used only for a note in later reports.
func (e *execution) recordTrashSize(ctx context.Context, findings []*finding.Finding) {
	if !e.toTrash {
		return
	}
	for _, f := range findings {
		e.undo.TrashBytes += f.DeletedBytes
	}
	_ = writeRecord(ctx, e.Store, undoKey(e.undo.Journal), *e.undo)
}
