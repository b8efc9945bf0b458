package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/config"
	"scrubber/internal/display"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/aggregate/group"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/settings"
	"scrubber/internal/stage"
	"scrubber/internal/usage"
)

// rowsOptions are the arguments and flags of aggregate rows. The config file has no keys for them.
type rowsOptions struct {
	input  string
	output string
	by     []string
	list   []string
	sortBy string
	// functions are each FUNCTION or COLUMN=FUNCTION.
	functions []string
}

func newRowsCommand(s *settings.Settings) *cobra.Command {
	var options rowsOptions
	cmd := &cobra.Command{
		Use:   "rows FILE --by COLUMN... --output FILE",
		Short: "Group a file's rows, with the attribute registry's function for each column",
		Long: `Rows writes one row for each key, with the columns that the registry has a function for.
Within a group the largest --sort-by comes first, or else the largest geometry.`,
		Example: `  scrubber aggregate rows properties.parquet --by parcel_id --output parcels.parquet \
    --recipes src/openplaces/recipes
  scrubber aggregate rows s3://lab/sales.parquet --by parcel_id --sort-by price --function price=max --list grantee \
    --output largest.parquet --registry attribute_registry.csv`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			logWarnings(s)
			options.input = args[0]
			options.by = append(options.by, args[1:]...) // as in --by a b
			return runRows(cmd, s.Config(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&options.by, "by", nil, "`column` to group by; may be repeated")
	flags.StringVar(&options.output, "output", "", "`file` or s3://BUCKET/KEY to write")
	flags.StringSliceVar(&options.functions, "function", nil,
		"use this `[COLUMN=]FUNCTION` instead of the registry's, for one column or all; may be repeated")
	flags.StringVar(&options.sortBy, "sort-by", "", "`column` whose largest value comes first in a group")
	flags.StringSliceVar(&options.list, "list", nil, "add COLUMN_list with all of this `column`'s values; may be repeated")
	addFlags(cmd, s.RegistryFlags(), s.ProtectionFlags())
	for _, name := range []string{"by", "output"} {
		_ = cmd.MarkFlagRequired(name) // It fails only for an unknown name.
	}
	return cmd
}

func runRows(cmd *cobra.Command, cfg config.Config, options rowsOptions) error {
	ctx := cmd.Context()
	session := stage.NewSession(cfg, cmd.ErrOrStderr())
	rows, err := newRows(ctx, session, options)
	if err != nil {
		return err
	}
	var result aggregate.RowsResult
	overwrite, err := rows.Run(ctx, &result)
	if overwrite != nil {
		err = overwriteOutput(ctx, session, *overwrite, &result)
	}
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "WARNING:", display.Printable(warning))
	}
	if err := printValue(cmd.OutOrStdout(), cfg.JSON, result, formatRows); err != nil {
		return err
	}
	if result.Refusal != "" {
		return exitError(exitRefused)
	}
	return nil
}

func newRows(ctx context.Context, session *stage.Session, options rowsOptions) (*aggregate.Rows, error) {
	rows := &aggregate.Rows{
		By:        settings.Trimmed(options.by),
		List:      settings.Trimmed(options.list),
		SortBy:    options.sortBy,
		Functions: map[string]group.Function{},
		AutoPurge: session.Config.AutoPurge,
	}
	if len(rows.By) == 0 {
		return nil, usage.Errorf("give --by, the column to group by")
	}
	for _, text := range options.functions {
		equals := strings.LastIndexByte(text, '=') // A column's name may hold one too.
		function, err := group.ParseFunction(text[equals+1:])
		if err != nil {
			return nil, usage.Errorf("--function: %w", err)
		}
		if equals < 0 {
			rows.Function = function
		} else {
			rows.Functions[strings.TrimSpace(text[:equals])] = function
		}
	}
	var err error
	rows.Registry, err = requireRegistry(session.Config.Recipes)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	rows.Input, err = existingTable(ctx, session.Connection, options.input)
	if err != nil {
		return nil, err
	}
	rows.Output, err = tableAt(ctx, session.Connection, options.output)
	return rows, err
}

// requireRegistry needs no data root. The recipe tree is optional: it supplies the sources that column names may end in.
func requireRegistry(cfg config.Recipes) (*recipe.Registry, error) {
	var tree *recipe.Tree
	if cfg.Tree != "" {
		var err error
		tree, err = recipe.Load(cfg.Tree)
		if err != nil {
			return nil, err
		}
	}
	registry, err := stage.LoadRegistry(cfg, tree)
	if err == nil && registry == nil {
		return nil, errors.New("give --registry, the attribute registry's CSV file, or --recipes of a checkout that has one")
	}
	return registry, err
}

// overwriteOutput replaces an existing file. That destroys data, so the purge does it, with its journal.
func overwriteOutput(ctx context.Context, session *stage.Session, task purge.Task, result *aggregate.RowsResult) error {
	if err := session.LoadPolicy(); err != nil {
		return err
	}
	session.Purge(ctx, task)
	plan := task.Plan
	switch {
	case plan.Failure != "":
		return errors.New(plan.Failure)
	case plan.Interrupted:
		return context.Cause(ctx)
	case len(plan.Refusals) > 0:
		result.Refusal = plan.Refusals[0]
	case len(plan.Journals) == 0:
		result.Refusal = plan.Findings[0].BlockedBy
	default:
		result.Journal = plan.Root + "/" + plan.Journals[0]
	}
	return nil
}

func formatRows(result aggregate.RowsResult) string {
	var text fields
	if result.Refusal != "" {
		text.add("Refused", result.Refusal)
		return text.String()
	}
	if result.Output != "" {
		text.add("Wrote", result.Output)
		text.add("Rows", display.Number(result.Groups)+", from "+display.Number(result.Rows))
	}
	if result.Journal != "" {
		text.add("Journal", result.Journal)
	}
	var columns []string
	for _, column := range result.Columns {
		columns = append(columns, column.Name+": "+string(column.Function))
	}
	text.add("Columns", orNone(columns)...)
	if len(result.LeftOut) > 0 {
		text.add("Left out", strings.Join(result.LeftOut, ", "))
	}
	return text.String()
}
