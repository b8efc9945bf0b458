package job

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/config"
	"scrubber/internal/policy"
	"scrubber/internal/purge"
	"scrubber/internal/usage"
	"scrubber/report"
)

// Apply surveys again with a report's settings, and purges only what both that report and the new survey would.
func Apply(ctx context.Context, request Request, dir string) (*Result, error) {
	stored, err := report.Open(dir)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	cfg := request.Config
	if err := configureFrom(cfg, stored); err != nil {
		return nil, usage.Errorf("%s: %w", dir, err)
	}
	lacking, err := cfg.TakeUnsafe(stored.Run.Settings)
	if err != nil {
		return nil, usage.Errorf("%s: %w", dir, err)
	}
	globs := slices.Concat(stored.Run.Setting("exclude"), stored.Run.Setting("iceberg.exclude"))
	request.review = policy.NewReview(stored.ID, stored.Run.Plans, globs, cfg.Gives)
	request.reviewed = stored
	request.Stages = stagesOf(stored)
	if len(request.Stages) == 0 || stored.Run.State() == report.StateFailed && request.review.Empty() {
		return nil, usage.Errorf("%s holds no verdicts that apply can act on: make a new report with a dry run", dir)
	}
	if len(lacking) > 0 {
		request.Stages = []Stage{refusing(stored, fmt.Sprintf(
			"the reviewed run had %s, and apply inherits no --unsafe- option: if it still holds, give it again", strings.Join(lacking, " ")))}
	}
	return Run(ctx, request)
}

func stagesOf(stored *report.Contents) []Stage {
	return slices.DeleteFunc(slices.Clone(stages), func(stage Stage) bool {
		return !slices.ContainsFunc(stored.Run.Plans, func(plan *finding.Plan) bool { return plan.Stage == stage.Name })
	})
}

func configureFrom(c *config.Config, stored *report.Contents) error {
	if err := c.TakeOver(stored); err != nil || stored.Kind != finding.Datasets {
		return err
	}
	if err := json.Unmarshal(stored.Run.Layout, &c.Datasets.Entries); err != nil {
		return fmt.Errorf("its plan file lacks the layout: %w", err)
	}
	return nil
}

// refusing stands in for a report's stages where not even their surveys can run as they did.
func refusing(stored *report.Contents, why string) Stage {
	var tasks []purge.Task
	for _, plan := range stored.Run.Plans {
		tasks = append(tasks, purge.Task{Plan: &finding.Plan{Kind: plan.Kind, Stage: plan.Stage, Root: plan.Root, Refusals: []string{why}}})
	}
	return Stage{Name: stored.Run.Plans[0].Stage, Kind: stored.Kind, Prepare: func(_ context.Context, s *Session) (Work, error) {
		s.run.Types, s.run.Layout = stored.Run.Types, stored.Run.Layout
		return func(context.Context) ([]purge.Task, error) { return tasks, nil }, nil
	}}
}
