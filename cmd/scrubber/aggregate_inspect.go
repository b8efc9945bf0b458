package main

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/display"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/s3url"
	"scrubber/internal/settings"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

func newInspectCommand(s *settings.Settings) *cobra.Command {
	return &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Show a Parquet file's coverage, columns and footer metadata",
		Long:    "Inspect reads footers and no rows. It shortens long entries; --json prints them in full.",
		Example: "  scrubber aggregate inspect s3://lab/places/US-WI_transaction-widor-2026_all.parquet --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg := s.Config()
			files, err := existingTable(cmd.Context(), &store.Connection{Connection: cfg.S3}, args[0])
			if err != nil {
				return err
			}
			inspection, err := aggregate.Inspect(cmd.Context(), files)
			if err != nil {
				return err
			}
			return printValue(cmd.OutOrStdout(), cfg.JSON, inspection, formatInspection)
		},
	}
}

// existingTable is tableAt for a file that must exist.
func existingTable(ctx context.Context, connection *store.Connection, location string) (table.Files, error) {
	files, err := tableAt(ctx, connection, location)
	if err == nil && !files.Exists() {
		return files, usage.Errorf("there is no file %s", location)
	}
	return files, err
}

// tableAt returns the Parquet file at a path or an S3 URL, with its sidecars.
func tableAt(ctx context.Context, connection *store.Connection, location string) (table.Files, error) {
	// A store follows no symbolic link, but a user who names one means its target.
	if resolved, err := filepath.EvalSymlinks(location); err == nil && !strings.Contains(location, "://") {
		location = resolved
	}
	folder, name := path.Split(location)
	info, err := os.Stat(location)
	isSpecialFile := err == nil && !info.Mode().IsRegular()
	isBucket := strings.HasSuffix(folder, "://")
	if name == "" || isBucket || isSpecialFile {
		return table.Files{}, usage.Errorf("%q is no file: give a Parquet file's path, or s3://BUCKET/KEY", location)
	}
	storage, err := store.Open(ctx, connection, cmp.Or(folder, "."))
	if err != nil && !s3url.Is(location) {
		return table.Files{}, usage.Errorf("the folder of %s: %w", location, err)
	}
	if err != nil {
		return table.Files{}, err
	}
	return table.Stat(ctx, storage, name)
}

// maxMetadataRunes is how much of a footer entry is shown.
const maxMetadataRunes = 100

func formatInspection(inspection aggregate.Inspection) string {
	var columns []string
	for _, column := range inspection.Columns {
		line := column.Name + ": " + column.Type
		if column.Index {
			line += " (index)"
		}
		columns = append(columns, line)
	}
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(inspection.Metadata)) {
		value := inspection.Metadata[key]
		if runes := []rune(value); len(runes) > maxMetadataRunes {
			value = string(runes[:maxMetadataRunes]) + "..."
		}
		entries = append(entries, key+": "+value)
	}

	var text fields
	text.add("File", inspection.File+", "+display.Size(inspection.Bytes))
	text.add("Sidecars", inspection.Sidecars...)
	text.add("Rows", display.Number(inspection.Rows))
	text.add("Coverage", cmp.Or(strings.Join(inspection.Coverage, ", "), "none recorded"))
	text.add("Columns", columns...)
	text.add("Metadata", orNone(entries)...)
	if inspection.Problem != "" {
		text.add("Problem", inspection.Problem)
	}
	return text.String()
}
