package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/display"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/settings"
	"scrubber/internal/stage"
	"scrubber/internal/usage"
)

// recipeOutputs are the outputs that status and receipt work on: those of one recipe, for the units of --admin.
type recipeOutputs struct {
	root    *retention.Root
	targets []retention.Target
	asJSON  bool
}

// runOnOutputs makes cmd take a recipe as its argument, and call run with that recipe's outputs.
func runOnOutputs(cmd *cobra.Command, s *settings.Settings, run func(recipeOutputs) error) {
	addFlags(cmd, s.Flags.Recipes)
	layer := cmd.Flags().String("layer", "", "use the additional layer of this entity `type`")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg := s.Config()
		project, root, err := stage.NewSession(cfg, nil).OpenDataRoot(cmd.Context())
		if err != nil {
			return err
		}
		table, err := project.Table(args[0], *layer)
		if err != nil {
			return err
		}
		units, err := root.UnitsOf(cmd.Context(), table, project.Units)
		if err != nil {
			return err
		}
		targets, err := root.Targets(table, units)
		if err != nil {
			return usage.Wrap(err)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), display.Printable(root.ConfigNote()))
		return run(recipeOutputs{root: root, targets: targets, asJSON: cfg.JSON})
	}
}

// printEach prints results as a JSON array, or as the lines that format returns for each.
func printEach[T any](cmd *cobra.Command, asJSON bool, results []T, format func(T) string) error {
	return printValue(cmd.OutOrStdout(), asJSON, results, func(results []T) string {
		var text strings.Builder
		for _, result := range results {
			for line := range strings.SplitSeq(format(result), "\n") {
				fmt.Fprintln(&text, display.Printable(line))
			}
		}
		return text.String()
	})
}
