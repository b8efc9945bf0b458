package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/display"
	"scrubber/internal/purge"
	"scrubber/internal/restore"
	"scrubber/internal/settings"
	"scrubber/internal/usage"
)

func newRestoreCommand(s *settings.Settings) *cobra.Command {
	var only []string
	cmd := &cobra.Command{
		Use:   "restore REPORT_DIR|JOURNAL_URL",
		Short: "Undo a purge, from the trash or from versions",
		Long: `Restore brings back what one purge deleted. If it cannot complete a dataset, it names it and exits with 1.
It skips a dataset that has been written again since. A purge that was killed has no report: give its journal's URL.`,
		Example: `  scrubber restore orphaned_datasets_report-20270102030405-slc
  scrubber restore s3://my-archive/.scrubber/journals/20270102T030405Z-k3x7q2ma --only 'S1A_*'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runRestore(cmd, s, args[0], only) },
	}
	cmd.Flags().StringArrayVar(&only, "only", nil,
		"restore only the findings whose path or name matches this `glob`; may be repeated")
	return cmd
}

func runRestore(cmd *cobra.Command, s *settings.Settings, source string, only []string) error {
	toUndo, err := restore.Open(source)
	if err != nil {
		return err
	}
	// A report records the S3 endpoint of its run.
	if toUndo.Report != nil {
		if err := s.Inherit(toUndo.Report); err != nil {
			return usage.Wrap(err)
		}
	}
	cfg := s.Config()
	restored, err := toUndo.Restore(cmd.Context(), restore.Options{S3: cfg.S3, Only: only, Progress: cmd.ErrOrStderr()})
	if err != nil && len(restored) == 0 {
		return err
	}
	printErr := printValue(cmd.OutOrStdout(), cfg.JSON, restoredFindings{restored}, formatRestored)
	if err := errors.Join(err, printErr); err != nil {
		return err
	}
	if slices.ContainsFunc(restored, func(r purge.Restored) bool { return r.Failure != "" }) {
		return exitError(exitFailed)
	}
	return nil
}

type restoredFindings struct {
	Findings []purge.Restored `json:"findings"`
}

func formatRestored(restored restoredFindings) string {
	var text strings.Builder
	var findings, objects, bytes int64
	for _, r := range restored.Findings {
		objects += r.Objects
		bytes += r.Bytes
		switch {
		case r.Failure != "":
			fmt.Fprintf(&text, "FAILED   %s\n", display.Printable(r.Path+": "+r.Failure))
		case r.Skipped != "":
			fmt.Fprintf(&text, "skipped  %s\n", display.Printable(r.Path+": "+r.Skipped))
		case r.Objects > 0:
			findings++
		}
	}
	fmt.Fprintf(&text, "Restored %d of %d findings: %d objects, %s.\n",
		findings, len(restored.Findings), objects, display.Size(bytes))
	if findings > 0 {
		text.WriteString("No unattended run removes them again. " +
			"A dataset that is wanted needs a document in GRQ; scrubber apply removes what is not wanted.\n")
	}
	return text.String()
}
