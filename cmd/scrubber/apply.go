package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/job"
)

func newApplyCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply REPORT_DIR",
		Short: "Purge what a reviewed report says would be deleted",
		Long: `Apply surveys again with the report's own settings, and deletes only what the report lists as would_delete
or review, is unchanged, and is still an orphan. A blocked row goes too if apply is given the flags that it needs.
It writes a new report. It inherits neither credentials nor --unsafe- options: give them again.`,
		Example: `  scrubber apply orphaned_datasets_report-20270102030405-slc --auto-purge
  scrubber apply orphaned_datasets_report-20270102030405-slc --exclude 'S1A_KEEP*' --auto-purge`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := job.Apply(cmd.Context(), newRequest(cmd, cfg), args[0])
			return conclude(cmd, cfg, result, err)
		},
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.DatasetsFlags))
	cfg.OfferUnsafe(cmd.Flags())
	offerForce(cmd, cfg)
	return cmd
}
