package purge

import (
	"context"
	"time"

	"scrubber/finding"
	"scrubber/internal/store"
)

// Task is how every stage hands over its work: a plan, and what the purge needs to carry it out.
type Task struct {
	Plan *finding.Plan
	// Store and Surveyor are nil if the survey gave nothing to carry out.
	Store    store.Store
	Surveyor Surveyor
	// Scope is what the purge may touch. It checks each key against it.
	Scope Scope
	// Lock defaults to a Lease on Scope.
	Lock Lock
	// Parts, if set, splits the purge over several locks. It is called once the rows are final.
	// A part that is locked leaves its rows for a later run, and refuses nothing.
	Parts func() []Part
	// Window, if set, is the longest time from a look at a finding to a delete. Tasks whose writers honour the lock need none.
	Window time.Duration
	// Undoable says that the data cannot be made again, so it goes to the trash unless the bucket keeps versions.
	Undoable bool
	Commit   *Commit
	// After, if set, runs when the plan holds the outcome of a purge.
	AfterPurge func(ctx context.Context)
}

// Part is the share of a task that one lock covers.
type Part struct {
	Scope Scope
	Lock  Lock
	// Contains picks the part's findings. If it is nil the part has them all.
	Contains func(*finding.Finding) bool
}

// Commit destroys data by other means than deleting keys, as dropping a table does. It runs under the lock, after its
// journal entry and before any delete. The plan's other rows depend on it: unless it is done, they stay.
type Commit struct {
	// Class marks the rows that stand for a commit.
	Class finding.Class
	// Do is called for each of them. An error ends the purge.
	Do func(ctx context.Context, row *finding.Finding) error
}

// Options are the operator's settings, which hold for every task.
type Options struct {
	// AutoPurge allows data to go. Without it nothing is changed.
	AutoPurge bool
	// Rate limits the copies and deletes per second. S3's own limit applies in any case.
	Rate int
	// LeaseWait is how long to wait for another purge of the same scope.
	LeaseWait time.Duration
	// TrashFor is how long the trash keeps what an undoable task removes. Zero deletes outright.
	TrashFor time.Duration
	// RestoreCommand, if set, words the command that undoes a journal's purge: of these paths, or with none given, of all.
	RestoreCommand func(journalURL string, paths []string) string
	// Progress, if set, hears of deleted objects.
	Progress func(objects int64)
}

func (t Task) parts(wait time.Duration) []Part {
	switch {
	case t.Parts != nil:
		return t.Parts()
	case t.Lock != nil:
		return []Part{{Scope: t.Scope, Lock: t.Lock}}
	}
	return []Part{{Scope: t.Scope, Lock: Lease{Store: t.Store, Scope: t.Scope, Wait: wait}}}
}
