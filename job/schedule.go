package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
	_ "time/tzdata" // The static binary may run where there is no zone database.

	"github.com/robfig/cron/v3"
	"github.com/spf13/pflag"

	"scrubber/report"
)

// ScheduleFlags is the group of settings for running on a schedule.
const ScheduleFlags = "schedule"

// ScheduleConfig says when to run.
type ScheduleConfig struct {
	Cron      string
	TimeZone  string
	Listen    string
	Submit    bool
	Now       bool
	TimeLimit time.Duration
}

func (s *ScheduleConfig) define(flags *pflag.FlagSet) {
	flags.StringVar(&s.Cron, "cron", "0 3 * * *", "when to run: a cron `expression`, @daily or @every 12h")
	flags.StringVar(&s.TimeZone, "timezone", "UTC", "time `zone` of --cron, such as America/Los_Angeles or Local")
	flags.StringVar(&s.Listen, "listen", "", "serve /healthz and /metrics on this `address`, such as :9464")
	flags.BoolVar(&s.Submit, "submit", false, "send each run to Mozart and wait for it, instead of running here")
	flags.BoolVar(&s.Now, "now", false, "also run once at the start")
	flags.Var(newDuration(&s.TimeLimit, 20*time.Hour), "time-limit", "stop a run here that takes longer than this; 0 for never")
	mark(flags, perRun, "cron", "timezone", "listen", "submit", "now", "time-limit")
}

// Outcome is how one scheduled run ended.
type Outcome struct {
	State report.State
	// Totals are unknown of a run on Mozart.
	Totals []report.Total
}

// succeeded is false of a refused purge too: somebody has to look at it.
func (o Outcome) succeeded() bool {
	return o.State != report.StateFailed && o.State != report.StateInterrupted && o.State != report.StateRefused
}

// Schedule starts a run at each of its times.
type Schedule struct {
	config  ScheduleConfig
	times   cron.Schedule
	zone    *time.Location
	metrics *metrics
}

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// NewSchedule checks the settings.
func NewSchedule(config ScheduleConfig) (*Schedule, error) {
	s := &Schedule{config: config, metrics: newMetrics()}
	var err error
	if s.zone, err = time.LoadLocation(strings.TrimSpace(config.TimeZone)); err != nil {
		return nil, Usagef("--timezone %q is unknown: write a name such as UTC or America/Los_Angeles", config.TimeZone)
	}
	// The parser takes what precedes the first space for a zone, and panics if there is none.
	if s.times, err = cronParser.Parse(spaced(config.Cron)); err != nil {
		return nil, Usagef("--cron %q: %w; write MINUTE HOUR DAY MONTH WEEKDAY, such as \"0 3 * * *\"", config.Cron, err)
	}
	if s.after(time.Now()).IsZero() {
		return nil, Usagef("--cron %q names no time in the next five years", config.Cron)
	}
	return s, nil
}

func spaced(expression string) string {
	expression = strings.Join(strings.Fields(expression), " ")
	if strings.Contains(expression, "TZ=") {
		return expression + " "
	}
	return expression
}

func (s *Schedule) after(moment time.Time) time.Time { return s.times.Next(moment.In(s.zone)) }

// Upcoming returns the next times.
func (s *Schedule) Upcoming(count int) []time.Time {
	var times []time.Time
	for next := s.after(time.Now()); len(times) < count && !next.IsZero(); next = s.after(next) {
		times = append(times, next)
	}
	return times
}

// Run calls run at each time, until ctx ends and the run under way has returned. A time that passes during a run is skipped.
func (s *Schedule) Run(ctx context.Context, run func(context.Context) (Outcome, error)) {
	next := s.after(time.Now())
	if s.config.Now {
		next = time.Now()
	}
	for !next.IsZero() {
		s.metrics.next.Set(float64(next.Unix()))
		if !sleepUntil(ctx, next) {
			return
		}
		s.once(ctx, run)
		if ctx.Err() != nil {
			return
		}
		skipped := 0
		for next = s.after(next); !next.IsZero() && next.Before(time.Now()); next = s.after(next) {
			skipped++
		}
		if skipped > 0 {
			s.metrics.skipped.Add(float64(skipped))
			slog.Warn("times that came during the run were skipped", "count", skipped)
		}
		slog.Info("next run", "at", next.Format(time.RFC3339))
	}
}

// sleepUntil looks at the clock every minute, since a timer stands still while the machine is suspended.
func sleepUntil(ctx context.Context, moment time.Time) bool {
	for moment = moment.Round(0); ctx.Err() == nil && time.Now().Before(moment); {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(moment), time.Minute)):
		}
	}
	return ctx.Err() == nil
}

func (s *Schedule) once(ctx context.Context, run func(context.Context) (Outcome, error)) {
	// A job on Mozart has a limit of its own, and to stop waiting for it would let the next run overlap it.
	if s.config.TimeLimit > 0 && !s.config.Submit {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.config.TimeLimit)
		defer cancel()
	}
	started := time.Now()
	slog.Info("run started")
	s.metrics.running.Set(1)
	outcome, err := run(ctx)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && !outcome.succeeded() {
		err = errors.Join(err, fmt.Errorf("it reached its --time-limit of %s", s.config.TimeLimit))
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled) && err != nil:
		outcome.State = report.StateInterrupted
		slog.Warn("run stopped", "cause", err)
	case err != nil:
		outcome.State = report.StateFailed
		slog.Error("run failed", "cause", err)
	}
	took := time.Since(started)
	s.metrics.record(outcome, took)
	slog.Info("run ended", "state", outcome.State, "took", took.Round(time.Millisecond))
}

// CheckSettings finds the mistakes that would fail every run, now rather than at night. A server that is down is none of them.
func CheckSettings(ctx context.Context, request Request) error {
	_, err := newSession(request).prepare(ctx)
	if err != nil && !errors.As(err, new(UsageError)) {
		slog.Warn("a run would fail at present", "cause", err)
		return nil
	}
	return err
}
