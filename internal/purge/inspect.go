package purge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"scrubber/finding"
	"scrubber/internal/store"
)

// Inspect notes in each plan what the storage knows and the survey does not: what was restored, what a stopped purge has begun,
// and what cannot be removed safely. It changes nothing in storage, and comes before the operator's protections.
func Inspect(ctx context.Context, options Options, tasks ...Task) {
	byStore := map[string][]purge{}
	for _, task := range tasks {
		if task.Store != nil && ctx.Err() == nil && task.Plan.Failure == "" {
			byStore[task.Store.URL()] = append(byStore[task.Store.URL()], purge{Task: task, Options: options})
		}
	}
	for _, purges := range byStore {
		facts := gather(ctx, purges[0].Store, slices.ContainsFunc(purges, func(p purge) bool { return len(p.removable()) > 0 }))
		for _, p := range purges {
			p.inspect(ctx, facts)
		}
	}
}

func (p purge) inspect(ctx context.Context, facts facts) {
	if ctx.Err() != nil {
		p.Plan.Interrupted = true
		return
	}
	if len(p.removable()) == 0 {
		p.noteUnfinished(ctx, facts)
		return
	}
	p.noteVersioning(facts)
	if facts.restoredErr != nil {
		p.Plan.Failure = facts.restoredErr.Error()
		return
	}
	p.keepRestored(facts.restored)
	p.noteUnfinished(ctx, facts)
	defer p.blockCommit(p.Plan.With(finding.WouldDelete))
	p.blockArchived()
	if facts.lockErr != nil {
		p.Plan.Warn(fmt.Sprintf("legal holds and retention were not checked: allow s3:GetBucketObjectLockConfiguration, if the store has Object Lock (%v)", facts.lockErr))
	}
	if bucket, ok := p.Store.(store.Bucket); ok && facts.hasObjectLock {
		if err := p.blockHeld(ctx, bucket); ctx.Err() != nil {
			p.Plan.Interrupted = true
		} else if err != nil {
			p.Plan.Failure = fmt.Sprintf("look for legal holds and retention: %v", err)
		}
	}
}

// facts are what Inspect asks of the storage, all at once.
type facts struct {
	unfinished    []openJournal
	restored      restoreLog
	versioning    store.Versioning
	hasObjectLock bool

	unfinishedErr, restoredErr, lockErr error
}

func gather(ctx context.Context, s store.Store, mayRemove bool) (f facts) {
	var requests sync.WaitGroup
	requests.Go(func() { f.unfinished, f.unfinishedErr = unfinishedJournals(ctx, s) })
	if mayRemove {
		requests.Go(func() { f.restored, f.restoredErr = readRestoreLog(ctx, s) })
		if bucket, ok := s.(store.Bucket); ok {
			requests.Go(func() { f.versioning, _ = bucket.Versioning(ctx) }) // If it is unknown, the trash is used.
			requests.Go(func() { f.hasObjectLock, f.lockErr = bucket.HasObjectLock(ctx) })
		}
	}
	requests.Wait()
	return f
}

// removable returns the rows that this run, or an apply of its report, may remove.
func (p purge) removable() (rows []*finding.Finding) {
	for i := range p.Plan.Findings {
		if f := &p.Plan.Findings[i]; f.Removable() {
			rows = append(rows, f)
		}
	}
	return rows
}

func (p purge) noteVersioning(f facts) {
	p.Plan.Versioned = f.versioning == store.VersioningOn
	if f.versioning == store.VersioningSuspended {
		p.Plan.Warn("versioning is suspended: what was written while it was on is counted as freed, but stays as a noncurrent version")
	}
	if p.usesTrash() {
		p.Plan.TrashUntil = p.Store.Now().UTC().Add(p.TrashFor)
	}
}

// keepRestored leaves to a person what a person has brought back.
func (p purge) keepRestored(log restoreLog) {
	if p.Commit != nil {
		return // A commit is asked for by name, and takes its files along.
	}
	for _, f := range p.Plan.With(finding.WouldDelete) {
		for _, past := range log[f.Path] {
			// What can be made again is made at the same path, and is then no longer what was restored.
			if f.UploadID == "" && (p.Undoable || f.Modified.Before(past.written.Add(time.Minute))) {
				f.Keep(finding.Review, "it was restored on "+past.written.Format(time.DateOnly)+", so only scrubber apply removes it again")
			}
		}
	}
}

