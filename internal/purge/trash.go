package purge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"scrubber/internal/finding"
	"scrubber/internal/store"
	"scrubber/s3scan"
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

// undoRecord is written before a purge's first copy or delete.
type undoRecord struct {
	versioned
	Journal string    `json:"journal"`
	Scope   Scope     `json:"scope"`
	Until   time.Time `json:"until"`
	// TrashBytes is what the purge removed into the trash. It is set at the purge's end.
	TrashBytes int64     `json:"trash_bytes,omitempty"`
	Unproven   []Removed `json:"unproven,omitempty"`
}

func (u undoRecord) key() string { return undoFolder + path.Base(u.Journal) + ".json" }

func trashFolder(journal string) string { return TrashFolder + path.Base(journal) + "/" }

func trashKey(journal, key string) string {
	if len(key) > longestTrashedKey {
		key = fmt.Sprintf("%slong/%x", store.Housekeeping, sha256.Sum256([]byte(key)))
	}
	return trashFolder(journal) + key
}

// usesTrash is true also where the versioning could not be read.
func (p purge) usesTrash() bool { return p.Undoable && p.TrashFor > 0 && !p.Plan.Versioned }

// beginUndo writes the purge's undo record, if it needs one.
func (e *execution) beginUndo(ctx context.Context, doomed []*finding.Finding) error {
	undo := undoRecord{versioned: format1, Journal: e.journal.Folder, Scope: e.Scope, Until: e.journal.Started.Add(recallOnVersions)}
	for _, f := range doomed {
		if e.lacksProof(f) {
			undo.Unproven = append(undo.Unproven, Removed{f.Path, f.Class, f.ID, f.Group})
		}
	}
	if e.trashes {
		undo.Until = e.journal.Started.Add(e.TrashFor)
		e.Plan.TrashUntil = undo.Until
	} else if !e.versioned || len(undo.Unproven) == 0 {
		return nil
	}
	e.undo = &undo
	return writeRecord(ctx, e.Store, undo.key(), undo)
}

func (p purge) lacksProof(f *finding.Finding) bool {
	recaller, ok := p.Surveyor.(Recaller)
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
	_ = writeRecord(ctx, e.Store, e.undo.key(), *e.undo)
}

// copyToTrash halts each target of which an object cannot be copied.
func (e *execution) copyToTrash(ctx context.Context, targets []*target) {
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
		err := e.Store.Copy(ctx, store.Copy{From: object.Key, ETag: object.ETag, To: trashKey(e.journal.Folder, object.Key)})
		if err != nil && ctx.Err() == nil {
			e.copyFailed(v.target, err)
		}
	})
}

// discardCopies removes from the trash what was copied and then kept. Whatever is left goes when the trash is emptied.
func (e *execution) discardCopies(ctx context.Context, targets []*target) {
	var keys []string
	for _, t := range targets {
		for _, object := range t.Objects {
			if t.Trashed && t.wavesBegun == 0 {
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

// emptyTrash removes the entries whose period has ended.
func (p purge) emptyTrash(ctx context.Context, entries []undoRecord) {
	var freed int64
	for _, entry := range entries {
		if p.Store.Now().Before(entry.Until) {
			continue
		}
		bytes, err := p.emptyEntry(ctx, entry)
		if freed += bytes; err != nil && !errors.Is(err, ErrLocked) && ctx.Err() == nil {
			warn(p.Plan, fmt.Sprintf("could not empty %s/%s, which the next purge tries again: %v", p.Store.URL(), trashFolder(entry.Journal), err))
		}
	}
	if freed > 0 {
		p.Plan.Notes = append(p.Plan.Notes, fmt.Sprintf("emptying the trash of earlier purges freed %s", humanize.IBytes(uint64(freed))))
	}
}

func (p purge) emptyEntry(ctx context.Context, entry undoRecord) (freed int64, err error) {
	// The lease keeps it from a restore, and from its own purge if that is still running.
	held, release, err := Lease{Store: p.Store, Scope: entry.Scope}.Acquire(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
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
	return freed, p.Store.Delete(held, []string{entry.key()})[0].Err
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
	case *store.Local:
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
			humanize.IBytes(uint64(bytes)), p.Store.URL(), TrashFolder, last.Format(time.DateOnly)))
	}
}
