package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/display"
	"scrubber/internal/purge"
)

// Limits cap what one run may delete. A zero MaxDatasets or MaxBytes is no cap.
type Limits struct {
	// MaxShare is the share of one type's datasets in one bucket, from 0 to 1.
	MaxShare    float64
	MaxDatasets int64
	MaxBytes    int64
}

// smallPurge is the number of datasets of one type up to which their share does not matter.
const smallPurge = 20

// exceeded returns the limits that totals are over.
func (l Limits) exceeded(totals finding.Totals) []finding.ExceededLimit {
	var excesses []finding.ExceededLimit
	doomed := totals.OtherDatasets
	for _, name := range slices.Sorted(maps.Keys(totals.Types)) {
		sum := totals.Types[name]
		doomed += sum.ToDelete
		if l.overShare(sum) {
			percent := min(100, (100*sum.ToDelete+sum.Datasets-1)/sum.Datasets)
			excesses = append(excesses, finding.ExceededLimit{Type: name, Flag: fmt.Sprintf("--max-delete-share=%d%%", percent), Reason: fmt.Sprintf(
				"%d of the %d %s datasets would go, more than --max-delete-share %.4g%%: review them, then pass --max-delete-share %d%%",
				sum.ToDelete, sum.Datasets, name, 100*l.MaxShare, percent)})
		}
	}
	if l.MaxDatasets > 0 && doomed > l.MaxDatasets {
		excesses = append(excesses, finding.ExceededLimit{Flag: fmt.Sprintf("--max-delete=%d", doomed), Reason: fmt.Sprintf(
			"%d datasets would go, more than --max-delete %d: review them, then raise it", doomed, l.MaxDatasets)})
	}
	if l.MaxBytes > 0 && totals.Bytes > l.MaxBytes {
		excesses = append(excesses, finding.ExceededLimit{Flag: fmt.Sprintf("--max-delete-bytes=%d", totals.Bytes), Reason: fmt.Sprintf(
			"%s would go, more than --max-delete-bytes %s: review the findings, then raise it",
			display.Size(totals.Bytes), display.Size(l.MaxBytes))})
	}
	return excesses
}

func (l Limits) overShare(sum finding.TypeTotals) bool {
	// The margin is far below one dataset, and absorbs the rounding of a share such as 29%.
	return sum.ToDelete > smallPurge && sum.Datasets > 0 && l.MaxShare < 1 && float64(sum.ToDelete) > l.MaxShare*float64(sum.Datasets)+1e-6
}

// Raised returns the flags with which apply removes rows in spite of the limits.
func (l Limits) FlagsToRaise(totals finding.Totals, rows []*finding.Finding) []string {
	var flags []string
	for _, excess := range concerning(l.exceeded(totals), rows) {
		flags = append(flags, excess.Flag)
	}
	return flags
}

// TotalsWith returns totals that count some more rows.
func TotalsWith(totals finding.Totals, rows []*finding.Finding) finding.Totals {
	return added(totals, rows, 1)
}

func added(totals finding.Totals, rows []*finding.Finding, times int64) finding.Totals {
	types := map[string]finding.TypeTotals{}
	maps.Copy(types, totals.Types)
	totals.Types = types
	for _, row := range rows {
		totals.Bytes += times * row.Bytes
		if row.IsDataset {
			sum := types[row.Group]
			sum.ToDelete += times
			types[row.Group] = sum
		}
	}
	return totals
}

// NeedsGuardOverride reports whether a row needs more than a higher limit to go. The totals that a report stores leave such a row out.
func NeedsGuardOverride(row *finding.Finding) bool {
	return row.Removable() && len(GuardFlags(row)) > 0
}

// NeedsSkipTrash reports whether a row goes only with a flag that also takes the undo from every other row.
func NeedsSkipTrash(row *finding.Finding) bool {
	return slices.Contains(row.Needs, purge.SkipTrashFlag)
}

// GuardFlags are those that a row needs, less the limits, which apply judges anew.
func GuardFlags(row *finding.Finding) []string {
	return slices.DeleteFunc(slices.Clone(row.Needs), func(flag string) bool { return strings.HasPrefix(flag, "--max-delete") })
}

