package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/display"
	"scrubber/internal/hysds/worker"
	"scrubber/internal/settings"
)

func newSubmitCommand(s *settings.Settings) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit",
		Short: "Send the job to Mozart, to run on HySDS's workers",
		Long: `Submit queues the installed job: one for each --dataset-type, or with --shards one for each range of keys.
It sends what to scan and the guards. The worker uses its own datasets.json, GRQ and credentials.

With --wait it follows the jobs, and exits as scrubber run would have.`,
		Example: `  scrubber submit --mozart-url https://mozart:8888 --job-type job-scrubber:v1.0.0 \
    --bucket my-archive --wait
  scrubber submit --config scrubber.yaml --shards 8 --auto-purge`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			submission, err := newSubmission(cmd, s)
			if err != nil {
				return err
			}
			logWarnings(s)
			submission.wait = wait
			jobs, err := submission.send(cmd.Context())
			if err != nil || !wait {
				return err
			}
			return exitFor(worker.WorstState(jobs))
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the jobs until they end")
	addFlags(cmd, s.Flags.Submit, s.Flags.Datasets)
	return cmd
}

// submission sends a run to Mozart and prints its jobs.
type submission struct {
	submitter *worker.Submitter
	out       io.Writer
	asJSON    bool
	// wait follows the jobs until they end.
	wait bool
}

func newSubmission(cmd *cobra.Command, s *settings.Settings) (submission, error) {
	cfg := s.Config()
	submitter, err := worker.NewSubmitter(cfg, s.JobParameters())
	return submission{submitter: submitter, out: cmd.OutOrStdout(), asJSON: cfg.JSON}, err
}

// send prints the jobs that Mozart accepted, even if a later one or the wait fails.
func (s submission) send(ctx context.Context) ([]worker.Submitted, error) {
	jobs, err := s.submitter.Submit(ctx)
	if len(jobs) == 0 {
		return nil, err
	}
	if err == nil && s.wait {
		err = s.submitter.Wait(ctx, jobs)
	}
	return jobs, errors.Join(err, printValue(s.out, s.asJSON, submittedJobs{jobs}, formatJobs))
}

type submittedJobs struct {
	Jobs []worker.Submitted `json:"jobs"`
}

func formatJobs(submitted submittedJobs) string {
	var text strings.Builder
	for _, job := range submitted.Jobs {
		line := fmt.Sprintf("%s  %s  %s  %s", job.ID, job.Name, job.Status, strings.Join(job.Messages, "; "))
		fmt.Fprintln(&text, display.Printable(strings.TrimSpace(line)))
	}
	return text.String()
}
