// Package purge is the only code that deletes users' data. It takes the lock, has each finding
// confirmed afresh, writes the journal, deletes, and records in the plan what really happened.
package purge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"scrubber/internal/finding"
	"scrubber/internal/store"
)

// grace is how long requests that are under way may take to finish after a stop.
// A HySDS worker waits five seconds after SIGTERM, and the report is still to be written.
const grace = 3 * time.Second

// longestReminder is how long purges of a part of its scope go on warning of an unfinished purge.
const longestReminder = 7 * 24 * time.Hour

// Purge carries out plans on one store.
type Purge struct {
	Store    store.Store
	Surveyor Surveyor
	// AutoPurge allows deleting. Without it Execute is a dry run and changes nothing.
	AutoPurge bool
	// Scope is what this purge may touch.
	Scope Scope
	// Lock defaults to a Lease on Scope.
	Lock Lock
	// RetryLater makes a lock held by others a matter for the rows alone, instead of a refusal of the plan.
	RetryLater bool
	// Only, if set, picks the findings to handle. The rest are left for another call.
	Only func(*finding.Finding) bool
	// Window, if set, is the longest time between confirming a finding and its first delete.
	Window time.Duration
	// Rate limits the deletes per second. S3's own limit applies in any case.
	Rate int
	// Progress, if set, hears of deleted objects.
	Progress func(objects int64)
}

// Execute deletes the plan's would_delete findings, unless the plan has a refusal or a failure.
// Every outcome, errors included, is written into the plan. Ending ctx stops it between batches.
func (p Purge) Execute(ctx context.Context, plan *finding.Plan) {
	doomed := plan.With(finding.WouldDelete)
	if p.Only != nil {
		doomed = slices.DeleteFunc(doomed, func(f *finding.Finding) bool { return !p.Only(f) })
	}
	plan.Executed = plan.Executed || p.AutoPurge
	unfinished := p.inspect(ctx, plan, len(doomed) > 0)

	switch {
	case !p.AutoPurge:
	case plan.Failure != "":
		keepAll(doomed, finding.Blocked, "the run failed before its turn: mend the cause and run again")
	case len(doomed) > 0 && len(plan.Refusals) > 0:
		keepAll(doomed, finding.Blocked, "the purge was refused: "+plan.Refusals[0])
	case len(doomed) > 0 || len(unfinished) > 0:
		p.underLock(ctx, plan, doomed, unfinished)
	}
}

// inspect notes what a reader of the plan must know about the store, and returns the unfinished journals whose work this purge completes.
func (p Purge) inspect(ctx context.Context, plan *finding.Plan, deletes bool) []openJournal {
	if ctx.Err() != nil || plan.Failure != "" {
		return nil
	}
	if bucket, ok := p.Store.(*store.S3); ok && deletes {
		// Only the wording depends on this: the replies to the deletes say what was hidden.
		versioning, _ := bucket.Versioning(ctx)
		if plan.Versioned = versioning == store.VersioningOn; versioning == store.VersioningSuspended {
			warn(plan, "versioning is suspended: what was written while it was on is counted as freed, but stays as a noncurrent version. restore cannot undo a purge")
		}
	}
	unfinished, err := unfinishedJournals(ctx, p.Store, p.Scope)
	if err != nil {
		warn(plan, fmt.Sprintf("could not look for unfinished purges: %v", err))
	}
	for _, journal := range unfinished {
		warn(plan, fmt.Sprintf("the purge that %s began at %s has not finished: it was killed, or is still running. "+
			"Its journal is %s/%s; the next purge completes its work",
			journal.Host, journal.Started.Format(time.RFC3339), p.Store.URL(), journal.Folder))
	}
	// Shards have other bounds each day, so some journals are never covered by any one purge.
	return slices.DeleteFunc(unfinished, func(journal openJournal) bool {
		return !p.Scope.Covers(journal.Scope) && p.Store.Now().Sub(journal.Started) < longestReminder
	})
}

func (p Purge) underLock(ctx context.Context, plan *finding.Plan, doomed []*finding.Finding, unfinished []openJournal) {
	lock := p.Lock
	if lock == nil {
		lock = Lease{Store: p.Store, Scope: p.Scope}
	}
	held, release, err := lock.Acquire(ctx)
	if errors.Is(err, ErrLocked) {
		p.lockedOut(plan, doomed, err)
		return
	}
	if err == nil {
		defer release()
		err = newExecution(p, plan).run(held, doomed)
	}

	switch {
	case err == nil:
		forget(held, p.Store, unfinished)
	case ctx.Err() != nil:
		plan.Interrupted = true
		keepAll(doomed, finding.Kept, "the run was stopped before its turn: run again")
	default:
		plan.Failure = "the purge stopped: " + err.Error()
		keepAll(doomed, finding.Blocked, "the purge stopped before its turn: mend the cause and run again")
	}
}

func (p Purge) lockedOut(plan *finding.Plan, doomed []*finding.Finding, err error) {
	if p.RetryLater {
		keepAll(doomed, finding.Locked, err.Error())
	} else if len(doomed) > 0 {
		plan.Refusals = append(plan.Refusals, err.Error())
		keepAll(doomed, finding.Blocked, "the purge was refused: "+err.Error())
	}
}

// keepAll keeps those findings that have no outcome yet.
func keepAll(findings []*finding.Finding, action finding.Action, why string) {
	for _, f := range findings {
		if f.Action == finding.WouldDelete {
			f.Keep(action, why)
		}
	}
}

func warn(plan *finding.Plan, warning string) {
	if !slices.Contains(plan.Warnings, warning) {
		plan.Warnings = append(plan.Warnings, warning)
	}
}

// outlasting returns a context that ends a moment after ctx does.
func outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}
