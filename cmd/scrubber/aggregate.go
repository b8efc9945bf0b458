package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/settings"
)

func newAggregateCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "aggregate",
		Short: "Roll Parquet files up into coarser ones, or rows into groups",
		Example: `  scrubber aggregate partitions US-WI_transaction-widor-2026 --root /data --recipes src/openplaces/recipes
  scrubber aggregate inspect US-WI_transaction-widor-2026_all.parquet`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPartitionsCommand(s), newFilesCommand(s), newRowsCommand(s), newInspectCommand(s))
	return cmd
}

func newPartitionsCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "partitions RECIPE",
		Short: "Roll a recipe's partitions up by year, or into a single file",
		Long: `Partitions writes the roll-up and records in its footer which partitions it holds.
The originals are kept unless --auto-purge is given, which deletes them once the output has been read back.`,
		Example: "  scrubber aggregate partitions US-WI_transaction-widor-2026 --single-file " +
			"--root /data --recipes src/openplaces/recipes",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runRollUp(cmd, s, aggregate.PartitionsStage, args[0])
		},
	}
	addFlags(cmd, s.Flags.Recipes, s.Flags.Aggregate, s.Flags.Partitions, s.ProtectionFlags())
	return cmd
}

func newFilesCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "files RECIPE",
		Short: "Merge a recipe's process-level files into one for each coarser admin unit",
		Long: `Files writes an output for each unit of --admin. A rerun replaces the rows of the units that it reads.
The originals are kept unless --auto-purge is given, which deletes them once the output has been read back.`,
		Example: "  scrubber aggregate files US_footprint-spine-2026 --admin-level 2 --admin US-NC " +
			"--root /data --recipes src/openplaces/recipes",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runRollUp(cmd, s, aggregate.FilesStage, args[0]) },
	}
	addFlags(cmd, s.Flags.Recipes, s.Flags.Aggregate, s.Flags.Files, s.ProtectionFlags())
	return cmd
}

func runRollUp(cmd *cobra.Command, s *settings.Settings, stage, recipeID string) error {
	if err := s.SetAggregateRecipe(recipeID); err != nil {
		return err
	}
	return runAndPrint(cmd, newRequest(cmd, s, stage))
}