// limit notes in each plan the totals that apply will judge, and the limits that this run exceeds.
func (p *Policy) limit(plans []*finding.Plan, purging bool) {
	unattended, reviewed := p.totals(plans, false), p.totals(plans, true)
	for i, plan := range plans {
		judged := unattended[i]
		plan.Totals = reviewed[i]
		if p.Review != nil {
			judged = p.Review.totals(plan.Totals)
			plan.Totals = added(judged, p.Review.guardedSince(plan), -1)
		}
		doomed := plan.With(finding.WouldDelete)
		plan.Exceeded = concerning(p.Limits.exceeded(judged), doomed)
		forApply := concerning(p.Limits.exceeded(plan.Totals), slices.Concat(doomed, plan.With(finding.Review)))
		for _, excess := range forApply {
			if !slices.Contains(plan.Exceeded, excess) && !onlyWrites(plan, purging) {
				plan.Notes = append(plan.Notes, "apply, which counts the run's would_delete and review rows together, would be refused: "+excess.Reason)
			}
		}
		if onlyWrites(plan, purging) {
			for _, excess := range plan.Exceeded {
				refuse(plan, purging, excess.Reason)
			}
			plan.Exceeded = nil
		}
		if purging {
			block(doomed, plan.Exceeded)
		}
	}
}

// concerning leaves out the excesses that cover none of the rows.
func concerning(excesses []finding.ExceededLimit, rows []*finding.Finding) []finding.ExceededLimit {
	return slices.DeleteFunc(excesses, func(excess finding.ExceededLimit) bool {
		return !slices.ContainsFunc(rows, func(row *finding.Finding) bool { return excess.Covers(row.Group) })
	})
}

func block(doomed []*finding.Finding, excesses []finding.ExceededLimit) {
	for _, excess := range excesses {
		why := "the purge was refused: " + excess.Reason
		for _, row := range doomed {
			if !excess.Covers(row.Group) {
				continue
			}
			if row.Action == finding.WouldDelete {
				row.Keep(finding.Blocked, why)
			}
			row.Needs = append(row.Needs, excess.Flag)
		}
	}
}

// totals returns for each plan what an unattended run would remove, or with withReview what apply would.
func (p *Policy) totals(plans []*finding.Plan, withReview bool) []finding.Totals {
	totals := make([]finding.Totals, len(plans))
	own := make([]finding.Volume, len(plans))
	var run finding.Volume
	for i, plan := range plans {
		totals[i].Types = map[string]finding.TypeTotals{}
		for group, load := range loadsOf(plan, withReview) {
			sum := finding.TypeTotals{Datasets: plan.DatasetCounts[group].Datasets, ToDelete: load.Datasets}
			if sum.Datasets > 0 {
				totals[i].Types[group] = sum
			}
			own[i] = own[i].Plus(load)
			// A type that is refused alone takes nothing from what the others may remove.
			if withReview || !p.Limits.overShare(sum) {
				run = run.Plus(load)
			}
		}
	}
	for i, plan := range plans {
		totals[i].Bytes = run.Bytes
		if plan.Kind == finding.Datasets {
			totals[i].OtherDatasets = run.Datasets - own[i].Datasets
		}
	}
	return totals
}

// loadsOf sums up by group a plan's rows and those of the other shards.
func loadsOf(plan *finding.Plan, withReview bool) map[string]finding.Volume {
	loads := map[string]finding.Volume{}
	for group, population := range plan.DatasetCounts {
		loads[group] = population.WouldDelete
		if withReview {
			loads[group] = population.WouldDelete.Plus(population.Review)
		}
	}
	for i := range plan.Findings {
		row := &plan.Findings[i]
		counts := row.Action == finding.WouldDelete
		if withReview {
			counts = row.Removable() && !NeedsGuardOverride(row)
		}
		if !counts {
			continue
		}
		load := finding.Volume{Bytes: row.Bytes}
		if row.IsDataset {
			load.Datasets = 1
		}
		loads[row.Group] = loads[row.Group].Plus(load)
	}
	return loads
}
