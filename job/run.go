// Package job wires the surveyors, the purge and the report into one run.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"scrubber/finding"
	"scrubber/grq"
	"scrubber/internal/config"
	"scrubber/internal/policy"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
	"scrubber/report"
)

// Stage is one kind of work that a run can do.
type Stage struct {
	// Name is the Stage of its plans.
	Name string
	Kind finding.Kind
	// Configured reports whether the settings ask `scrubber run` for this stage.
	Configured func(*config.Config) bool
	// Prepare checks the settings, changes nothing, and returns the work. Every stage is prepared before any begins.
	Prepare func(context.Context, *Session) (Work, error)
	// DeletesNothing says that its work makes its own changes, after the purges of the other stages.
	DeletesNothing bool
}

// Work surveys, and returns a task for each plan: with an error, those that it has.
type Work func(context.Context) ([]purge.Task, error)

// stages are all that there are, in the order of a run.
var stages = []Stage{
	DatasetsStage,
	CleanupStage,
	CompactStage,
	PartitionsStage,
	FilesStage,
	IcebergOrphans, IcebergRewrite, IcebergDrop,
}

// ConfiguredStages returns the stages that the settings ask `scrubber run` for.
func ConfiguredStages(cfg *config.Config) []Stage {
	return slices.DeleteFunc(slices.Clone(stages), func(stage Stage) bool { return !stage.Configured(cfg) })
}

// Request is one invocation.
type Request struct {
	// Command names it in the report.
	Command string
	Version string
	Config  *config.Config
	// Stages defaults to those that the settings ask for.
	Stages []Stage
	// Progress is where meters are drawn, or nil.
	Progress io.Writer

	// Rewrite commits a rewrite of manifests without --auto-purge.
	Rewrite bool

	// Remote says that the report is read on another machine, where this one's config file and profile mean nothing.
	Remote bool

	// reviewed and review are set for apply.
	reviewed *report.Contents
	review   *policy.Review
}

// Result is what a run found and did, and where its reports are.
type Result struct {
	report.Run
	Reports []report.Report
}

// Session is what the stages of one run share.
type Session struct {
	Request
	Connection *store.Connection

	run        report.Run
	publisher  *publisher
	policy     *policy.Policy
	grqClients []*grq.Client
	// closers let go of what the tasks need until their purges are over.
	closers []func()
}

// Run does the stages and writes the reports. What fails once work has begun is in the result's plans;
// a result is returned whenever there is one, also beside an error about its reports.
func Run(ctx context.Context, request Request) (*Result, error) {
	s := newSession(request)
	defer s.close()
	work, err := s.prepare(ctx)
	if err != nil {
		return nil, err
	}
	// Some protections judge the whole run, so nothing goes before every survey is done.
	tasks, err := s.do(ctx, work, false)
	if err != nil {
		return nil, err
	}
	s.purge(ctx, tasks)
	if _, err := s.do(ctx, work, true); err != nil {
		return nil, err
	}
	return s.finish(ctx)
}

// purge applies the operator's protections to the tasks of a run, and then carries them out.
func (s *Session) purge(ctx context.Context, tasks []purge.Task) {
	options := s.purgeOptions()
	purge.Inspect(ctx, options, tasks...)
	s.policy.Apply(tasks, options.AutoPurge)
	if options.AutoPurge {
		meter := progress.Start(s.Progress, "deleting", "objects")
		defer meter.Done()
		meter.SetTotal(objectsToDelete(tasks))
		options.Progress = meter.Add
	}
	purge.Execute(ctx, options, tasks...)
}

func objectsToDelete(tasks []purge.Task) (total int64) {
	for _, task := range tasks {
		for _, f := range task.Plan.With(finding.WouldDelete) {
			total += f.Objects
		}
	}
	return total
}

func (s *Session) purgeOptions() purge.Options {
	return purge.Options{
		AutoPurge: s.Config.AutoPurge, Rate: s.Config.Rate, LeaseWait: s.Config.LeaseWait, TrashFor: s.Config.TrashFor, RestoreCommand: s.restoreCommand,
	}
}

