package purge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"scrubber/finding"
	"scrubber/internal/store"
)

const (
	// TrashFolder holds a folder for each purge, named like its journal, with the removed objects under their own keys.
	TrashFolder = store.Housekeeping + "trash/"
	// undoFolder holds a record for each purge that has a folder in the trash, or that removed something without proof.
	undoFolder = store.Housekeeping + "undo/"

	// copiesAtOnce reaches S3's request rate at the latency of a small copy.
	copiesAtOnce = 128
	// longestTrashedKey leaves room for a root's prefix within S3's 1,024 bytes.
	longestTrashedKey = 900
	// recallOnVersions is how long a versioned bucket is watched for documents that come back. Its own rules expire the versions.
	recallOnVersions = 365 * 24 * time.Hour
)

var errNoTrash = errors.New("this store can neither copy nor rename, so it has no trash")

// undoRecord is written before a purge's first copy or delete.
type undoRecord struct {
	versioned
	Journal string    `json:"journal"`
	Scope   Scope     `json:"scope"`
	Until   time.Time `json:"until"`
	// TrashBytes is what the purge removed into the trash. It is set at the purge's end.
	TrashBytes int64            `json:"trash_bytes,omitempty"`
	Unproven   []UnprovenDelete `json:"unproven,omitempty"`
}

func undoKey(journal string) string { return undoFolder + path.Base(journal) + ".json" }

func trashFolder(journal string) string { return TrashFolder + path.Base(journal) + "/" }

func trashKey(journal, key string) string {
	if len(key) > longestTrashedKey {
		key = fmt.Sprintf("%slong/%x", store.Housekeeping, sha256.Sum256([]byte(key)))
	}
	return trashFolder(journal) + key
}

// promisesUndo says that what goes must stay in the trash or as a version.
func (p purge) promisesUndo() bool { return p.Undoable && p.TrashFor > 0 }

// usesTrash is true also where the versioning could not be read.
func (p purge) usesTrash() bool { return p.promisesUndo() && !p.Plan.Versioned }

// chooseUndo reads the versioning again, since the wait for the lease may have been long.
func (e *execution) chooseUndo(ctx context.Context) {
	if bucket, ok := e.Store.(store.Bucket); ok && e.Plan.Versioned && e.promisesUndo() {
		versioning, _ := bucket.Versioning(ctx)
		e.Plan.Versioned = versioning == store.VersioningOn
	}
	e.trashes, e.versioned = e.usesTrash(), e.Plan.Versioned
}

// beginUndo writes the purge's undo record, if it needs one.
func (e *execution) beginUndo(ctx context.Context, doomed []*finding.Finding) error {
	undo := undoRecord{versioned: format1, Journal: e.journal.Folder, Scope: e.Scope, Until: e.journal.Started.Add(recallOnVersions)}
	for _, f := range doomed {
		if e.lacksProof(f) {
			undo.Unproven = append(undo.Unproven, UnprovenDelete{f.Path, f.Class, f.ID, f.Group})
		}
	}
	if err := e.prolongResumed(ctx, doomed); err != nil {
		return err
	}
	if e.trashes {
		undo.Until = e.journal.Started.Add(e.TrashFor)
		e.Plan.TrashUntil = undo.Until
	} else if !e.versioned || len(undo.Unproven) == 0 {
		return nil
	}
	e.undo = &undo
	return writeRecord(ctx, e.Store, undoKey(undo.Journal), undo)
}

// prolongResumed keeps the part of a finding that a stopped purge has removed for as long as the rest.
func (e *execution) prolongResumed(ctx context.Context, doomed []*finding.Finding) error {
	var journals []string
	if e.Commit != nil {
		journals = slices.Clone(e.Plan.Journals) // A commit that is resumed adds those of its earlier tries.
	}
	for _, f := range doomed {
		journals = append(journals, f.Resumes.Journals...)
	}
	slices.Sort(journals)
	for _, journal := range slices.Compact(journals) {
		entry, err := readRecord[undoRecord](ctx, e.Store, undoKey(journal))
		if until := e.journal.Started.Add(e.TrashFor); err == nil && entry.Until.Before(until) {
			entry.Until = until
			err = writeRecord(ctx, e.Store, undoKey(journal), entry)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (p purge) lacksProof(f *finding.Finding) bool {
	recaller, ok := p.Surveyor.(PutBackChecker)
	return ok && !recaller.HasProof(f)
}

// endUndo notes how much the trash has taken. Only a note in later reports depends on that.
func (e *execution) endUndo(ctx context.Context, doomed []*finding.Finding) {
	if !e.trashes {
		return
	}
	for _, f := range doomed {
		e.undo.TrashBytes += f.DeletedBytes
	}
	_ = writeRecord(ctx, e.Store, undoKey(e.undo.Journal), *e.undo)
}

// copyToTrash halts each target of which an object cannot be copied.
func (e *execution) copyToTrash(ctx context.Context, copier store.Copier, targets []*target) {
	var copies []victim
	for _, t := range targets {
		for i := range t.Objects {
			copies = append(copies, victim{t, i})
		}
	}
	forEach(ctx, copiesAtOnce, copies, func(v victim) {
		if !e.isActive(v.target) || e.pace(ctx, 1) != nil {
			return
		}
		object := v.object()
		err := copier.Copy(ctx, store.Copy{From: object.Key, ETag: object.ETag, To: trashKey(e.journal.Folder, object.Key)})
		if err != nil && ctx.Err() == nil {
			e.copyFailed(v.target, err)
		}
	})
}

// moveToTrash is the delete of a local folder that keeps a trash.
func (e *execution) moveToTrash(ctx context.Context, objects []store.Object) []store.Deletion {
	results := make([]store.Deletion, len(objects))
	local, ok := e.Store.(store.Mover)
	for i, object := range objects {
		if !ok {
			results[i].Err = errNoTrash
		} else if err := local.Move(ctx, object, trashKey(e.journal.Folder, object.Key)); !errors.Is(err, fs.ErrNotExist) {
			results[i].Err = err
		}
	}
	return results
}

// discardCopies removes from the trash what was copied and then kept. Whatever is left goes when the trash is emptied.
func (e *execution) discardCopies(ctx context.Context, targets []*target) {
	var keys []string
	for _, t := range targets {
		touched := t.touched()
		for _, object := range t.Objects {
			if t.Trashed && !touched {
				keys = append(keys, trashKey(e.journal.Folder, object.Key))
			}
		}
	}
	_ = e.deleteOwn(ctx, keys)
}

func (p purge) deleteOwn(ctx context.Context, keys []string) error {
	batches := slices.Collect(slices.Chunk(keys, p.limiter.Burst()))
	return eachOrStop(ctx, batchesAtOnce, batches, func(batch []string) error {
		err := p.pace(ctx, len(batch))
		if err != nil {
			return err
		}
		for _, result := range p.Store.Delete(ctx, batch) {
			err = cmp.Or(err, result.Err)
		}
		return err
	})
}
