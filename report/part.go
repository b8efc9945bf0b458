package report

import (
	"iter"
	"maps"
	"slices"

	"scrubber/internal/finding"
)

// allTypes names the datasets report that belongs to no one type.
const allTypes = "all"

// part is the share of a run that goes into one report.
type part struct {
	kind finding.Kind
	// name is the dataset type, or the kind.
	name     string
	sections []*section
}

// section is the share of one plan in a part. It points into the plan, since findings are too many to copy.
type section struct {
	plan    *finding.Plan
	rows    []*finding.Finding
	counted []finding.Tally
}

func whole(plans []*finding.Plan) []*section {
	sections := make([]*section, len(plans))
	for i, plan := range plans {
		rows := make([]*finding.Finding, len(plan.Findings))
		for j := range rows {
			rows[j] = &plan.Findings[j]
		}
		sections[i] = &section{plan: plan, rows: rows, counted: plan.Counted}
	}
	return sections
}

func rowsOf(sections []*section) iter.Seq2[*finding.Plan, *finding.Finding] {
	return func(yield func(*finding.Plan, *finding.Finding) bool) {
		for _, s := range sections {
			for _, row := range s.rows {
				if !yield(s.plan, row) {
					return
				}
			}
		}
	}
}

// split deals a run's plans out to its reports.
func split(run Run) []*part {
	var kinds []finding.Kind
	plans := map[finding.Kind][]*finding.Plan{}
	for _, plan := range run.Plans {
		if plans[plan.Kind] == nil {
			kinds = append(kinds, plan.Kind)
		}
		plans[plan.Kind] = append(plans[plan.Kind], plan)
	}
	var parts []*part
	for _, kind := range kinds {
		if kind == finding.Datasets {
			parts = append(parts, splitByType(plans[kind], run.Types)...)
		} else {
			parts = append(parts, &part{kind: kind, name: string(kind), sections: whole(plans[kind])})
		}
	}
	return parts
}

func splitByType(plans []*finding.Plan, asked []string) []*part {
	types := typesIn(plans, asked)
	parts := make([]*part, len(types))
	byType := map[string]*part{}
	for i, name := range types {
		parts[i] = &part{kind: finding.Datasets, name: name}
		byType[name] = parts[i]
		for _, plan := range plans {
			parts[i].sections = append(parts[i].sections, &section{plan: plan})
		}
	}
	if byType[""] = byType[allTypes]; len(parts) == 1 {
		byType[""] = parts[0]
	}
	for i, plan := range plans {
		for j := range plan.Findings {
			s := byType[plan.Findings[j].Group].sections[i]
			s.rows = append(s.rows, &plan.Findings[j])
		}
		for _, tally := range plan.Counted {
			s := byType[tally.Group].sections[i]
			s.counted = append(s.counted, tally)
		}
	}
	return parts
}

// typesIn names the datasets reports: a type each, and allTypes if something has no type to go with.
func typesIn(plans []*finding.Plan, asked []string) []string {
	types := map[string]bool{}
	for _, name := range asked {
		types[name] = true
	}
	for _, plan := range plans {
		for i := range plan.Findings {
			types[plan.Findings[i].Group] = true
		}
		for _, tally := range plan.Counted {
			types[tally.Group] = true
		}
	}
	untyped := types[""]
	delete(types, "")
	if len(types) == 0 || untyped && len(types) > 1 {
		types[allTypes] = true
	}
	return slices.Sorted(maps.Keys(types))
}
