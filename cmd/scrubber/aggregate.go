package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/job"
)

func newAggregateCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "aggregate",
		Short: "Roll Parquet files up into coarser ones, or rows into groups",
		Example: `  scrubber aggregate partitions US-WI_transaction-widor-2026 --root /data --recipes src/openplaces/recipes
  scrubber aggregate inspect US-WI_transaction-widor-2026_all.parquet`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	partitions := &cobra.Command{
		Use:   "partitions RECIPE",
		Short: "Roll a recipe's partitions up by year, or into a single file",
		Long: `Partitions writes the roll-up and records in its footer which partitions it holds.
The originals stay unless --auto-purge is given, which removes them once the output has been read back.`,
		Example: "  scrubber aggregate partitions US-WI_transaction-widor-2026 --single-file --root /data --recipes src/openplaces/recipes",
	}
	files := &cobra.Command{
		Use:   "files RECIPE",
		Short: "Merge a recipe's process-level files into one for each coarser admin unit",
		Long: `Files writes an output for each unit of --admin. A rerun replaces the rows of the units that it reads.
The originals stay unless --auto-purge is given, which removes them once the output has been read back.`,
		Example: "  scrubber aggregate files US_footprint-spine-2026 --admin-level 2 --admin US-NC --root /data --recipes src/openplaces/recipes",
	}
	cmd.AddCommand(
		asRollUp(partitions, cfg, job.PartitionsStage, config.PartitionsFlags),
		asRollUp(files, cfg, job.FilesStage, config.FilesFlags),
		newRowsCommand(cfg),
		newInspectCommand(cfg),
	)
	return cmd
}

// limitHeap trades the collector's work for memory up to a limit. A roll-up makes garbage quickly, and keeps little.
func limitHeap(*cobra.Command, []string) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(352 << 20)
		debug.SetGCPercent(400)
	}
}

func asRollUp(cmd *cobra.Command, cfg *config.Config, stage job.Stage, flags string) *cobra.Command {
	cmd.Args, cmd.PreRun = cobra.ExactArgs(1), limitHeap
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg.Aggregate.Recipe, cfg.Lookup("aggregate.recipe").Changed = args[0], true
		return runStages(cmd, cfg, stage)
	}
	for _, group := range []string{config.RecipesFlags, config.AggregateFlags, flags} {
		cmd.Flags().AddFlagSet(cfg.Flags(group))
	}
	offerProtections(cmd, cfg)
	return cmd
}

func newRowsCommand(cfg *config.Config) *cobra.Command {
	var asked job.RowsRequest
	cmd := &cobra.Command{
		Use:   "rows FILE --by COLUMN... --output FILE",
		Short: "Group a file's rows, with the attribute registry's function for each column",
		Long: `Rows writes one row for each key, with the columns that the registry has a function for.
Within a group the largest --sort-by comes first, or else the largest geometry.`,
		Example: `  scrubber aggregate rows properties.parquet --by parcel_id --output parcels.parquet --recipes src/openplaces/recipes
  scrubber aggregate rows s3://lab/sales.parquet --by parcel_id --sort-by price --function price=max --list grantee \
    --output largest.parquet --registry attribute_registry.csv`,
		Args:   cobra.MinimumNArgs(1),
		PreRun: limitHeap,
		RunE: func(cmd *cobra.Command, args []string) error {
			logWarnings(cfg)
			asked.Input, asked.By = args[0], append(asked.By, args[1:]...)
			result, err := job.AggregateRows(cmd.Context(), newRequest(cmd, cfg), asked)
			if err != nil {
				return err
			}
			for _, warning := range result.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "WARNING:", display.Printable(warning))
			}
			if err := printEither(cmd.OutOrStdout(), cfg, result, describeRows); err != nil || result.Refusal == "" {
				return err
			}
			return exitError(exitRefused)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&asked.By, "by", nil, "`column` to group by; may be repeated")
	flags.StringVar(&asked.Output, "output", "", "`file` or s3://BUCKET/KEY to write")
	flags.StringSliceVar(&asked.Functions, "function", nil, "use this `[COLUMN=]FUNCTION` instead of the registry's, for one column or all; may be repeated")
	flags.StringVar(&asked.SortBy, "sort-by", "", "`column` whose largest value comes first in a group")
	flags.StringSliceVar(&asked.List, "list", nil, "add COLUMN_list with all of this `column`'s values; may be repeated")
	for _, name := range []string{"registry", "recipes"} {
		flags.AddFlag(cfg.Flags(config.RecipesFlags).Lookup(name))
	}
	offerProtections(cmd, cfg)
	_, _ = cmd.MarkFlagRequired("by"), cmd.MarkFlagRequired("output") // They fail only for an unknown name.
	return cmd
}

func newInspectCommand(cfg *config.Config) *cobra.Command {
	return &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Show a Parquet file's coverage, columns and footer metadata",
		Long:    "Inspect reads footers and no rows. It shortens long entries; --json has them whole.",
		Example: "  scrubber aggregate inspect s3://lab/places/US-WI_transaction-widor-2026_all.parquet --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			inspection, err := job.InspectFile(cmd.Context(), newRequest(cmd, cfg), args[0])
			if err != nil {
				return err
			}
			return printEither(cmd.OutOrStdout(), cfg, inspection, describeInspection)
		},
	}
}

// labelled is text with a label before the first of each group of lines.
type labelled struct{ strings.Builder }

func (l *labelled) field(label string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(l, "%-11s%s\n", label, display.Printable(line))
		label = ""
	}
}

func printEither[T any](w io.Writer, cfg *config.Config, result T, describe func(*labelled, T)) error {
	if cfg.JSON {
		return printJSON(w, result)
	}
	var text labelled
	describe(&text, result)
	_, err := io.WriteString(w, text.String())
	return err
}

func describeRows(text *labelled, result aggregate.RowsResult) {
	if result.Refusal != "" {
		text.field("Refused", result.Refusal)
		return
	}
	if result.Output != "" {
		text.field("Wrote", result.Output)
		text.field("Rows", display.Number(result.Groups)+", from "+display.Number(result.Rows))
	}
	if result.Journal != "" {
		text.field("Journal", result.Journal)
	}
	var columns []string
	for _, column := range result.Columns {
		columns = append(columns, column.Name+": "+string(column.Function))
	}
	text.field("Columns", orNone(columns)...)
	if len(result.LeftOut) > 0 {
		text.field("Left out", strings.Join(result.LeftOut, ", "))
	}
}

func describeInspection(text *labelled, found aggregate.Inspection) {
	const shownRunes = 100
	text.field("File", found.File+", "+display.Size(found.Bytes))
	text.field("Sidecars", found.Sidecars...)
	text.field("Rows", display.Number(found.Rows))
	text.field("Coverage", cmp.Or(strings.Join(found.Coverage, ", "), "none recorded"))
	var columns, entries []string
	for _, column := range found.Columns {
		line := column.Name + ": " + column.Type
		if column.Index {
			line += " (index)"
		}
		columns = append(columns, line)
	}
	text.field("Columns", columns...)
	for _, key := range slices.Sorted(maps.Keys(found.Metadata)) {
		value := found.Metadata[key]
		if runes := []rune(value); len(runes) > shownRunes {
			value = string(runes[:shownRunes]) + "..."
		}
		entries = append(entries, key+": "+value)
	}
	text.field("Metadata", orNone(entries)...)
	if found.Problem != "" {
		text.field("Problem", found.Problem)
	}
}