// do runs the stages that delete, or those that do not, and adds their plans to the run.
func (s *Session) do(ctx context.Context, work []Work, deletesNothing bool) (all []purge.Task, _ error) {
	for i, stage := range s.Stages {
		if stage.DeletesNothing != deletesNothing {
			continue
		}
		if ctx.Err() != nil && len(s.run.Plans) > 0 {
			s.run.Plans = append(s.run.Plans, s.incompletePlan(ctx, stage, ctx.Err()))
			break
		}
		tasks, err := work[i](ctx)
		if usage.Is(err) && len(tasks)+len(s.run.Plans) == 0 {
			return nil, err
		}
		if err != nil {
			tasks = append(tasks, purge.Task{Plan: s.incompletePlan(ctx, stage, err)})
		}
		for _, task := range tasks {
			s.run.Plans = append(s.run.Plans, task.Plan)
		}
		all = append(all, tasks...)
	}
	return all, nil
}

func (s *Session) close() {
	for _, closer := range s.closers {
		closer()
	}
}

func newSession(request Request) *Session {
	return &Session{
		Request:    request,
		Connection: &store.Connection{Connection: request.Config.Connection},
		run:        report.Run{Command: request.Command, Version: request.Version, Started: time.Now().UTC()},
	}
}

func (s *Session) prepare(ctx context.Context) ([]Work, error) {
	if s.Stages == nil {
		s.Stages = ConfiguredStages(s.Config)
	}
	if len(s.Stages) == 0 {
		return nil, usage.Errorf("there is nothing to do: give --bucket and --grq-url, or a --config that names a stage. To see it work first, try scrubber demo")
	}
	if s.Config.Rate < 0 {
		return nil, usage.Errorf("--rate cannot be negative")
	}
	if err := s.loadPolicy(); err != nil {
		return nil, err
	}
	work := make([]Work, len(s.Stages))
	for i, stage := range s.Stages {
		var err error
		if work[i], err = stage.Prepare(ctx, s); err != nil {
			return nil, err
		}
	}
	var err error
	if s.publisher, err = s.newPublisher(ctx); err != nil {
		return nil, err
	}
	return work, usage.Wrap(report.CheckWritable(s.Config.Out))
}

func (s *Session) loadPolicy() (err error) {
	s.policy, err = s.Config.Policy(s.review)
	return err
}

func (s *Session) incompletePlan(ctx context.Context, stage Stage, err error) *finding.Plan {
	plan := &finding.Plan{Kind: stage.Kind, Stage: stage.Name, Executed: s.Config.AutoPurge}
	markIncomplete(ctx, plan, err)
	return plan
}

// markIncomplete records why a survey gave no verdicts.
func markIncomplete(ctx context.Context, plan *finding.Plan, err error) {
	if plan.Interrupted = ctx.Err() != nil; plan.Interrupted {
		plan.Warnings = append(plan.Warnings, "the "+plan.Stage+" survey was stopped before it had its verdicts")
	} else {
		plan.Failure = err.Error()
	}
}

// pointToJournals tells where the record of a purge is, for when its report could not be written.
func (s *Session) pointToJournals() (err error) {
	for _, plan := range s.run.Plans {
		for _, journal := range plan.Journals {
			err = errors.Join(err, fmt.Errorf("what was deleted is recorded in %s/%s, which scrubber restore takes too", plan.Root, journal))
		}
	}
	return err
}

func (s *Session) finish(ctx context.Context) (*Result, error) {
	s.review.Trim(s.run.Plans)
	for _, plan := range s.run.Plans {
		plan.Warnings = append(s.Config.Warnings(), plan.Warnings...)
	}
	s.run.Finished, s.run.Settings = time.Now().UTC(), s.Config.Settings()
	s.run.Overrides = s.Config.Overrides()
	s.run.Flags = s.Config.FollowUp()
	if s.Remote {
		s.run.Flags.Connect = nil
	}
	s.run.Limits = report.Limits(s.policy.Limits)
	counts := s.Connection.Requests.Counts()
	for _, operation := range slices.Sorted(maps.Keys(counts)) {
		s.run.Requests = append(s.run.Requests, report.RequestCount{Name: operation, Count: counts[operation]})
	}
	if len(s.grqClients) > 0 {
		var count int64
		for _, client := range s.grqClients {
			count += client.Requests()
		}
		s.run.Requests = append(s.run.Requests, report.RequestCount{Name: "GRQ", Count: count})
	}
	written, err := report.Write(s.Config.Out, s.run)
	if err != nil {
		err = errors.Join(err, s.pointToJournals())
	}
	err = errors.Join(err, s.publish(ctx, written))
	return &Result{Run: s.run, Reports: written}, err
}
