package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"scrubber/internal/openplaces/retention"
	"scrubber/internal/settings"
)

func newStatusCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status RECIPE",
		Short: "Say whether a recipe's output is complete, consumed or missing, and why",
		Long: `Status reads Parquet footers and receipts, and changes nothing.
A file that exists but fails a check counts as missing.

Exit codes: 0 all are complete, 4 some are missing, 5 none is missing but some were consumed.`,
		Example: "  scrubber status US_building-nsi-2026 --root /data --recipes src/openplaces/recipes --admin US-NC-BRU",
	}
	partitions := cmd.Flags().StringSlice("partition", nil,
		"require only this partition or sub-unit `ID` in the output's coverage; may be repeated")
	runOnOutputs(cmd, s, func(outputs recipeOutputs) error {
		statuses, err := outputs.root.Status(cmd.Context(), outputs.targets, *partitions)
		if err != nil {
			return err
		}
		if err := printEach(cmd, outputs.asJSON, statuses, formatStatus); err != nil {
			return err
		}
		return exitForStatuses(statuses)
	})
	return cmd
}

func formatStatus(status retention.Status) string {
	return fmt.Sprintf("%-8s  %s: %s", status.State, status.Path, status.Why)
}

func exitForStatuses(statuses []retention.Status) error {
	var exit error
	for _, status := range statuses {
		switch status.State {
		case retention.Missing:
			return exitError(exitNo)
		case retention.Consumed:
			exit = exitError(exitConsumed)
		}
	}
	return exit
}
