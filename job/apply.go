package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/policy"
	"scrubber/internal/purge"
	"scrubber/internal/stage"
	"scrubber/internal/usage"
	"scrubber/report"
)

// Review is a report that a person has read and wants applied.
type Review struct {
	// Report must come from report.Open, which checks that nobody has edited the CSV.
	Report *report.Contents
	// Flags name what the person has chosen to override, each as --name or --name=value. They change no setting:
	// the Config must have the same values. A row that a guard blocks is deleted only if they include the flags
	// that it needs. A protection of the reviewed run may be changed only if they include its flag.
	Flags []string
	// MissingUnsafe are the --unsafe- options that the reviewed run had and this one lacks.
	// If there are any, the purge is refused.
	MissingUnsafe []string
}

// Apply runs the stages of a report again, and purges only what both the report and the new survey would delete.
//
// Unlike the command, Apply does not inherit the report's settings: start from the Config of the reviewed run.
// Apply fails if that Config lacks a protection which the report records. It does not compare the addresses of GRQ
// and of the Iceberg catalog, or the recipe tree. The request's Stages are ignored.
func Apply(ctx context.Context, request Request, review Review) (*Result, error) {
	stored := review.Report
	if err := review.checkProtections(request.Config); err != nil {
		return nil, err
	}
	globs := slices.Concat(stored.Run.Setting("exclude"), stored.Run.Setting("iceberg.exclude"))
	session := stage.NewSession(request.Config, request.Progress)
	session.Reviewed = stored
	session.Review = policy.NewReview(stored.ID, stored.Run.Plans, globs, review.hasFlag)

	stages := stage.OfPlans(stored.Run.Plans)
	failedWithoutRows := stored.Run.State() == report.StateFailed && session.Review.Empty()
	if len(stages) == 0 || failedWithoutRows {
		return nil, usage.Errorf("%s holds no verdicts that apply can act on: make a new report with a dry run", stored.ID)
	}
	if len(review.MissingUnsafe) > 0 {
		reason := fmt.Sprintf("the reviewed run had %s, and apply inherits no --unsafe- option: "+
			"if it still holds, give it again",
			strings.Join(review.MissingUnsafe, " "))
		stages = []stage.Stage{refusedStage(stored, reason)}
	}
	return run(ctx, session, stages, request.Invocation)
}

// hasFlag reports whether a flag that a row needs was given. A value TYPE also covers every TYPE:MONTH.
func (r Review) hasFlag(needed string) bool {
	neededName, neededValue, _ := strings.Cut(needed, "=")
	return slices.ContainsFunc(r.Flags, func(flag string) bool {
		name, value, _ := strings.Cut(flag, "=")
		covers := neededValue == "" || neededValue == value || strings.HasPrefix(neededValue, value+":")
		return name == neededName && covers
	})
}

// refusedStage replaces a report's stages when their surveys cannot be repeated. It refuses each of the report's plans.
func refusedStage(stored *report.Contents, reason string) stage.Stage {
	var tasks []purge.Task
	for _, reviewed := range stored.Run.Plans {
		plan := &finding.Plan{Kind: reviewed.Kind, Stage: reviewed.Stage, Root: reviewed.Root, Refusals: []string{reason}}
		tasks = append(tasks, purge.Task{Plan: plan})
	}
	return stage.Stage{
		Name: stored.Run.Plans[0].Stage,
		Kind: stored.Kind,
		Prepare: func(_ context.Context, session *stage.Session) (stage.Work, error) {
			session.Run.Types = stored.Run.Types
			session.Run.Layout = stored.Run.Layout
			return func(context.Context) ([]purge.Task, error) { return tasks, nil }, nil
		},
	}
}