// noteUnfinished warns of stopped purges, and marks the rows that they have left half deleted.
func (p purge) noteUnfinished(ctx context.Context, f facts) {
	if f.unfinishedErr != nil {
		p.Plan.Warn("could not " + f.unfinishedErr.Error())
	}
	rows := map[string]*finding.Finding{}
	for _, note := range f.unfinished {
		if !note.Scope.Overlaps(p.Scope) {
			continue
		}
		left := p.leftoversOf(ctx, note)
		if len(left.toPutBack) > 0 {
			p.Plan.Warn(fmt.Sprintf("%s was published while a purge deleted it, and still lacks files. If it has been published again since, remove %s/%s; "+
				"otherwise: %s", someOf(left.toPutBack), p.Store.URL(), noteKey(note.Folder), p.restoreCommand(note.Folder, left.toPutBack)))
		}
		if len(left.toPutBack) == 0 || len(left.halfDeleted) > 0 {
			p.Plan.Warn(fmt.Sprintf("the purge that %s began at %s has not finished: it was stopped, failed or is still running. "+
				"The next purge completes its work; to undo it instead: %s", note.Host, note.Started.Format(time.RFC3339), p.restoreCommand(note.Folder, nil)))
		}
		if len(rows) == 0 && len(left.halfDeleted) > 0 {
			for _, row := range p.removable() {
				rows[row.Path] = row
			}
		}
		for _, a := range left.halfDeleted {
			if restoring, _ := f.restored.progress(a); rows[a.Path] != nil && !restoring {
				resume(rows[a.Path], a)
			}
		}
	}
}

func (p purge) leftoversOf(ctx context.Context, note openJournal) leftovers {
	if !p.Undoable {
		return leftovers{}
	}
	left, err := findLeftovers(ctx, p.Store, note.Folder)
	if err != nil {
		p.Plan.Warn(fmt.Sprintf("could not find what an unfinished purge has left: %v", err))
	}
	return left
}

// resume lets a half-deleted finding go on the decision that was made when it was whole. Its proof may have gone with the first half.
func resume(row *finding.Finding, a *attempt) {
	if row.Resumes.Journals = append(row.Resumes.Journals, a.journal); len(row.Resumes.Journals) > 1 {
		return // A later purge has met the same remains.
	}
	row.Resumes.Fingerprint = a.Fingerprint
	row.Reason += "; a purge that was stopped has removed a part of it"
	if row.Action == finding.Review || !a.Unproven {
		row.Keep(finding.WouldDelete, "")
		row.Needs = nil
	}
}

// blockCommit keeps a table whole if one of the rows that were to go with it has been blocked. They then go together, or not at all.
func (p purge) blockCommit(doomed []*finding.Finding) {
	if p.Commit == nil || !p.Undoable {
		return
	}
	var cause *finding.Finding
	for _, row := range doomed {
		if row.Action == finding.Blocked && (cause == nil || len(row.Needs) == 0) {
			cause = row
		}
	}
	if cause == nil {
		return
	}
	for _, row := range doomed {
		if row.Action == finding.WouldDelete {
			row.Keep(finding.Blocked, cause.Path+" cannot go with it: "+cause.BlockedBy)
		}
		row.Needs = slices.Clip(cause.Needs)
	}
}

// SkipTrashFlag is the flag that removes what cannot be copied.
const SkipTrashFlag = "--trash-for=0s"

func (p purge) blockArchived() {
	if !p.promisesUndo() {
		return
	}
	for _, f := range p.removable() {
		if f.ArchiveClass != "" {
			blockArchived(f, f.ArchiveClass)
		}
	}
}

func blockArchived(f *finding.Finding, class string) {
	why := fmt.Sprintf("it is in %s, from which nothing can be copied to the trash. --trash-for 0s deletes it outright, "+
		"with an early-deletion fee for what is left of 90 days in GLACIER or 180 days in DEEP_ARCHIVE", class)
	if f.Action == finding.Blocked {
		why = f.BlockedBy + ". Also, " + why
	}
	f.Keep(finding.Blocked, why)
	f.Needs = append(slices.Clip(f.Needs), SkipTrashFlag)
}

// blockHeld blocks the rows that have an object under a legal hold or retention. S3 would hide those behind a delete marker all the same.
func (p purge) blockHeld(ctx context.Context, bucket store.Bucket) error {
	rows := slices.DeleteFunc(p.removable(), func(f *finding.Finding) bool { return p.Commit != nil && f.Class == p.Commit.Class })
	checked := false
	for group := range slices.Chunk(rows, store.MaxDelete) {
		orders, err := p.confirm(ctx, group)
		if err != nil {
			return err
		}
		var objects []*heldObject
		for i, order := range orders {
			if order.KeepReason != "" && group[i].Action != finding.Blocked {
				group[i].Keep(finding.Kept, order.KeepReason)
			}
			for _, object := range order.objects() {
				objects = append(objects, &heldObject{row: group[i], key: object.Key})
			}
		}
		if !checked && len(objects) > 0 {
			if err := bucket.CheckHoldsVisible(ctx, objects[0].key); err != nil {
				return fmt.Errorf("%w: the bucket has Object Lock, so allow s3:GetObjectLegalHold and s3:GetObjectRetention", err)
			}
			checked = true
		}
		err = eachOrStop(ctx, copiesAtOnce, objects, func(o *heldObject) (err error) {
			o.hold, err = bucket.Hold(ctx, o.key)
			return err
		})
		if err != nil {
			return err
		}
		for _, o := range objects {
			if o.hold != "" {
				o.row.Keep(finding.Blocked, "a file of it is under "+o.hold+": it stays until that has ended")
				o.row.Needs = nil
			}
		}
	}
	return nil
}

type heldObject struct {
	row       *finding.Finding
	key, hold string
}
