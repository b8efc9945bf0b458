package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/hysds/worker"
)

func newSubmitCommand(cfg *config.Config) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit",
		Short: "Send the job to Mozart, to run on HySDS's workers",
		Long: `Submit queues the installed job: one for each --dataset-type, or with --shards one for each range of keys.
It sends what to scan and the guards. The worker uses its own datasets.json, GRQ and credentials.

With --wait it follows the jobs, and exits as scrubber run would have.`,
		Example: `  scrubber submit --mozart-url https://mozart:8888 --job-type job-scrubber:v1.0.0 --bucket my-archive --wait
  scrubber submit --config scrubber.yaml --shards 8 --auto-purge`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			submitter, err := worker.NewSubmitter(cfg)
			if err != nil {
				return err
			}
			logWarnings(cfg)
			jobs, err := submit(cmd.Context(), cmd.OutOrStdout(), cfg, submitter, wait)
			if err != nil || !wait {
				return err
			}
			return exitFor(worker.StateOf(jobs))
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the jobs until they end")
	cmd.Flags().AddFlagSet(cfg.Flags(config.SubmitFlags))
	cmd.Flags().AddFlagSet(cfg.Flags(config.DatasetsFlags))
	return cmd
}

// submit prints the jobs that Mozart took, whatever goes wrong afterwards.
func submit(ctx context.Context, out io.Writer, cfg *config.Config, submitter *worker.Submitter, wait bool) ([]worker.Submitted, error) {
	jobs, err := submitter.Submit(ctx)
	if len(jobs) == 0 {
		return nil, err
	}
	if err == nil && wait {
		err = submitter.Wait(ctx, jobs)
	}
	if cfg.JSON {
		return jobs, errors.Join(err, printJSON(out, map[string][]worker.Submitted{"jobs": jobs}))
	}
	var text strings.Builder
	for _, one := range jobs {
		line := fmt.Sprintf("%s  %s  %s  %s", one.ID, one.Name, one.Status, strings.Join(one.Messages, "; "))
		fmt.Fprintln(&text, display.Printable(strings.TrimSpace(line)))
	}
	_, printErr := io.WriteString(out, text.String())
	return jobs, errors.Join(err, printErr)
}
