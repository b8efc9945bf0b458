package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/hysds/worker"
	"scrubber/internal/schedule"
	"scrubber/job"
)

// upcomingRuns is enough to show a mistake in a cron expression.
const upcomingRuns = 3

func newScheduleCommand(cfg *config.Config, loadAgain func() (*config.Config, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Run every day, or on any cron schedule",
		Long: `Schedule stays up, and at each time does what scrubber run --publish does, or with --submit sends the job to Mozart.
It reads the config file again before each run, and is the only command for which auto-purge in that file holds.
Runs never overlap, and a failed run does not end the schedule. SIGTERM or Ctrl-C stops a run between batches and exits.`,
		Example: `  scrubber schedule --config scrubber.yaml --listen :9464
  scrubber schedule --config scrubber.yaml --cron "30 1 * * mon-fri" --timezone America/Los_Angeles --submit`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.AllowStoredPurge()
			times, err := schedule.New(cfg.Schedule)
			if err != nil {
				return err
			}
			if _, err := prepareRun(cmd.Context(), cmd, cfg); err != nil {
				return err
			}
			stop, err := times.Listen(cmd.Context())
			if err != nil {
				return err
			}
			defer stop()
			if err := printUpcoming(cmd.OutOrStdout(), cfg, times.Upcoming(upcomingRuns)); err != nil {
				return err
			}
			settings := schedule.NewSettings(cfg, loadAgain)
			times.Run(cmd.Context(), func(ctx context.Context) (schedule.Work, error) {
				return settings.Prepare(ctx, func(current *config.Config) (schedule.Work, error) { return prepareRun(ctx, cmd, current) })
			})
			return nil
		},
	}
	for _, group := range []string{config.ScheduleFlags, config.SubmitFlags, config.DatasetsFlags} {
		cmd.Flags().AddFlagSet(cfg.Flags(group))
	}
	return cmd
}

func prepareRun(ctx context.Context, cmd *cobra.Command, cfg *config.Config) (schedule.Work, error) {
	if cfg.Schedule.Submit {
		return prepareSubmission(cmd, cfg)
	}
	return prepareLocalRun(ctx, cmd, cfg)
}

func prepareLocalRun(ctx context.Context, cmd *cobra.Command, cfg *config.Config) (schedule.Work, error) {
	if cfg.Submit.JobType != "" {
		slog.Warn("runs take place here: --job-type has no effect without --submit")
	}
	// Without a bucket and a GRQ there is nowhere to publish to.
	if len(cfg.Datasets.Buckets) > 0 {
		if err := cfg.Fill("publish", "true"); err != nil {
			return nil, err
		}
	}
	request := newRequest(cmd, cfg)
	return func(ctx context.Context) (schedule.Outcome, error) {
		result, err := job.Run(ctx, request)
		if result == nil {
			return schedule.Outcome{}, err
		}
		logFailures(result)
		return schedule.Outcome{State: result.State(), Totals: result.Totals()}, errors.Join(err, printResult(cmd.OutOrStdout(), cfg, result))
	}, job.CheckSettings(ctx, request)
}

func prepareSubmission(cmd *cobra.Command, cfg *config.Config) (schedule.Work, error) {
	submitter, err := worker.NewSubmitter(cfg)
	return func(ctx context.Context) (schedule.Outcome, error) {
		jobs, err := submit(ctx, cmd.OutOrStdout(), cfg, submitter, true)
		return schedule.Outcome{State: worker.StateOf(jobs)}, err
	}, err
}

func printUpcoming(out io.Writer, cfg *config.Config, times []time.Time) error {
	if cfg.JSON {
		return printJSON(out, map[string][]time.Time{"next_runs": times})
	}
	kind := "dry runs"
	if cfg.AutoPurge {
		kind = "purges"
	}
	_, err := fmt.Fprintf(out, "Next %s:\n", kind)
	for _, next := range times {
		_, _ = fmt.Fprintln(out, " ", next.Format("Mon 2006-01-02 15:04:05 MST"))
	}
	return err
}
