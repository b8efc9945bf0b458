package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/hysds/worker"
)

func newJobCommand(cfg *config.Config) *cobra.Command {
	entry := &worker.Worker{Folder: ".", Config: cfg}
	// Figaro shows _alt_error.txt in place of the exit code.
	noted := func(err error) error {
		if err == nil {
			return nil
		}
		return errors.Join(err, entry.Folder.WriteError(errors.New(config.Redact(err.Error()))))
	}
	cmd := &cobra.Command{
		Use:   "job",
		Short: "Run as a HySDS job: the command that a worker starts",
		Long: `Job takes its parameters from _context.json, and the cluster's settings from datasets.json and celeryconfig.py,
all in the current folder. It leaves the report there for the worker to publish.

A worker publishes only after exit code 0, so every run with a report exits 0. Its outcome is in the report's
metadata and in _alt_msg.txt. Any other failure is in _alt_error.txt.`,
		Example: `  echo '{"bucket": "my-archive", "dataset_type": "slc", "auto_purge": false}' > _context.json
  scrubber job --grq-url http://grq:9200`,
		Args: cobra.NoArgs,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			// Parameters go before the config file, which the root command loads.
			if err := entry.LoadParameters(); err != nil {
				return noted(err)
			}
			return noted(cmd.Root().PersistentPreRunE(cmd, args))
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := entry.Run(cmd.Context(), newRequest(cmd, cfg))
			if err != nil {
				return noted(err)
			}
			logFailures(result)
			if err := printResult(cmd.OutOrStdout(), cfg, result); err != nil {
				slog.Warn("the summary is only in the report", "cause", err)
			}
			return nil
		},
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.DatasetsFlags))
	return cmd
}
