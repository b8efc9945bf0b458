package policy

import (
	"fmt"
	"slices"

	"scrubber/finding"
	"scrubber/internal/exclude"
)

// ExcludedReason is what keeps a row that a glob matches.
const ExcludedReason = "it matches an --exclude glob"

// Exclusion is one value of --exclude.
type Exclusion struct {
	Text string
	// Kind, if set, is the only kind of plan that it holds for.
	Kind finding.Kind
	// Typed says that it was given as a flag, and so is meant for this very run.
	Typed bool
}

type glob struct {
	*exclude.Glob
	from Exclusion
}

func (g glob) holdsFor(plan *finding.Plan) bool { return g.from.Kind == "" || g.from.Kind == plan.Kind }

// Globs returns the globs for the keys of a plan, of which it needs only Kind, Root and Folder.
// A surveyor shows them the keys that get no row of their own: a glob that matches only healthy data is no typo.
func (p *Policy) Globs(plan *finding.Plan, knownAs ...string) *exclude.Set {
	if p == nil {
		return nil
	}
	var globs []*exclude.Glob
	for _, g := range p.globs {
		if g.holdsFor(plan) {
			globs = append(globs, g.Glob)
		}
	}
	return exclude.Compile(globs, plan.Root, plan.Folder, knownAs...)
}

// Exclude keeps the rows whose path or ID a glob matches. Apply does it too; a surveyor calls it if a guard of its own must see the result.
func (p *Policy) Exclude(plan *finding.Plan) {
	matcher := p.Globs(plan).Matcher()
	for i := range plan.Findings {
		row := &plan.Findings[i]
		ExcludeBy(matcher, row, row.Path, row.ID)
	}
}

// ExcludeBy keeps a row if a glob matches one of the names that it goes by, such as the keys of its files.
func ExcludeBy(matcher *exclude.Matcher, row *finding.Finding, names ...string) {
	if matcher.MatchAny(names...) && row.Removable() {
		keep(row, ExcludedReason)
	}
}

// MatchedGlobs says of each glob whether it has matched so far. Shards pool these.
func (p *Policy) MatchedGlobs() map[string]bool {
	if p == nil {
		return nil
	}
	matched := map[string]bool{}
	for _, g := range p.globs {
		for _, reading := range g.Variants() {
			matched[reading.Text] = matched[reading.Text] || reading.Used()
		}
	}
	return matched
}

// AddMatchedGlobs takes in what another shard has matched.
func (p *Policy) AddMatchedGlobs(matched map[string]bool) {
	if p == nil {
		return
	}
	for _, g := range p.globs {
		for _, reading := range g.Variants() {
			if matched[reading.Text] {
				reading.MarkUsed()
			}
		}
	}
}

// checkGlobs refuses the purge over a typed glob that matches nothing, and warns of any other such glob.
func (p *Policy) checkGlobs(plans []*finding.Plan, purging bool) {
	if len(p.globs) == 0 {
		return
	}
	incomplete := slices.ContainsFunc(plans, func(plan *finding.Plan) bool { return plan.Failure != "" || plan.Interrupted })
	for _, reviewed := range p.Review.plans() { // a glob may name a row that has gone since
		matcher := p.Globs(reviewed).Matcher()
		for i := range reviewed.Findings {
			matcher.MatchAny(reviewed.Findings[i].Path, reviewed.Findings[i].ID)
		}
	}
	for _, g := range p.globs {
		problem := fmt.Sprintf("--exclude %q matches nothing in this run: correct it, or leave it out", g.Text)
		if g.Used() || p.Review.matched(g.Text, problem) {
			continue
		}
		for _, plan := range plans {
			switch {
			case incomplete && len(plan.Findings) == 0:
			case g.from.Typed, p.Review.refused(problem):
				refuse(plan, purging, problem)
			case g.holdsFor(plan):
				plan.Warn(problem)
			}
		}
	}
}
