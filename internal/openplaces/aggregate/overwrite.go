package aggregate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/openplaces/aggregate/merge"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// overwrites holds the writes that destroy data, by the path of their Overwritten rows. Only the purge calls them.
type overwrites map[string]func(context.Context) error

// addTo makes them the task's commit. One that a protection keeps from happening is a refusal: the output was not written.
func (o overwrites) addTo(task purge.Task) purge.Task {
	if len(o) == 0 {
		return task
	}
	plan := task.Plan
	task.Commit = &purge.Commit{Class: Overwritten, Do: func(ctx context.Context, row *finding.Finding) error { return o[row.Path](ctx) }}
	task.AfterPurge = func(context.Context) {
		if plan.Failure != "" || plan.Interrupted || plan.Refused() {
			return
		}
		for _, row := range plan.Findings {
			if row.Class == Overwritten && row.Action != finding.Deleted {
				plan.Refusals = append(plan.Refusals, fmt.Sprintf("refused to replace %s: %s", row.Path, row.BlockedBy))
			}
		}
	}
	return task
}

// lostByReplacing names what a replace would drop of which the output may be the only copy. It is empty if there is nothing.
func lostByReplacing(m merge.Merge) string {
	if !m.Replace || m.Previous == nil || m.Previous.Rows == 0 {
		return ""
	}
	if merge.HasUnrecordedRows(m.Previous) {
		return "rows whose partitions it does not record"
	}
	dropped := slices.Clone(m.Previous.Coverage)
	for _, in := range m.Inputs {
		dropped = slices.DeleteFunc(dropped, func(partition string) bool { return slices.Contains(in.Partitions(), partition) })
	}
	if len(dropped) == 0 {
		return ""
	}
	return "partitions " + strings.Join(dropped, ", ")
}

// planNarrowing leaves to the purge a merge that drops rows of its output.
func (r *rollUp) planNarrowing(t task, m merge.Merge, lost string) error {
	row := r.finding(t.unit, Overwritten, "--how replace drops "+lost, written(m, m.Target))
	if why := r.protection(row); why != "" {
		return fmt.Errorf("%w to replace %s, which holds %s: %s, so use --how union", errRefused, m.Target.Name(), lost, why)
	}
	if !r.AutoPurge {
		return fmt.Errorf("%w to replace %s, which alone holds %s: use --how union to keep them, or --auto-purge to drop them", errRefused, m.Target.Name(), lost)
	}
	row.Action = finding.WouldDelete
	r.plan.Findings = append(r.plan.Findings, row)
	output := new(m.Target)
	r.doomOriginals(t, m, output)

	r.overwrites[row.Path] = func(ctx context.Context) error {
		// The lock was let go after the survey, so the verdict holds only if the files are still those that it saw.
		fresh, err := r.open(ctx, t)
		if err != nil {
			return err
		}
		if fresh.Version() != m.Version() {
			return fmt.Errorf("%s or one of its inputs was %w meanwhile: run again", m.Target.Name(), store.ErrChanged)
		}
		result, err := r.write(ctx, fresh)
		if err != nil {
			return err
		}
		*output = result.Files
		r.plan.Warnings = append(r.plan.Warnings, fmt.Sprintf("replacing %s dropped %s", m.Target.Name(), lost))
		return nil
	}
	return nil
}
