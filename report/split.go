package report

import (
	"iter"
	"maps"
	"slices"

	"scrubber/finding"
	"scrubber/internal/s3url"
)

// allTypes is the name of the datasets report for findings that have no dataset type.
const allTypes = "all"

// subset is the part of a run that belongs in one report.
type subset struct {
	kind finding.Kind
	// name is the dataset type for a datasets report, and the kind for any other report.
	name string
	// bucket is set for a datasets report if the run has several buckets.
	bucket string
	views  []*planView
}

// planView is all or part of one plan. It points to the plan's findings, because there can be too many to copy.
type planView struct {
	plan     *finding.Plan
	findings []*finding.Finding
	counted  []finding.Tally
	// exceeded are the plan's exceeded limits that apply to the findings in this view.
	exceeded []finding.ExceededLimit
}

// refusals returns the plan's refusals, followed by a refusal for each exceeded limit.
func (v *planView) refusals() []string {
	refusals := slices.Clone(v.plan.Refusals)
	for _, limit := range v.exceeded {
		refusals = append(refusals, limit.Reason)
	}
	return refusals
}

// viewsOf returns a complete view of each plan.
func viewsOf(plans []*finding.Plan) []*planView {
	views := make([]*planView, len(plans))
	for i, plan := range plans {
		findings := make([]*finding.Finding, len(plan.Findings))
		for j := range findings {
			findings[j] = &plan.Findings[j]
		}
		views[i] = &planView{plan: plan, findings: findings, counted: plan.Counted, exceeded: plan.Exceeded}
	}
	return views
}

// findingsOf yields each finding of the views together with its plan.
func findingsOf(views []*planView) iter.Seq2[*finding.Plan, *finding.Finding] {
	return func(yield func(*finding.Plan, *finding.Finding) bool) {
		for _, view := range views {
			for _, f := range view.findings {
				if !yield(view.plan, f) {
					return
				}
			}
		}
	}
}

// split divides a run into one subset for each report.
func split(run Run) []*subset {
	var kindsInOrder []finding.Kind
	plansByKind := map[finding.Kind][]*finding.Plan{}
	for _, plan := range run.Plans {
		if plansByKind[plan.Kind] == nil {
			kindsInOrder = append(kindsInOrder, plan.Kind)
		}
		plansByKind[plan.Kind] = append(plansByKind[plan.Kind], plan)
	}
	var subsets []*subset
	for _, kind := range kindsInOrder {
		plans := plansByKind[kind]
		if !kinds[kind].perType {
			subsets = append(subsets, &subset{kind: kind, name: string(kind), views: viewsOf(plans)})
			continue
		}
		for _, plan := range plans {
			root, _ := s3url.Parse(plan.Root)
			for _, ofType := range splitByType(plan, run.Types) {
				if len(plans) > 1 {
					ofType.bucket = root.Bucket
				}
				subsets = append(subsets, ofType)
			}
		}
	}
	return subsets
}

func splitByType(plan *finding.Plan, requested []string) []*subset {
	names := reportNames(plan, requested)
	subsets := make([]*subset, len(names))
	byType := map[string]*planView{}
	for i, name := range names {
		view := &planView{plan: plan}
		for _, limit := range plan.Exceeded {
			if limit.Covers(name) {
				view.exceeded = append(view.exceeded, limit)
			}
		}
		byType[name] = view
		subsets[i] = &subset{kind: plan.Kind, name: name, views: []*planView{view}}
	}
	// Findings without a type join the only report if there is just one, and otherwise the allTypes report.
	if len(subsets) == 1 {
		byType[""] = subsets[0].views[0]
	} else {
		byType[""] = byType[allTypes]
	}
	for i := range plan.Findings {
		view := byType[plan.Findings[i].Group]
		view.findings = append(view.findings, &plan.Findings[i])
	}
	for _, tally := range plan.Counted {
		view := byType[tally.Group]
		view.counted = append(view.counted, tally)
	}
	return subsets
}

// reportNames returns the sorted names of a plan's reports: each type that was requested or found,
// and allTypes if there is no type at all, or if untyped findings have several reports to choose from.
func reportNames(plan *finding.Plan, requested []string) []string {
	types := map[string]bool{}
	for _, name := range requested {
		types[name] = true
	}
	for i := range plan.Findings {
		types[plan.Findings[i].Group] = true
	}
	for _, tally := range plan.Counted {
		types[tally.Group] = true
	}
	hasUntyped := types[""]
	delete(types, "")
	if len(types) == 0 || hasUntyped && len(types) > 1 {
		types[allTypes] = true
	}
	return slices.Sorted(maps.Keys(types))
}
