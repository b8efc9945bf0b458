package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"scrubber/internal/credentials"
	"scrubber/internal/datasets"
	"scrubber/internal/hysds"
	"scrubber/internal/hysds/worker"
	"scrubber/internal/settings"
)

// jobFolder is the job's work folder, in which the worker starts the command.
const jobFolder hysds.JobFolder = "."

func newJobCommand(s *settings.Settings) *cobra.Command {
	var stages []string
	cmd := &cobra.Command{
		Use:   "job",
		Short: "Run as a HySDS job: the command that a worker starts",
		Long: `Job takes its parameters from _context.json, and the cluster's settings from datasets.json and
celeryconfig.py, all in the current folder. It leaves the report there for the worker to publish.

A worker publishes only after exit code 0, so every run with a report exits 0. Its outcome is in the report's
metadata and in _alt_msg.txt. Any other failure is in _alt_error.txt.`,
		Example: `  echo '{"bucket": "my-archive", "dataset_type": "slc", "auto_purge": false}' > _context.json
  scrubber job --grq-url http://grq:9200`,
		Args: cobra.NoArgs,
		// Parameters take precedence over the config file, so they are read before the root command loads it.
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if err := s.LoadJobParameters(jobFolder); err != nil {
				return writeJobError(err)
			}
			// A job for some types or for one shard is one of several. They must not all repeat the other stages.
			if scope := s.Config().Datasets; len(scope.Types) > 0 || scope.Shard.Position != "" {
				stages = []string{datasets.Stage}
			}
			return writeJobError(cmd.Root().PersistentPreRunE(cmd, args))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return writeJobError(runJob(cmd, s, stages)) },
	}
	addFlags(cmd, s.Flags.Datasets)
	return cmd
}

func runJob(cmd *cobra.Command, s *settings.Settings, stages []string) error {
	if err := s.LoadWorkerFiles(jobFolder); err != nil {
		return err
	}
	request := newRequest(cmd, s, stages...)
	result, err := worker.Run(cmd.Context(), jobFolder, request)
	if err != nil {
		return err
	}
	logFailures(result)
	if err := printResult(cmd.OutOrStdout(), request.Config.JSON, result); err != nil {
		slog.Warn("the summary is only in the report", "cause", err)
	}
	return nil
}

// writeJobError copies an error to _alt_error.txt, which Figaro shows in place of the exit code, and returns it.
func writeJobError(err error) error {
	if err == nil {
		return nil
	}
	redacted := errors.New(credentials.Redact(err.Error()))
	return errors.Join(err, jobFolder.WriteError(redacted))
}
