package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/openplaces/retention"
	"scrubber/internal/settings"
)

func newCleanupCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cleanup RECIPE...",
		Short: "Reclaim the consumed outputs upstream of a recipe",
		Long: `Cleanup walks the recipes that RECIPE is made from. An output with retention until_consumed can be
deleted once every recipe in the tree that reads it is complete; a receipt takes its place.
Without --auto-purge it deletes nothing.`,
		Example: `  scrubber cleanup US_footprint-openplaces-2026 --root /data --recipes src/openplaces/recipes
  scrubber cleanup US_footprint-spine-2026 --config scrubber.yaml --admin US-NC-BRU --direct-inputs --auto-purge`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, recipes []string) error {
			if err := s.SetCleanupRecipes(recipes); err != nil {
				return err
			}
			return runAndPrint(cmd, newRequest(cmd, s, retention.CleanupStage))
		},
	}
	addFlags(cmd, s.Flags.Recipes, s.Flags.Cleanup, s.ProtectionFlags())
	return cmd
}
