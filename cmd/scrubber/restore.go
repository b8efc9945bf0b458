package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/purge"
	"scrubber/job"
)

func newRestoreCommand(cfg *config.Config) *cobra.Command {
	var only []string
	cmd := &cobra.Command{
		Use:   "restore REPORT_DIR|JOURNAL_URL",
		Short: "Undo a purge, from the trash or from versions",
		Long: `Restore brings back what one purge removed, each dataset whole, or says which are incomplete and exits with 1.
It leaves alone a dataset that has been written again since. A purge that was killed has no report: give its journal's URL.`,
		Example: `  scrubber restore orphaned_datasets_report-20270102030405-slc
  scrubber restore s3://my-archive/.scrubber/journals/20270102T030405Z-k3x7q2ma --only 'S1A_*'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			restored, err := job.Restore(cmd.Context(), newRequest(cmd, cfg), args[0], only)
			if err != nil && len(restored) == 0 {
				return err
			}
			if err := errors.Join(err, printRestored(cmd.OutOrStdout(), cfg, restored)); err != nil {
				return err
			}
			if slices.ContainsFunc(restored, func(r purge.Restored) bool { return r.Failure != "" }) {
				return exitError(exitFailed)
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&only, "only", nil, "bring back only the findings whose path or name matches this `glob`; may be repeated")
	return cmd
}

func printRestored(w io.Writer, cfg *config.Config, restored []purge.Restored) error {
	if cfg.JSON {
		return printJSON(w, struct {
			Findings []purge.Restored `json:"findings"`
		}{restored})
	}
	var text strings.Builder
	var findings, objects, bytes int64
	for _, r := range restored {
		objects, bytes = objects+r.Objects, bytes+r.Bytes
		switch {
		case r.Failure != "":
			fmt.Fprintf(&text, "FAILED   %s\n", display.Printable(r.Path+": "+r.Failure))
		case r.Skipped != "":
			fmt.Fprintf(&text, "skipped  %s\n", display.Printable(r.Path+": "+r.Skipped))
		case r.Objects > 0:
			findings++
		}
	}
	fmt.Fprintf(&text, "Restored %d of %d findings: %d objects, %s.\n", findings, len(restored), objects, display.Size(bytes))
	if findings > 0 {
		text.WriteString("No unattended run removes them again. Index them if they are wanted; scrubber apply removes those that are not.\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
