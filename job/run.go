package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"scrubber/internal/finding"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/report"
)

// Stage is one kind of work that a run can do.
type Stage struct {
	// Name is the Stage of its plans.
	Name string
	Kind finding.Kind
	// Configured reports whether the settings ask `scrubber run` for this stage.
	Configured func(*Config) bool
	// Prepare checks the settings, changes nothing, and returns the work. Every stage is prepared before any begins.
	Prepare func(context.Context, *Session) (Work, error)
}

// Work surveys, hands each plan to Session.Execute, and returns the plans: with an error, those that it has.
type Work func(context.Context) ([]*finding.Plan, error)

// stages are all that there are, in the order of a run.
var stages = []Stage{
	datasetsStage,
	CleanupStage,
	CompactStage,
	PartitionsStage,
	FilesStage,
	IcebergOrphans, IcebergRewrite, IcebergDrop,
}

// Request is one invocation.
type Request struct {
	// Command names it in the report.
	Command string
	Version string
	Config  *Config
	// Stages defaults to those that the settings ask for.
	Stages []Stage
	// Progress is where meters are drawn, or nil.
	Progress io.Writer

	review *review
}

// Result is what a run found and did, and where its reports are.
type Result struct {
	report.Run
	Reports []report.Written
}

// Session is what the stages of one run share.
type Session struct {
	Request
	Connection *store.Connection

	run       report.Run
	publisher *publisher
	// grqRequests, if set, counts the requests to GRQ.
	grqRequests func() int64
}

// Run does the stages and writes the reports. What fails once work has begun is in the result's plans;
// a result is returned whenever there is one, also beside an error about its reports.
func Run(ctx context.Context, request Request) (*Result, error) {
	s := newSession(request)
	work, err := s.prepare(ctx)
	if err != nil {
		return nil, err
	}
	for i, stage := range s.Stages {
		plans, err := work[i](ctx)
		if errors.As(err, new(UsageError)) && len(plans)+len(s.run.Plans) == 0 {
			return nil, err
		}
		if err != nil {
			plans = append(plans, incompletePlan(ctx, stage, err))
		}
		s.run.Plans = append(s.run.Plans, plans...)
		if ctx.Err() != nil && i+1 < len(s.Stages) {
			s.run.Plans = append(s.run.Plans, incompletePlan(ctx, s.Stages[i+1], ctx.Err()))
			break
		}
	}
	return s.finish(ctx)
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
		s.Stages = slices.DeleteFunc(slices.Clone(stages), func(stage Stage) bool { return !stage.Configured(s.Config) })
	}
	if len(s.Stages) == 0 {
		return nil, Usagef("there is nothing to do: give --bucket and --grq-url, or a --config that names a stage. To see it work first, try scrubber demo")
	}
	if s.Config.Rate < 0 {
		return nil, Usagef("--rate cannot be negative")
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
	return work, AsUsage(report.CheckWritable(s.Config.Out))
}

func incompletePlan(ctx context.Context, stage Stage, err error) *finding.Plan {
	plan := &finding.Plan{Kind: stage.Kind, Stage: stage.Name}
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

// Execute purges a plan, or in a dry run leaves it. It fills in what p takes from the settings.
func (s *Session) Execute(ctx context.Context, plan *finding.Plan, p purge.Purge) {
	s.review.restrict(plan)
	p.AutoPurge, p.Rate = s.Config.AutoPurge, s.Config.Rate
	if p.Lock == nil {
		p.Lock = purge.Lease{Store: p.Store, Scope: p.Scope, Wait: s.Config.LeaseWait}
	}
	if p.AutoPurge {
		meter := progress.Start(s.Progress, "deleting", "objects")
		defer meter.Done()
		var total int64
		for _, f := range plan.With(finding.WouldDelete) {
			if p.Only == nil || p.Only(f) {
				total += f.Objects
			}
		}
		meter.SetTotal(total)
		p.Progress = meter.Add
	}
	p.Execute(ctx, plan)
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
	s.review.keepReviewedRows(s.run.Plans)
	for _, plan := range s.run.Plans {
		// A survey that broke off never reached Execute, but its report must not call the run a dry one.
		plan.Executed = plan.Executed || s.Config.AutoPurge && (plan.Failure != "" || plan.Interrupted)
	}
	s.run.Finished, s.run.Settings = time.Now().UTC(), s.Config.settings()
	counts := s.Connection.Requests.Counts()
	for _, operation := range slices.Sorted(maps.Keys(counts)) {
		s.run.Requests = append(s.run.Requests, report.RequestCount{Name: operation, Count: counts[operation]})
	}
	if s.grqRequests != nil {
		s.run.Requests = append(s.run.Requests, report.RequestCount{Name: "GRQ", Count: s.grqRequests()})
	}
	written, err := report.Write(s.Config.Out, s.run)
	if err != nil {
		err = errors.Join(err, s.pointToJournals())
	}
	err = errors.Join(err, s.publish(ctx, written))
	return &Result{Run: s.run, Reports: written}, err
}
