package job

import (
	"context"
	"log/slog"

	"scrubber/internal/store"
	"scrubber/internal/usage"
	"scrubber/report"
)

// Setup is what a run with some settings would work with.
type Setup struct {
	Stages     []Stage
	Connection *store.Connection
	// Surveyors has one for each bucket of the datasets stage. None has opened its bucket yet.
	Surveyors []*BucketSurvey
	// LocateReport, which is nil without --publish, finds where the next report would go.
	LocateReport func(context.Context) (report.Destination, error)
}

// Prepare checks the settings as a run does before it begins.
func Prepare(ctx context.Context, request Request) (*Setup, error) {
	s := newSession(request)
	_, err := s.prepare(ctx)
	setup := &Setup{Stages: s.Stages, Connection: s.Connection}
	if err == nil && DatasetsStage.Configured(s.Config) {
		setup.Surveyors, err = s.newSurveyors(ctx)
	}
	if s.publisher != nil {
		setup.LocateReport = func(ctx context.Context) (report.Destination, error) { return s.publisher.Locate(ctx, nextReportID()) }
	}
	return setup, err
}

// CheckSettings finds the mistakes that would fail every run, now rather than at night. A server that is down is none of them.
func CheckSettings(ctx context.Context, request Request) error {
	_, err := newSession(request).prepare(ctx)
	if err != nil && !usage.Is(err) {
		slog.Warn("a run would fail at present", "cause", err)
		return nil
	}
	return err
}
