package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"scrubber/internal/finding"
	"scrubber/internal/store"
)

const (
	// s3DeleteRate is what S3 sustains under one prefix. Each key of a batch counts.
	s3DeleteRate = 3500
	// groupSeconds sizes a group: its deletes fit well inside the confirm window.
	groupSeconds = 3
	// groupsAtOnce lets one group be confirmed while another is being deleted.
	groupsAtOnce = 2
	// helpersAtOnce bounds the receipts being written, or uploads being aborted.
	helpersAtOnce = 32
)

// execution is one purge under its lock.
type execution struct {
	purge
	journal *journal
	limiter *rate.Limiter
	// batchSize and groupObjects follow from the rate.
	batchSize    int
	groupObjects int64

	mu   sync.Mutex // guards the plan and its findings, and late
	plan *finding.Plan
	late []*finding.Finding
}

func newExecution(p purge, plan *finding.Plan) *execution {
	perSecond := min(cmp.Or(p.Rate, s3DeleteRate), s3DeleteRate)
	limit := rate.Limit(perSecond)
	if _, onS3 := p.Store.(*store.S3); !onS3 && p.Rate == 0 {
		limit = rate.Inf
	}
	batchSize := min(perSecond, store.MaxDelete)
	return &execution{
		purge: p, plan: plan,
		limiter: rate.NewLimiter(limit, batchSize), batchSize: batchSize, groupObjects: int64(perSecond * groupSeconds),
	}
}

func (e *execution) run(ctx context.Context, doomed []*finding.Finding) (err error) {
	if len(doomed) == 0 {
		return nil
	}
	if e.journal, err = beginJournal(ctx, e.Store, e.Scope); err != nil {
		return err
	}
	e.plan.Journals = append(e.plan.Journals, e.journal.Folder)

	for _, row := range doomed {
		if e.Commit == nil || row.Class != e.Commit.Class {
			continue
		}
		if _, err := e.journal.announce(ctx, 0, []journalItem{{Path: row.Path}}); err != nil {
			return err
		}
		if err := e.Commit.Do(ctx, row); err != nil {
			return err
		}
		row.Action = finding.Deleted
	}
	doomed = slices.DeleteFunc(doomed, func(f *finding.Finding) bool { return f.Action != finding.WouldDelete })
	// What could not be reached within the window is confirmed again, in ever smaller groups.
	for size := store.MaxDelete; len(doomed) > 0 && size > 0; size /= 10 {
		if err := e.inGroups(ctx, doomed, size); err != nil {
			return err
		}
		doomed, e.late = e.late, nil
	}
	keepAll(doomed, finding.Failed, fmt.Sprintf("it could not be confirmed and deleted within %s: run again when the servers are less busy", e.Window))
	forget(ctx, e.Store, []openJournal{e.journal.openJournal})
	return nil
}

// inGroups starts no further group after an error, but lets one that is confirmed finish.
func (e *execution) inGroups(ctx context.Context, doomed []*finding.Finding, most int) error {
	var groups errgroup.Group
	var failed atomic.Bool
	groups.SetLimit(groupsAtOnce)
	for len(doomed) > 0 {
		size, objects := 1, doomed[0].Objects
		for ; size < min(most, len(doomed)) && objects+doomed[size].Objects <= e.groupObjects; size++ {
			objects += doomed[size].Objects
		}
		group := doomed[:size]
		doomed = doomed[size:]
		groups.Go(func() error {
			if failed.Load() {
				return nil
			}
			err := e.purgeGroup(ctx, group)
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	err := groups.Wait()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// target is a confirmed finding on its way out.
type target struct {
	Order
	finding *finding.Finding
	// confirmedUntil is when the last look at it runs out. Zero means never.
	confirmedUntil time.Time
	remaining      int
	started, late  bool
	// alarm says that a writer turned up in mid-delete.
	alarm bool
	err   error
}

func (t *target) active() bool { return t.err == nil && !t.late }

func (e *execution) purgeGroup(ctx context.Context, group []*finding.Finding) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	targets, err := e.confirm(ctx, group)
	if err != nil {
		return err
	}
	prepare(ctx, targets)

	finishing, cancel := outlasting(ctx)
	defer cancel()
	waves := 0
	for _, t := range targets {
		waves = max(waves, len(t.Waves), 1)
	}
	for wave := 0; wave < waves && err == nil; wave++ {
		err = e.runWave(ctx, finishing, targets, wave)
	}
	touched := e.settle(targets)
	return errors.Join(err, e.lookAgain(finishing, touched))
}

func (e *execution) confirm(ctx context.Context, group []*finding.Finding) ([]*target, error) {
	var confirmedUntil time.Time
	if e.Window > 0 {
		confirmedUntil = time.Now().Add(e.Window)
	}
	orders, err := e.Surveyor.Confirm(ctx, group)
	if err != nil {
		return nil, fmt.Errorf("confirm the findings: %w", err)
	}
	if len(orders) != len(group) {
		return nil, fmt.Errorf("confirm the findings: %d answers for %d findings", len(orders), len(group))
	}
	var targets []*target
	for i, order := range orders {
		if order.Keep != "" {
			group[i].Keep(finding.Kept, order.Keep)
			continue
		}
		t := &target{Order: order, finding: group[i], confirmedUntil: confirmedUntil}
		for _, wave := range order.Waves {
			t.remaining += len(wave)
		}
		if order.Upload != nil {
			t.remaining++
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func prepare(ctx context.Context, targets []*target) {
	var writers errgroup.Group
	writers.SetLimit(helpersAtOnce)
	for _, t := range targets {
		if t.Before != nil {
			writers.Go(func() error {
				t.err = t.Before(ctx)
				return nil
			})
		}
	}
	_ = writers.Wait()
}

// settle gives each target its outcome, and returns the findings that may have lost objects.
// One that the purge never got to is left as it is.
func (e *execution) settle(targets []*target) (touched []*finding.Finding) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range targets {
		switch {
		case t.late:
			e.late = append(e.late, t.finding)
		case t.err != nil:
			t.finding.Keep(finding.Failed, t.err.Error())
		case t.remaining == 0:
			t.finding.Action = finding.Deleted
		case t.started:
			t.finding.Keep(finding.Failed, fmt.Sprintf("the purge stopped with %d of its objects left: the next run finishes the job", t.remaining))
		}
		if t.started && t.Upload == nil {
			touched = append(touched, t.finding)
		}
	}
	return touched
}

func (e *execution) lookAgain(ctx context.Context, touched []*finding.Finding) error {
	watcher, ok := e.Surveyor.(Watcher)
	if !ok || len(touched) == 0 {
		return nil
	}
	alarms, err := watcher.LookAgain(ctx, touched)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		warn(e.plan, fmt.Sprintf("could not check that nobody published to %s (and %d more after it) during the delete: run again and look for missing datasets",
			touched[0].Path, len(touched)-1))
		return fmt.Errorf("look again after deleting: %w", err)
	}
	for i, alarm := range alarms {
		if alarm != "" {
			touched[i].Keep(finding.Failed, alarm)
			warn(e.plan, touched[i].Path+": "+alarm)
		}
	}
	return nil
}
