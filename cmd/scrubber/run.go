package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/settings"
)

func newRunCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Find orphaned datasets, and do every other stage that the config names",
		Long: `Run lists the bucket, compares it with GRQ, and writes a report with a verdict for each dataset without
a document. It then does the recipe and Iceberg stages, if --config names them.
Without --auto-purge it deletes nothing.`,
		Example: `  scrubber run --bucket my-archive --grq-url http://grq:9200 --datasets datasets.json
  scrubber run --config scrubber.yaml --auto-purge --publish`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runAndPrint(cmd, newRequest(cmd, s)) },
	}
	addFlags(cmd, s.Flags.Datasets)
	return cmd
}
