package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"scrubber/job"
)

// upcomingRuns is enough to show a mistake in a cron expression.
const upcomingRuns = 3

type scheduledRun = func(context.Context) (job.Outcome, error)

func newScheduleCommand(config *job.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Run every day, or on any cron schedule",
		Long: `Schedule stays up, and at each time does what scrubber run --publish does, or with --submit sends the job to Mozart.
Runs never overlap, and a failed run does not end the schedule. SIGTERM or Ctrl-C stops a run between batches and exits.`,
		Example: `  scrubber schedule --config scrubber.yaml --listen :9464
  scrubber schedule --config scrubber.yaml --cron "30 1 * * mon-fri" --timezone America/Los_Angeles --submit`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schedule, err := job.NewSchedule(config.Schedule)
			if err != nil {
				return err
			}
			prepare := prepareLocalRun
			if config.Schedule.Submit {
				prepare = prepareSubmission
			}
			run, err := prepare(cmd, config)
			if err != nil {
				return err
			}
			stop, err := schedule.Listen(cmd.Context())
			if err != nil {
				return err
			}
			defer stop()
			if err := printUpcoming(cmd.OutOrStdout(), config, schedule.Upcoming(upcomingRuns)); err != nil {
				return err
			}
			schedule.Run(cmd.Context(), run)
			return nil
		},
	}
	for _, group := range []string{job.ScheduleFlags, job.SubmitFlags, job.DatasetsFlags} {
		cmd.Flags().AddFlagSet(config.Flags(group))
	}
	return cmd
}

func prepareLocalRun(cmd *cobra.Command, config *job.Config) (scheduledRun, error) {
	if config.Submit.JobType != "" {
		slog.Warn("runs take place here: --job-type has no effect without --submit")
	}
	// Without a bucket and a GRQ there is nowhere to publish to.
	if config.Datasets.Bucket != "" {
		if err := config.Fill("publish", "true"); err != nil {
			return nil, err
		}
	}
	request := newRequest(cmd, config)
	return func(ctx context.Context) (job.Outcome, error) {
		result, err := job.Run(ctx, request)
		if result == nil {
			return job.Outcome{}, err
		}
		logFailures(result)
		return job.Outcome{State: result.State(), Totals: result.Totals()}, errors.Join(err, printResult(cmd.OutOrStdout(), config, result))
	}, job.CheckSettings(cmd.Context(), request)
}

func prepareSubmission(cmd *cobra.Command, config *job.Config) (scheduledRun, error) {
	submitter, err := job.NewSubmitter(config)
	return func(ctx context.Context) (job.Outcome, error) {
		jobs, err := submit(ctx, cmd.OutOrStdout(), config, submitter, true)
		return job.Outcome{State: job.StateOf(jobs)}, err
	}, err
}

func printUpcoming(out io.Writer, config *job.Config, times []time.Time) error {
	if config.JSON {
		return printJSON(out, map[string][]time.Time{"next_runs": times})
	}
	kind := "dry runs"
	if config.AutoPurge {
		kind = "purges"
	}
	_, err := fmt.Fprintf(out, "Next %s:\n", kind)
	for _, next := range times {
		_, _ = fmt.Fprintln(out, " ", next.Format("Mon 2006-01-02 15:04:05 MST"))
	}
	return err
}
