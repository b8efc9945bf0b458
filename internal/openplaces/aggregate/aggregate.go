// Package aggregate rolls the Parquet files of a recipe up into coarser ones, and the rows of a file up into groups.
package aggregate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"scrubber/finding"
	"scrubber/internal/display"
	"scrubber/internal/openplaces/aggregate/merge"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// The names of the commands in a plan.
const (
	PartitionsStage = "aggregate partitions"
	FilesStage      = "aggregate files"
	RowsStage       = "aggregate rows"
)

// The classes of a roll-up's findings.
const (
	// Output is a file that was written, or was up to date.
	Output finding.Class = "roll-up"
	// Original is a table whose rows an output now holds.
	Original finding.Class = "merged"
	// Superseded is a sidecar beside an output that now holds its geometry itself.
	Superseded finding.Class = "superseded"
	// Overwritten is a table that gives way to an output which lacks some of its data.
	Overwritten finding.Class = "overwritten"
)

// errRefused marks a guard that stopped one output.
var errRefused = errors.New("refused")

// Job is what the two kinds of roll-up share.
type Job struct {
	Store  store.Store
	Layout recipe.Paths
	Table  *recipe.Table
	// Units are those to write outputs for, or units that hold them. None means the recipe's scope.
	Units       []recipe.AdminID
	Combined    bool
	MixedAsText bool
	// AutoPurge says that the plan will be carried out.
	AutoPurge bool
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
	upgrade    recipe.Upgrade
	// keepOriginals, if set, is why they stay in any case.
	keepOriginals string
}

// rollUp is a Job under way.
type rollUp struct {
	Job
	policy
	plan       *finding.Plan
	originals  originals
	overwrites overwrites
	owners     *recipe.Owners
}

func (j Job) start(stage string, p policy) *rollUp {
	return &rollUp{Job: j, policy: p, originals: originals{}, overwrites: overwrites{},
		plan: &finding.Plan{Kind: finding.Recipes, Stage: stage, Root: j.Store.URL(), Writes: true}}
}

// run writes every output that it can without loss. It returns the other outputs and the removal of the originals, which a failure forbids.
func (r *rollUp) run(ctx context.Context, tasks []task) (purge.Task, error) {
	var units []recipe.AdminID
	for _, t := range tasks {
		if slices.ContainsFunc(t.inputs, func(in input) bool { return in.key == t.key }) {
			return purge.Task{}, usage.Errorf("%s/%s would be both an input and the output, so there is nothing to roll up: choose a coarser output", r.Store.URL(), t.key)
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
	return r.overwrites.addTo(purge.Task{Plan: r.plan, Store: r.Store, Surveyor: r.originals, Scope: scopeOf(r.plan), Lock: r.lock(units...)}), nil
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
	if m.Replace && !r.chosen && m.InputsAreLeftovers() {
		m.Replace = false
		r.plan.Notes = append(r.plan.Notes, "the inputs of "+t.key+" are what is left of those that replaced it, so it keeps all its rows: "+
			"to narrow it, name them with --partition")
	}
	if lost := lostByReplacing(m); lost != "" {
		return r.planNarrowing(t, m, lost)
	}
	result, err := r.write(held, m)
	if err != nil {
		return err
	}
	row := r.finding(t.unit, Output, describe(result, len(m.Inputs)), written(m, result.Files))
	row.Action = finding.Reported
	r.plan.Findings = append(r.plan.Findings, row)
	r.doomOriginals(t, m, &result.Files)
	return nil
}

func (r *rollUp) write(ctx context.Context, m merge.Merge) (merge.Result, error) {
	result, err := m.Run(ctx)
	if err != nil {
		return merge.Result{}, err
	}
	verb := "wrote "
	if result.UpToDate {
		verb = "up to date: "
	}
	r.plan.Notes = append(r.plan.Notes, verb+m.Target.Key+": "+describe(result, len(m.Inputs)))
	r.plan.Warnings = append(r.plan.Warnings, result.Warnings...)
	return result, nil
}

func (r *rollUp) open(ctx context.Context, t task) (m merge.Merge, err error) {
	m = merge.Merge{
		Replace: r.replace, UnitColumn: r.unitColumn, Upgrade: r.upgrade,
		Combined: r.Combined || r.Table.Combined, MixedAsText: r.MixedAsText, ReadBack: r.AutoPurge,
	}
	if m.Target, err = table.Stat(ctx, r.Store, t.key); err != nil {
		return m, err
	}
	if m.Target.Exists() {
		if m.Previous, err = m.Target.Open(ctx); err != nil {
			return m, fmt.Errorf("%w. It is the output, and may be the only copy of its rows: repair or restore it", err)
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

func describe(result merge.Result, inputs int) string {
	count := func(n int64, noun string) string {
		return display.Number(n) + " " + english.PluralWord(int(n), noun, "")
	}
	text := count(result.Rows, "row") + " after merging " + count(int64(inputs), "input")
	if result.AlreadyPresent > 0 {
		text += "; it already had " + display.Number(result.AlreadyPresent) + " of their rows"
	}
	if result.Replaced > 0 {
		text += "; " + count(result.Replaced, "old row") + " gave way"
	}
	return text
}
