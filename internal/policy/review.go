package policy

import (
	"maps"
	"slices"
	"strings"

	"scrubber/finding"
)

// Review is a report that an operator has read. A nil Review restricts nothing.
type Review struct {
	id       string
	reviewed []*finding.Plan
	globs    []string
	// rows are those that would change something.
	rows map[rowName]*finding.Finding
	// withheld are the rows behind a guard whose flags apply was not given, and released the others behind one.
	withheld map[*finding.Finding]bool
	released []*finding.Finding
}

// rowName identifies a row across runs.
type rowName struct {
	stage, root, path, uploadID string
}

func nameOf(plan *finding.Plan, row *finding.Finding) rowName {
	return rowName{plan.Stage, plan.Root, row.Path, row.UploadID}
}

func isPlanned(row *finding.Finding) bool {
	return row.Removable() || row.Action == finding.WouldRewrite
}

// NewReview takes a report's ID, plans and --exclude globs. given reports whether apply has a flag, spelled --name=value.
func NewReview(id string, plans []*finding.Plan, globs []string, given func(flag string) bool) *Review {
	r := &Review{id: id, reviewed: plans, globs: globs, rows: map[rowName]*finding.Finding{}, withheld: map[*finding.Finding]bool{}}
	lacks := func(flag string) bool { return !given(flag) }
	for _, plan := range plans {
		for i := range plan.Findings {
			row := &plan.Findings[i]
			if !isPlanned(row) {
				continue
			}
			r.rows[nameOf(plan, row)] = row
			switch {
			case !NeedsGuardOverride(row):
			case slices.ContainsFunc(GuardFlags(row), lacks):
				r.withheld[row] = true
			default:
				r.released = append(r.released, row)
			}
		}
	}
	return r
}

// Empty reports whether the review has no row that apply could act on.
func (r *Review) Empty() bool { return len(r.rows) == 0 }

func (r *Review) plans() []*finding.Plan {
	if r == nil {
		return nil
	}
	return r.reviewed
}

// matched reports whether the reviewed run had a glob and found no fault with it. Apply surveys only a part of that run.
func (r *Review) matched(glob, problem string) bool {
	return r != nil && slices.Contains(r.globs, glob) && !slices.ContainsFunc(r.reviewed, func(plan *finding.Plan) bool {
		return slices.ContainsFunc(slices.Concat(plan.Refusals, plan.Warnings), func(text string) bool { return strings.Contains(text, problem) })
	})
}

// refused reports whether the reviewed run had this refusal.
func (r *Review) refused(problem string) bool {
	return slices.ContainsFunc(r.plans(), func(plan *finding.Plan) bool {
		return slices.Contains(plan.Refusals, problem) || slices.Contains(plan.Warnings, wouldBeRefused+problem)
	})
}

// guardedSince returns the rows that the review's totals count, and that a guard blocks now.
func (r *Review) guardedSince(plan *finding.Plan) []*finding.Finding {
	return slices.DeleteFunc(plan.With(finding.Blocked), func(row *finding.Finding) bool {
		reviewed := r.rows[nameOf(plan, row)]
		return reviewed == nil || r.withheld[reviewed] || !NeedsGuardOverride(row)
	})
}

// totals are those of the reviewed run, and of the rows that apply's flags release.
// Early reports of recipes and Iceberg have none, so the bytes are at least those of the present plans.
func (r *Review) totals(present finding.Totals) finding.Totals {
	totals := TotalsWith(r.reviewed[0].Totals, r.released)
	if totals.Bytes == 0 {
		totals.Bytes = present.Bytes
	}
	return totals
}

// Restrict keeps whatever the review does not cover, and lets the reviewed rows go.
func (r *Review) Restrict(plan *finding.Plan) {
	if r == nil {
		return
	}
	for i := range plan.Findings {
		row := &plan.Findings[i]
		if !isPlanned(row) {
			continue
		}
		switch reviewed := r.rows[nameOf(plan, row)]; {
		case reviewed == nil:
			keep(row, "the reviewed report does not list it")
		case reviewed.Fingerprint != row.Fingerprint && (row.Resumes.Fingerprint == "" || reviewed.Fingerprint != row.Resumes.Fingerprint):
			keep(row, "it has changed since the reviewed report: review a new dry run")
		case row.Action == finding.Blocked:
		case r.withheld[reviewed]:
			row.Keep(finding.Blocked, "the reviewed report lets it go only with "+strings.Join(reviewed.Needs, " "))
			row.Needs = reviewed.Needs
		case row.Action == finding.Review:
			row.Keep(finding.WouldDelete, "")
		}
	}
}

// Trim leaves the plans with one row for each that the review planned, and with those that the purge has added.
func (r *Review) Trim(plans []*finding.Plan) {
	if r == nil {
		return
	}
	unseen := maps.Clone(r.rows)
	for _, plan := range plans {
		plan.Counted = nil
		plan.Findings = slices.DeleteFunc(plan.Findings, func(row finding.Finding) bool {
			_, listed := unseen[nameOf(plan, &row)]
			delete(unseen, nameOf(plan, &row))
			return !listed && row.Action != finding.PutBack && row.Action != finding.Failed
		})
		plan.Notes = append(plan.Notes, "limited to what the report "+r.id+" lists")
	}
	for _, plan := range plans {
		why := "it is gone, no longer an orphan, or outside the scope of this run"
		if plan.Failure != "" || plan.Interrupted || len(plan.Findings) == 0 && plan.Refused() {
			why = "the run did not get to it"
		}
		for name, reviewed := range unseen {
			if name.stage == plan.Stage && name.root == plan.Root {
				row := *reviewed
				keep(&row, why)
				plan.Findings = append(plan.Findings, row)
				delete(unseen, name)
			}
		}
		slices.SortStableFunc(plan.Findings, func(a, b finding.Finding) int { return strings.Compare(a.Path, b.Path) })
	}
}
