// Package aggregate rolls the Parquet files of a recipe up into coarser ones, and the rows of a file up into groups.
package aggregate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"scrubber/internal/finding"
	"scrubber/internal/openplaces/aggregate/merge"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// The names of the two kinds of roll-up in a plan.
const (
	PartitionsStage = "aggregate partitions"
	FilesStage      = "aggregate files"
)

// The classes of a roll-up's findings.
const (
	// Output is a file that was written, or was up to date.
	Output finding.Class = "roll-up"
	// Original is a table whose rows an output now holds.
	Original finding.Class = "merged"
	// Superseded is a sidecar beside an output that now holds its geometry itself.
	Superseded finding.Class = "superseded"
)

// UsageError is a request that cannot be carried out as it was put. Nothing has been written.
type UsageError struct{ error }

func misuse(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// errRefused marks a guard that stopped one output.
var errRefused = errors.New("refused")

// Job is what the two kinds of roll-up share.
type Job struct {
	Store  store.Store
	Layout recipe.Layout
	Table  *recipe.Table
	// Units are those to write outputs for, or units that hold them. None means the recipe's scope.
	Units       []recipe.AdminID
	Combined    bool
	MixedAsText bool
	// AutoPurge says that the originals are to be removed. MayNarrow allows replacing an output by one that covers less.
	AutoPurge, MayNarrow bool
	// AllowShare allows outputs in the share bucket.
	AllowShare bool
	// LockWait is how long to wait for the data lock, if not the default.
	LockWait time.Duration
	// Progress hears of the input files that have been merged.
	Progress func(files int64)
}

// task is one output and the files that go into it.
type task struct {
	unit   recipe.AdminID
	key    string
	inputs []input
}

type input struct{ id, key string }

// policy is how a kind of roll-up differs from the other.
type policy struct {
	replace bool
	// chosen says that the user has named the partitions.
	chosen     bool
	unitColumn string
	// keepOriginals, if set, is why they stay in any case.
	keepOriginals string
}

// rollUp is a Job under way.
type rollUp struct {
	Job
	policy
	plan      *finding.Plan
	originals originals
	owners    *recipe.Owners
}

func (j Job) start(stage string, p policy) *rollUp {
	return &rollUp{Job: j, policy: p, originals: originals{}, plan: &finding.Plan{Kind: finding.Recipes, Stage: stage, Root: j.Store.URL(), Writes: true}}
}

// run writes every output that it can. It returns the removal of the originals, which a failure forbids.
func (r *rollUp) run(ctx context.Context, tasks []task) (purge.Task, error) {
	var units []recipe.AdminID
	for _, t := range tasks {
		if slices.ContainsFunc(t.inputs, func(in input) bool { return in.key == t.key }) {
			return purge.Task{}, misuse("%s/%s would be both an input and the output, so there is nothing to roll up: choose a coarser output", r.Store.URL(), t.key)
		}
		units = append(units, t.unit)
	}
	var failures []string
	for _, t := range tasks {
		err := r.underLock(ctx, t)
		r.Progress(int64(len(t.inputs)))
		switch {
		case err == nil:
		case ctx.Err() != nil:
			r.plan.Interrupted = true
		case errors.Is(err, errRefused), errors.Is(err, purge.ErrLocked):
			r.plan.Refusals = append(r.plan.Refusals, err.Error())
		default:
			failures = append(failures, err.Error())
		}
		if r.plan.Interrupted || errors.Is(err, purge.ErrLocked) {
			break
		}
	}
	r.plan.Failure = strings.Join(failures, "; ")
	if len(r.plan.Refusals) > 0 && !r.AutoPurge {
		for _, f := range r.plan.With(finding.WouldDelete) {
			f.Keep(finding.Blocked, "another output was refused")
		}
	}
	return purge.Task{Plan: r.plan, Store: r.Store, Surveyor: r.originals, Scope: r.originals.scope(), Lock: r.lock(units...)}, nil
}

func (r *rollUp) lock(units ...recipe.AdminID) dataroot.Lock {
	return dataroot.Lock{Store: r.Store, Units: units, Wait: r.LockWait}
}

func (r *rollUp) underLock(ctx context.Context, t task) error {
	if bucket, _ := r.Layout.Config.BucketOf(t.key); bucket == recipe.Share && !r.AllowShare {
		return fmt.Errorf("%w to write %s: openplaces redacts what it delivers to share, and a roll-up has every column. "+
			"Save it in another bucket, or pass --unsafe-allow-share", errRefused, t.key)
	}
	held, release, err := r.lock(t.unit).Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()

	m, err := r.open(held, t)
	if err != nil {
		return err
	}
	m.Target.SweepDrafts()
	if m.Replace && !r.chosen && m.Leftovers() {
		m.Replace = false
		r.plan.Notes = append(r.plan.Notes, "the inputs of "+t.key+" are what is left of those that replaced it, so it keeps all its rows: "+
			"to narrow it, name them with --partition")
	}
	if err := r.checkNarrowing(m); err != nil {
		return err
	}
	result, err := m.Run(held)
	if err != nil {
		return err
	}
	r.plan.Warnings = append(r.plan.Warnings, result.Warnings...)
	if r.AutoPurge {
		if err := readBack(held, result); err != nil {
			return err
		}
	}
	r.record(t, m, result)
	return nil
}

func (r *rollUp) open(ctx context.Context, t task) (m merge.Merge, err error) {
	m = merge.Merge{Replace: r.replace, UnitColumn: r.unitColumn, Combined: r.Combined || r.Table.Combined, MixedAsText: r.MixedAsText}
	if m.Target, err = table.Look(ctx, r.Store, t.key); err != nil {
		return m, err
	}
	if m.Target.Exists() {
		if m.Previous, err = m.Target.Open(ctx); err != nil {
			return m, fmt.Errorf("%w. It is the output: move it away to start afresh", err)
		}
	}
	m.Inputs = make([]merge.Input, len(t.inputs))
	var opening errgroup.Group
	opening.SetLimit(16)
	for i, in := range t.inputs {
		opening.Go(func() (err error) {
			m.Inputs[i].ID = in.id
			m.Inputs[i].Table, err = table.Open(ctx, r.Store, in.key)
			return err
		})
	}
	return m, opening.Wait()
}

// checkNarrowing refuses to replace a roll-up that may be the only copy of some partitions.
func (r *rollUp) checkNarrowing(m merge.Merge) error {
	if !m.Replace || m.Previous == nil || m.Previous.Rows == 0 {
		return nil
	}
	dropped := slices.Clone(m.Previous.Coverage)
	for _, in := range m.Inputs {
		dropped = slices.DeleteFunc(dropped, func(partition string) bool { return slices.Contains(in.Partitions(), partition) })
	}
	lost := "partitions " + strings.Join(dropped, ", ")
	if merge.HasUnrecordedRows(m.Previous) {
		lost = "rows whose partitions it does not record"
	} else if len(dropped) == 0 {
		return nil
	}
	if bucket, _ := r.Layout.Config.BucketOf(m.Target.Key); bucket.ReportOnly() {
		return fmt.Errorf("%w to replace %s, which holds %s: nothing in %s is ever deleted, so use --how union", errRefused, m.Target.Name(), lost, bucket)
	}
	if !r.MayNarrow {
		return fmt.Errorf("%w to replace %s, which alone holds %s: use --how union to keep them, or --auto-purge to drop them", errRefused, m.Target.Name(), lost)
	}
	r.plan.Warnings = append(r.plan.Warnings, fmt.Sprintf("replacing %s drops %s", m.Target.Name(), lost))
	return nil
}

// readBack decodes the output from where it is stored, as the next reader will.
func readBack(ctx context.Context, result merge.Result) error {
	stored, err := result.Files.Open(ctx)
	if err != nil {
		return err
	}
	rows, err := stored.Count(ctx)
	if err == nil && rows != result.Rows {
		return fmt.Errorf("%s reads back with %d rows instead of %d", stored.Name(), rows, result.Rows)
	}
	return err
}

func describe(result merge.Result, inputs int) string {
	count := func(n int64, noun string) string {
		return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
	}
	text := count(result.Rows, "row") + " after merging " + count(int64(inputs), "input")
	if result.Known > 0 {
		text += "; it already had " + humanize.Comma(result.Known) + " of their rows"
	}
	if result.Replaced > 0 {
		text += "; " + count(result.Replaced, "old row") + " gave way"
	}
	return text
}
