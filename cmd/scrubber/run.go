package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/config"
)

func newRunCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Find orphaned datasets, and do every other stage that the config names",
		Long: `Run lists the bucket, asks GRQ which datasets it knows, and writes a report with a verdict for each of the rest.
It then does the recipe and Iceberg stages, if --config names them. Without --auto-purge it deletes nothing.`,
		Example: `  scrubber run --bucket my-archive --grq-url http://grq:9200 --datasets datasets.json
  scrubber run --config scrubber.yaml --auto-purge --publish`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runStages(cmd, cfg) },
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.DatasetsFlags))
	return cmd
}
