package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/openplaces/retention"
	"scrubber/internal/settings"
)

func newCompactCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Classify every file of a data root, and delete the kinds that you choose",
		Long: `Compact matches every file in the buckets against the recipe tree.
Deleting needs both --delete, to choose among consumed, heap and orphans, and --auto-purge.`,
		Example: `  scrubber compact --root /data --recipes src/openplaces/recipes
  scrubber compact --root s3://lab/places --recipes src/openplaces/recipes --delete consumed,heap --auto-purge`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runAndPrint(cmd, newRequest(cmd, s, retention.CompactStage))
		},
	}
	addFlags(cmd, s.Flags.Recipes, s.Flags.Compact, s.ProtectionFlags())
	return cmd
}
