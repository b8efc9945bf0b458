// Package purge is the only code that deletes users' data. It takes the lock, has each finding confirmed afresh, copies it
// to the trash, writes the journal, looks again, deletes, and records in the plan what really happened. It also undoes all that.
package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"scrubber/finding"
	"scrubber/internal/ctxutil"
	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

const (
	// grace is how long requests that are under way may take to finish after a stop.
	// A HySDS worker waits five seconds after SIGTERM, and the report is still to be written.
	grace = 3 * time.Second
	// s3WriteRate is what S3 sustains under one prefix. Each copy counts, and each key of a batch delete.
	s3WriteRate = 3500
)

// purge is a task, or one part of it, with the settings.
type purge struct {
	Task
	Options
	limiter *rate.Limiter
	// newRows join the plan at the end, since the purge points into its findings until then.
	newRows map[string]finding.Finding
}

// Execute deletes each plan's would_delete findings, unless that plan has a refusal or a failure. It also puts back what is wanted
// after all, and empties the trash. Every outcome, errors included, is written into the plans. Ending ctx stops it between batches.
func Execute(ctx context.Context, options Options, tasks ...Task) {
	trashes := map[string]*trash{}
	for _, task := range tasks {
		if task.Plan.Executed = options.AutoPurge; task.Store == nil {
			continue
		}
		url := task.Store.URL()
		trashes[url] = cmp.Or(trashes[url], &trash{})
		purge{Task: task, Options: options, newRows: map[string]finding.Finding{}}.execute(ctx, trashes[url])
	}
}

func (p purge) execute(ctx context.Context, trash *trash) {
	p.limiter = rate.NewLimiter(rate.Limit(p.perSecond()), min(p.perSecond(), store.MaxDelete))
	if _, onS3 := p.Store.(store.Bucket); !onS3 && p.Rate == 0 {
		p.limiter.SetLimit(rate.Inf)
	}
	emptiable := p.lookAtTrash(ctx, trash)
	p.keepUncommitted()
	if p.AutoPurge {
		for _, part := range p.parts(p.LeaseWait) {
			p.executePart(ctx, part)
		}
		if p.AfterPurge != nil {
			p.AfterPurge(ctx)
		}
	}
	p.addNewRows()
	if plan := p.Plan; p.AutoPurge && plan.Failure == "" && !plan.Interrupted && !plan.Refused() && len(plan.With(finding.Failed))+len(p.newRows) == 0 {
		p.emptyTrash(ctx, trash, emptiable)
	}
}

func (p purge) perSecond() int { return min(cmp.Or(p.Rate, s3WriteRate), s3WriteRate) }

// pace waits until so many writes may be sent. Unlike WaitN, a reservation does not give up ahead of the context's deadline.
func (p purge) pace(ctx context.Context, writes int) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return ctxutil.Sleep(ctx, p.limiter.ReserveN(time.Now(), writes).Delay())
}

// addNewRows replaces what the survey said of the same paths.
func (p purge) addNewRows() {
	if len(p.newRows) == 0 {
		return
	}
	rows := slices.DeleteFunc(p.Plan.Findings, func(f finding.Finding) bool { return p.newRows[f.Path].Path != "" && f.UploadID == "" })
	p.Plan.Findings = slices.AppendSeq(rows, maps.Values(p.newRows))
	slices.SortStableFunc(p.Plan.Findings, func(a, b finding.Finding) int { return strings.Compare(a.Path, b.Path) })
}

func (p purge) keepUncommitted() {
	if p.Commit != nil && slices.ContainsFunc(p.Plan.Findings, func(f finding.Finding) bool {
		return f.Class == p.Commit.Class && f.Action != finding.WouldDelete
	}) {
		keepAll(p.Plan.With(finding.WouldDelete), finding.Kept, fmt.Sprintf("it goes only with the %s row, which stays", p.Commit.Class))
	}
}

func (p purge) executePart(ctx context.Context, part Part) {
	p.Scope, p.Lock = part.Scope, part.Lock
	doomed := slices.DeleteFunc(p.Plan.With(finding.WouldDelete), func(f *finding.Finding) bool { return part.Contains != nil && !part.Contains(f) })
	switch {
	case p.Plan.Failure != "":
		keepAll(doomed, finding.Blocked, "not attempted, as the run failed earlier: fix the cause and run again")
	case len(doomed) > 0 && len(p.Plan.Refusals) > 0:
		keepAll(doomed, finding.Blocked, "the purge was refused: "+p.Plan.Refusals[0])
	default:
		if unfinished := p.closable(ctx); len(doomed)+len(unfinished) > 0 {
			p.underLock(ctx, doomed, unfinished)
		}
	}
}

func (p purge) underLock(ctx context.Context, doomed []*finding.Finding, unfinished []openJournal) {
	held, release, err := p.Lock.Acquire(ctx)
	if errors.Is(err, ErrLocked) {
		p.lockedOut(doomed, err)
		return
	}
	if err == nil {
		defer release()
		err = (&execution{purge: p}).run(held, doomed)
	}

	switch {
	case err == nil:
		p.close(held, unfinished)
	case ctx.Err() != nil:
		p.Plan.Interrupted = true
		keepAll(doomed, finding.Kept, "not attempted, as the run was stopped: run again")
	default:
		p.Plan.Failure = "the purge stopped: " + err.Error()
		keepAll(doomed, finding.Blocked, "not attempted, as the purge stopped earlier: fix the cause and run again")
	}
}

func (p purge) lockedOut(doomed []*finding.Finding, err error) {
	if p.Parts != nil {
		keepAll(doomed, finding.Locked, err.Error())
	} else if len(doomed) > 0 {
		p.Plan.Refusals = append(p.Plan.Refusals, err.Error())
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

// eachOrStop starts no further item after an error or the end of ctx, but lets those under way finish.
func eachOrStop[T any](ctx context.Context, atOnce int, items []T, do func(T) error) error {
	err := parallel.Each(ctx, atOnce, len(items), func(_ context.Context, i int) error { return do(items[i]) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// forEach calls do for every item, also after ctx has ended, so that each gets an outcome.
func forEach[T any](ctx context.Context, atOnce int, items []T, do func(T)) {
	_ = eachOrStop(context.WithoutCancel(ctx), atOnce, items, func(item T) error {
		do(item)
		return nil
	})
}
