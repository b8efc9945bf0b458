package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/openplaces/retention"
	"scrubber/job"
)

// The exit codes with which status and receipt answer.
const (
	exitNo       = 4
	exitConsumed = 5
)

// answer is what a command has to say about a recipe's outputs.
type answer[T any] struct {
	results []T
	// line renders one result for people.
	line func(T) string
	code exitError
}

type question[T any] func(*cobra.Command, *retention.Root, []retention.Target) (answer[T], error)

// newOutputsCommand completes a command that asks about the outputs of the recipe in its argument.
func newOutputsCommand[T any](cfg *config.Config, cmd *cobra.Command, ask question[T]) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	cmd.Flags().AddFlagSet(cfg.Flags(config.RecipesFlags))
	layer := cmd.Flags().String("layer", "", "ask about the additional layer of this entity `type`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		root, targets, err := job.OpenOutputs(cmd.Context(), newRequest(cmd, cfg), args[0], *layer)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), display.Printable(root.ConfigNote()))
		given, err := ask(cmd, root, targets)
		if err == nil {
			err = given.print(cmd.OutOrStdout(), cfg.JSON)
		}
		if err == nil && given.code != 0 {
			return given.code
		}
		return err
	}
	return cmd
}

func (a answer[T]) print(w io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(w, a.results)
	}
	var text strings.Builder
	for _, result := range a.results {
		for line := range strings.SplitSeq(a.line(result), "\n") {
			text.WriteString(display.Printable(line) + "\n")
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func newStatusCommand(cfg *config.Config) *cobra.Command {
	var partitions []string
	cmd := newOutputsCommand(cfg, &cobra.Command{
		Use:   "status RECIPE",
		Short: "Say whether a recipe's output is complete, consumed or missing, and why",
		Long: `Status reads Parquet footers and receipts, and changes nothing. A file that is there but fails a check is missing.

Exit codes: 0 all are complete, 4 some are missing, 5 none is missing but some were consumed.`,
		Example: "  scrubber status US_building-nsi-2026 --root /data --recipes src/openplaces/recipes --admin US-NC-BRU",
	}, func(cmd *cobra.Command, root *retention.Root, targets []retention.Target) (a answer[retention.Status], err error) {
		a.line = func(s retention.Status) string { return fmt.Sprintf("%-8s  %s: %s", s.State, s.Path, s.Why) }
		a.results, err = root.Status(cmd.Context(), targets, partitions)
		for _, status := range a.results {
			if status.State == retention.Missing {
				a.code = exitNo
			} else if status.State == retention.Consumed && a.code == 0 {
				a.code = exitConsumed
			}
		}
		return a, err
	})
	cmd.Flags().StringSliceVar(&partitions, "partition", nil, "demand only this partition or sub-unit `ID` of the coverage; may be repeated")
	return cmd
}
