package job

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/internal/config"
	"scrubber/internal/finding"
	"scrubber/report"
)

// review is a report that an operator has read. It bounds what a run may do.
type review struct {
	*report.Stored
	basis basis
	// planned are its rows that would change something.
	planned map[rowName]finding.Finding
}

// rowName identifies a row across runs.
type rowName struct {
	stage, root, path, uploadID string
}

func nameOf(plan *finding.Plan, f *finding.Finding) rowName {
	return rowName{plan.Stage, plan.Root, f.Path, f.UploadID}
}

func isPlanned(f *finding.Finding) bool {
	return f.Action == finding.WouldDelete || f.Action == finding.Review || f.Action == finding.WouldRewrite
}

// Apply surveys again with a report's settings, and purges only what both that report and the new survey would.
func Apply(ctx context.Context, request Request, dir string) (*Result, error) {
	stored, err := report.Open(dir)
	if err != nil {
		return nil, config.AsUsage(err)
	}
	r := &review{Stored: stored, planned: map[rowName]finding.Finding{}}
	for _, plan := range stored.Run.Plans {
		for i := range plan.Findings {
			if isPlanned(&plan.Findings[i]) {
				r.planned[nameOf(plan, &plan.Findings[i])] = plan.Findings[i]
			}
		}
	}
	request.review, request.Stages = r, r.stages()
	if len(request.Stages) == 0 || stored.Run.State() == report.StateFailed && len(r.planned) == 0 {
		return nil, config.Usagef("%s holds no verdicts that apply can act on: make a new report with a dry run", dir)
	}
	if err := r.configure(request.Config); err != nil {
		return nil, config.Usagef("%s: %w", dir, err)
	}
	return Run(ctx, request)
}

func (r *review) stages() []Stage {
	return slices.DeleteFunc(slices.Clone(stages), func(stage Stage) bool {
		return !slices.ContainsFunc(r.Run.Plans, func(plan *finding.Plan) bool { return plan.Stage == stage.Name })
	})
}

func (r *review) configure(c *config.Config) error {
	if err := takeOver(c, r.Stored); err != nil {
		return err
	}
	if r.Kind != finding.Datasets {
		return nil
	}
	if err := json.Unmarshal(r.Run.Layout, &r.basis); err != nil {
		return fmt.Errorf("its plan file lacks the layout: %w", err)
	}
	c.Datasets.Entries = r.basis.Entries
	return nil
}

// takeOver fills in the settings that nothing else gives from a report, and refuses one of another bucket.
func takeOver(c *config.Config, stored *report.Stored) error {
	for _, setting := range stored.Run.Settings {
		flag := c.Lookup(setting.Name)
		if flag == nil || flag.Changed || config.IsPerRun(flag) {
			continue
		}
		// Replace, unlike Set, does not split a value at its commas.
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			flag.Changed = list.Replace(setting.Values) == nil
		} else if err := c.Fill(setting.Name, setting.Values...); err != nil {
			return err
		}
	}
	for _, plan := range stored.Run.Plans {
		if given := "s3://" + c.Datasets.BucketName(); plan.Kind == finding.Datasets && plan.Root != given {
			return fmt.Errorf("it is a report on %s, but the settings name %s: give the right report, or leave out --bucket", plan.Root, given)
		}
	}
	return nil
}

// newExcludes returns the globs that the reviewed run did not have.
func (r *review) newExcludes(globs []string) []string {
	return slices.DeleteFunc(slices.Clone(globs), func(glob string) bool {
		return slices.ContainsFunc(r.Run.Settings, func(s report.Setting) bool { return s.Name == "exclude" && slices.Contains(s.Values, glob) })
	})
}

// restrict keeps whatever the review does not cover. Without a review it does nothing.
func (r *review) restrict(plan *finding.Plan) {
	if r == nil {
		return
	}
	for i := range plan.Findings {
		f := &plan.Findings[i]
		if !isPlanned(f) {
			continue
		}
		if reviewed, listed := r.planned[nameOf(plan, f)]; !listed {
			f.Keep(finding.Kept, "the reviewed report does not list it")
		} else if reviewed.Fingerprint != f.Fingerprint {
			f.Keep(finding.Kept, "it has changed since the reviewed report: review a new dry run")
		} else if f.Action == finding.Review {
			f.Keep(finding.WouldDelete, "")
		}
	}
}

// keepReviewedRows leaves the plans with exactly one row for each that the review planned.
func (r *review) keepReviewedRows(plans []*finding.Plan) {
	if r == nil {
		return
	}
	unseen := maps.Clone(r.planned)
	for _, plan := range plans {
		plan.Counted = nil
		plan.Findings = slices.DeleteFunc(plan.Findings, func(f finding.Finding) bool {
			_, listed := unseen[nameOf(plan, &f)]
			delete(unseen, nameOf(plan, &f))
			return !listed
		})
		plan.Notes = append(plan.Notes, "limited to what the report "+r.ID+" lists")
	}
	for _, plan := range plans {
		why := "it is gone, no longer an orphan, or outside the scope of this run"
		if plan.Failure != "" || plan.Interrupted {
			why = "the run did not get to it"
		}
		for name, row := range unseen {
			if name.stage == plan.Stage && name.root == plan.Root {
				row.Keep(finding.Kept, why)
				plan.Findings = append(plan.Findings, row)
				delete(unseen, name)
			}
		}
		slices.SortStableFunc(plan.Findings, func(a, b finding.Finding) int { return strings.Compare(a.Path, b.Path) })
	}
}
