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

// purge is one part of a task, with the settings.
type purge struct {
	Task
	Options
}

// Inspect changes nothing in storage. It notes in the plan what the store knows and the survey does not,
// and so comes before the operator's protections.
func Inspect(ctx context.Context, task Task, options Options) {
	if bucket, ok := task.Store.(*store.S3); ok && len(task.Plan.With(finding.WouldDelete)) > 0 {
		versioning, _ := bucket.Versioning(ctx)
		task.Plan.Versioned = versioning == store.VersioningOn
	}
}

// Execute deletes the plan's would_delete findings, unless the plan has a refusal or a failure.
// Every outcome, errors included, is written into the plan. Ending ctx stops it between batches.
func Execute(ctx context.Context, task Task, options Options) {
	plan := task.Plan
	plan.Executed = options.AutoPurge
	if task.Store == nil {
		return
	}
	if task.Commit != nil && slices.ContainsFunc(plan.Findings, func(f finding.Finding) bool {
		return f.Class == task.Commit.Class && f.Action != finding.WouldDelete
	}) {
		keepAll(plan.With(finding.WouldDelete), finding.Kept, fmt.Sprintf("it goes only with the %s row, which stays", task.Commit.Class))
	}
	for _, part := range task.parts(options.LeaseWait) {
		p := purge{task, options}
		p.Scope, p.Lock = part.Scope, part.Lock
		p.execute(ctx, slices.DeleteFunc(plan.With(finding.WouldDelete), func(f *finding.Finding) bool { return part.Has != nil && !part.Has(f) }))
	}
	if options.AutoPurge && task.After != nil {
		task.After(ctx)
	}
}

func (p purge) execute(ctx context.Context, doomed []*finding.Finding) {
	plan := p.Plan
	unfinished := p.inspect(ctx, plan)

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
func (p purge) inspect(ctx context.Context, plan *finding.Plan) []openJournal {
	if ctx.Err() != nil || plan.Failure != "" {
		return nil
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

func (p purge) underLock(ctx context.Context, plan *finding.Plan, doomed []*finding.Finding, unfinished []openJournal) {
	held, release, err := p.Lock.Acquire(ctx)
	if errors.Is(err, ErrLocked) {
		p.lockedOut(plan, doomed, err)
		return
	}
	if err == nil {
		defer release()
		err = newExecution(p, plan).run(held, slices.Clone(doomed))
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

func (p purge) lockedOut(plan *finding.Plan, doomed []*finding.Finding, err error) {
	if p.Parts != nil {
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
