package report

import (
	"iter"
	"maps"
	"slices"

	"scrubber/finding"
)

// allTypes names the datasets report that belongs to no one type.
const allTypes = "all"

// part is the share of a run that goes into one report.
type part struct {
	kind finding.Kind
	// name is the dataset type, or the kind.
	name string
	// bucket is set for datasets, in a run of several buckets.
	bucket   string
	sections []*section
}

// section is the share of one plan in a part. It points into the plan, since findings are too many to copy.
type section struct {
	plan    *finding.Plan
	rows    []*finding.Finding
	counted []finding.Tally
	// excesses are those of the plan that concern the part.
	excesses []finding.ExceededLimit
}

func (s *section) refusals() []string {
	refusals := slices.Clone(s.plan.Refusals)
	for _, excess := range s.excesses {
		refusals = append(refusals, excess.Reason)
	}
	return refusals
}

func whole(plans []*finding.Plan) []*section {
	sections := make([]*section, len(plans))
	for i, plan := range plans {
		rows := make([]*finding.Finding, len(plan.Findings))
		for j := range rows {
			rows[j] = &plan.Findings[j]
		}
		sections[i] = &section{plan: plan, rows: rows, counted: plan.Counted, excesses: plan.Exceeded}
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
		if kind != finding.Datasets {
			parts = append(parts, &part{kind: kind, name: string(kind), sections: whole(plans[kind])})
			continue
		}
		for _, plan := range plans[kind] {
			for _, p := range splitByType(plan, run.Types) {
				if len(plans[kind]) > 1 {
					p.bucket, _ = bucketAndPrefix(plan.Root)
				}
				parts = append(parts, p)
			}
		}
	}
	return parts
}

func splitByType(plan *finding.Plan, asked []string) []*part {
	types := typesIn(plan, asked)
	parts := make([]*part, len(types))
	byType := map[string]*section{}
	for i, name := range types {
		s := &section{plan: plan}
		s.excesses = slices.DeleteFunc(slices.Clone(plan.Exceeded), func(excess finding.ExceededLimit) bool { return !excess.Covers(name) })
		byType[name] = s
		parts[i] = &part{kind: finding.Datasets, name: name, sections: []*section{s}}
	}
	if byType[""] = byType[allTypes]; len(parts) == 1 {
		byType[""] = parts[0].sections[0]
	}
	for i := range plan.Findings {
		s := byType[plan.Findings[i].Group]
		s.rows = append(s.rows, &plan.Findings[i])
	}
	for _, tally := range plan.Counted {
		s := byType[tally.Group]
		s.counted = append(s.counted, tally)
	}
	return parts
}

// typesIn names the datasets reports: a type each, and allTypes if something has no type to go with.
func typesIn(plan *finding.Plan, asked []string) []string {
	types := map[string]bool{}
	for _, name := range asked {
		types[name] = true
	}
	for i := range plan.Findings {
		types[plan.Findings[i].Group] = true
	}
	for _, tally := range plan.Counted {
		types[tally.Group] = true
	}
	untyped := types[""]
	delete(types, "")
	if len(types) == 0 || untyped && len(types) > 1 {
		types[allTypes] = true
	}
	return slices.Sorted(maps.Keys(types))
}
