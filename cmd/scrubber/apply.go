package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/settings"
	"scrubber/internal/usage"
	"scrubber/job"
	"scrubber/report"
)

func newApplyCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply REPORT_DIR",
		Short: "Purge what a reviewed report says would be deleted",
		Long: `Apply surveys again with the report's own settings, and deletes only what the report lists as would_delete
or review, is unchanged, and is still an orphan. It deletes a blocked row too if you give the flags that the row needs.
It writes a new report. It inherits neither credentials nor --unsafe- options: give them again.`,
		Example: `  scrubber apply orphaned_datasets_report-20270102030405-slc --auto-purge
  scrubber apply orphaned_datasets_report-20270102030405-slc --exclude 'S1A_KEEP*' --auto-purge`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			review, err := openReview(s, args[0])
			if err != nil {
				return err
			}
			request := newRequest(cmd, s)
			result, err := job.Apply(cmd.Context(), request, review)
			return finishRun(cmd.OutOrStdout(), request.Config.JSON, result, err)
		},
	}
	addFlags(cmd, s.Flags.Datasets, s.ApplyFlags())
	return cmd
}

// openReview reads a report, and adds the settings of its run to s.
func openReview(s *settings.Settings, dir string) (job.Review, error) {
	stored, err := report.Open(dir)
	if err != nil {
		return job.Review{}, usage.Wrap(err)
	}
	if err := s.Inherit(stored); err != nil {
		return job.Review{}, usage.Errorf("%s: %w", dir, err)
	}
	missing, err := s.RequireUnsafe(stored)
	if err != nil {
		return job.Review{}, usage.Errorf("%s: %w", dir, err)
	}
	return job.Review{Report: stored, Flags: s.GivenFlags(), MissingUnsafe: missing}, nil
}
