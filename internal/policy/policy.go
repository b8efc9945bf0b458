// Package policy applies the operator's protections to every plan of a run: --exclude, --min-age, the limits,
// and the reviewed set. It only keeps and refuses, except that a review lets its own rows go.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"scrubber/finding"
	"scrubber/internal/exclude"
	"scrubber/internal/purge"
)

// Settings are the operator's protections.
type Settings struct {
	Exclusions []Exclusion
	// MinAge, if set, keeps every younger row. Each stage has applied its own age before.
	MinAge time.Duration
	Limits Limits
	// Review, if set, bounds what may go.
	Review *Review
}

// Policy is the protections of one run. Surveyors take a nil Policy for one without any.
type Policy struct {
	Settings
	globs []glob
}

// New checks the settings.
func New(settings Settings) (*Policy, error) {
	p := &Policy{Settings: settings}
	for _, exclusion := range settings.Exclusions {
		parsed, err := exclude.Parse(exclusion.Text)
		if err != nil {
			return nil, fmt.Errorf("--exclude %w", err)
		}
		if len(parsed) == 0 && exclusion.Typed { // as from an unset shell variable
			return nil, errors.New("--exclude is empty: give a glob, or leave the flag out")
		}
		for _, one := range parsed {
			p.globs = append(p.globs, glob{one, exclusion})
		}
	}
	return p, nil
}

// Apply judges all tasks of a run together. Afterwards the purge may take each row that is would_delete, unless its plan has a refusal.
func (p *Policy) Apply(tasks []purge.Task, purging bool) {
	plans := make([]*finding.Plan, len(tasks))
	for i, task := range tasks {
		plans[i] = task.Plan
		p.Exclude(task.Plan)
		p.Review.Restrict(task.Plan)
		p.keepYoung(task, purging)
	}
	p.checkGlobs(plans, purging)
	p.limit(plans, purging)
}

// keep leaves a row in place whatever flags apply is given.
func keep(row *finding.Finding, why string) {
	row.Keep(finding.Kept, why)
	row.Needs = nil
}

func (p *Policy) keepYoung(task purge.Task, purging bool) {
	if p.MinAge == 0 || task.Store == nil {
		return
	}
	cutoff := task.Store.Now().Add(-p.MinAge)
	var young []*finding.Finding
	for i := range task.Plan.Findings {
		if row := &task.Plan.Findings[i]; row.Removable() && row.Modified.After(cutoff) {
			young = append(young, row)
		}
	}
	if task.Commit != nil && len(young) > 0 {
		// Once the commit is done, nothing would say whose these files were.
		refuse(task.Plan, purging, fmt.Sprintf("%d of the files that go with the %s, such as %s, are younger than --min-age: wait, or lower --min-age",
			len(young), task.Commit.Class, young[0].Path))
		return
	}
	for _, row := range young {
		keep(row, "it is younger than --min-age")
	}
}

// onlyWrites reports whether a stage has done all that was asked of it, so that there is no purge to refuse.
func onlyWrites(plan *finding.Plan, purging bool) bool { return plan.Writes && !purging }

const wouldBeRefused = "--auto-purge would be refused: "

func refuse(plan *finding.Plan, purging bool, why string) {
	switch {
	case onlyWrites(plan, purging):
		plan.Warnings = append(plan.Warnings, wouldBeRefused+why)
	case !slices.Contains(plan.Refusals, why):
		plan.Refusals = append(plan.Refusals, why)
	}
}
