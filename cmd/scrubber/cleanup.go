package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"scrubber/internal/config"
	"scrubber/job"
)

func newCleanupCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cleanup RECIPE...",
		Short: "Reclaim the consumed outputs upstream of a recipe",
		Long: `Cleanup walks the recipes that RECIPE is made from. An output with retention until_consumed may go once every
recipe in the tree that reads it is complete; a receipt takes its place. Without --auto-purge it deletes nothing.`,
		Example: `  scrubber cleanup US_footprint-openplaces-2026 --root /data --recipes src/openplaces/recipes --admin US-NC-BRU
  scrubber cleanup US_footprint-spine-2026 --config scrubber.yaml --admin US-NC-BRU --direct-inputs --auto-purge`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			setting := cfg.Lookup("cleanup.recipe")
			setting.Changed = setting.Value.(pflag.SliceValue).Replace(args) == nil
			return runStages(cmd, cfg, job.CleanupStage)
		},
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.RecipesFlags))
	cmd.Flags().AddFlagSet(cfg.Flags(config.CleanupFlags))
	offerProtections(cmd, cfg)
	return cmd
}

func newCompactCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Classify every file of a data root, and delete the kinds that you choose",
		Long: `Compact matches every file in the buckets against the recipe tree. Deleting takes two acts:
--delete to choose among consumed, heap and orphans, and --auto-purge.`,
		Example: `  scrubber compact --root /data --recipes src/openplaces/recipes
  scrubber compact --root s3://lab/places --recipes src/openplaces/recipes --delete consumed,heap --auto-purge`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runStages(cmd, cfg, job.CompactStage) },
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.RecipesFlags))
	cmd.Flags().AddFlagSet(cfg.Flags(config.CompactFlags))
	offerProtections(cmd, cfg)
	return cmd
}

// offerForce gives apply one flag for the cluster guards of both recipe stages.
func offerForce(cmd *cobra.Command, cfg *config.Config) {
	cmd.Flags().BoolFunc("force", cfg.Lookup("cleanup.force").Usage, func(value string) error {
		return errors.Join(cfg.Flags(config.CleanupFlags).Set("force", value), cfg.Flags(config.CompactFlags).Set("force", value))
	})
}
