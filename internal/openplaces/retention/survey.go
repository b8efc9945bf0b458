package retention

import (
	"context"
	"slices"
	"unique"

	"scrubber/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/parallel"
	"scrubber/internal/policy"
	"scrubber/internal/purge"
)

// The stages of the plans.
const (
	CleanupStage = "cleanup"
	CompactStage = "compact"
)

// Survey is a plan together with the means to confirm it.
type Survey struct {
	Plan *finding.Plan

	root *Root
	// judge is used for the survey and again under the lock, so that both apply the same rules.
	judge func(context.Context, *view, stack) (judgement, error)
	// lockFor returns the unit to lock for a finding. If it is nil the whole root is locked.
	lockFor func(*finding.Finding) recipe.AdminID
}

var _ purge.Surveyor = (*Survey)(nil)

// judgement is the verdict on one stack. Its class is empty if the stack gets no row.
type judgement struct {
	finding.Finding
	// receipt, if set, is to be written before the stack is deleted.
	receipt *Receipt
}

// doom marks the stack for deletion.
func (j *judgement) doom(doomed stack) {
	j.Action, j.Fingerprint = finding.WouldDelete, doomed.fingerprint()
}

// doomConsumed marks an intermediate file for deletion. Leftover sidecars have their receipt already.
func (j *judgement) doomConsumed(doomed stack, verdict consumption) {
	if j.doom(doomed); doomed.main() != nil {
		j.receipt = &Receipt{RecipeID: j.ID, AdminID: unitOrNull(j.AdminID), Consumers: verdict.consumers}
	}
}

func (s *Survey) judgeAll(ctx context.Context, v *view, stacks []stack) error {
	rows := make([]finding.Finding, len(stacks))
	err := parallel.Each(ctx, workers, len(stacks), func(ctx context.Context, i int) error {
		verdict, err := s.judge(ctx, v, stacks[i])
		// Most rows give one of a few reasons, and need no copy each.
		verdict.Reason, verdict.BlockedBy = unique.Make(verdict.Reason).Value(), unique.Make(verdict.BlockedBy).Value()
		rows[i] = verdict.Finding
		return err
	})
	if err != nil {
		return err
	}
	if globs := s.root.Policy.Globs(s.Plan); globs != nil {
		matcher := globs.Matcher()
		for i := range rows {
			policy.ExcludeBy(matcher, &rows[i], append(NamesOf(&rows[i], stacks[i].files...), rows[i].ID)...)
		}
	}
	s.Plan.Findings = slices.DeleteFunc(rows, func(row finding.Finding) bool { return row.Class == "" })
	s.Plan.Warnings = append(s.Plan.Warnings, slices.Compact(slices.Sorted(slices.Values(v.unreachable)))...)
	if len(s.Plan.Findings) == 0 {
		return s.root.checkNotEmpty(ctx)
	}
	return nil
}

// finish records a failure in the plan, and applies the cluster guard unless that is skipped.
func (s *Survey) finish(ctx context.Context, failure error, skipGuard bool) *Survey {
	switch {
	case ctx.Err() != nil:
		s.Plan.Interrupted, s.Plan.Findings = true, nil
	case failure != nil:
		s.Plan.Failure = failure.Error()
	case !skipGuard && len(s.Plan.With(finding.WouldDelete)) > 0:
		if why := clusterBusy(ctx); why != "" {
			s.Plan.Refusals = append(s.Plan.Refusals, why)
		}
	}
	return s
}

// Confirm implements purge.Surveyor: it judges each finding again from a fresh look at it and at its consumers.
func (s *Survey) Confirm(ctx context.Context, group []*finding.Finding) ([]purge.Confirmation, error) {
	v, orders := s.root.newView(), make([]purge.Confirmation, len(group))
	return orders, parallel.Each(ctx, workers, len(group), func(ctx context.Context, i int) (err error) {
		orders[i], err = s.confirm(ctx, v, group[i])
		return err
	})
}

func (s *Survey) confirm(ctx context.Context, v *view, planned *finding.Finding) (purge.Confirmation, error) {
	look, key := v.pictures, planned.Path
	if planned.Class != Leftover {
		look = v.stackAt
		key, _ = dataroot.MainKey(key)
	}
	fresh, err := look(ctx, key)
	if err != nil || fresh.fingerprint() != planned.Fingerprint {
		return purge.Confirmation{KeepReason: "it changed or went after the survey: run again"}, err
	}
	verdict, err := s.judge(ctx, v, fresh)
	if err != nil || verdict.Action != finding.WouldDelete {
		why := "a second look under the lock found it needed"
		if verdict.BlockedBy != "" {
			why += ": " + verdict.BlockedBy
		}
		return purge.Confirmation{KeepReason: why}, err
	}
	order := purge.Confirmation{Phases: fresh.waves()}
	if verdict.receipt != nil {
		order.BeforeDelete = func(ctx context.Context) error { return s.root.writeReceipt(ctx, fresh, *verdict.receipt) }
	}
	return order, nil
}

// Task hands the plan to the purge, under the data lock.
func (s *Survey) Task(lock dataroot.Lock) purge.Task {
	task := purge.Task{Plan: s.Plan, Store: s.root.Store, Surveyor: s, Lock: lock, AfterPurge: func(context.Context) { s.removeEmptiedCaches() }}
	if s.lockFor != nil {
		task.Parts = func() []purge.Part { return s.parts(lock) }
	}
	return task
}

// parts locks one unit at a time, unless they are too many.
func (s *Survey) parts(lock dataroot.Lock) []purge.Part {
	var units []recipe.AdminID
	for _, doomed := range s.Plan.With(finding.WouldDelete) {
		units = append(units, s.lockFor(doomed))
	}
	if units = slices.Compact(slices.Sorted(slices.Values(units))); len(units) == 0 || len(units) > dataroot.MaxUnitLocks {
		return []purge.Part{{Lock: lock}}
	}
	parts := make([]purge.Part, len(units))
	for i, unit := range units {
		lock.Units = []recipe.AdminID{unit}
		parts[i] = purge.Part{Scope: s.root.scopeOf(unit), Lock: lock, Contains: func(f *finding.Finding) bool { return s.lockFor(f) == unit }}
	}
	return parts
}

func (r *Root) scopeOf(unit recipe.AdminID) (scope purge.Scope) {
	for _, folder := range r.foldersOf(r.Config.Buckets(), unit) {
		scope = append(scope, purge.FolderScope(folder)...)
	}
	return scope
}

// foldersOf returns the folders that hold units' files in those buckets that are within reach.
func (r *Root) foldersOf(buckets []recipe.Bucket, units ...recipe.AdminID) (folders []string) {
	for _, bucket := range buckets {
		if folder, err := r.Config.Folder(bucket); err == nil {
			for _, unit := range units {
				folders = append(folders, folder+unit.Folder())
			}
		}
	}
	return folders
}
