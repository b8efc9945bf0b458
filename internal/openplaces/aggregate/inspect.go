package aggregate

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
)

// Inspection is what a table's footers say.
type Inspection struct {
	File      string   `json:"file"`
	Bytes     int64    `json:"bytes"`
	Rows      int64    `json:"rows"`
	RowGroups int      `json:"row_groups"`
	Sidecars  []string `json:"sidecars,omitempty"`
	// Coverage is empty if the file records none.
	Coverage []string        `json:"coverage"`
	Columns  []ColumnSummary `json:"columns"`
	// Metadata holds every entry of the footer, as it is stored.
	Metadata map[string]string `json:"metadata"`
	// Problem is why the file could not be merged.
	Problem string `json:"problem,omitempty"`
}

// ColumnSummary is one column of a table, with its geometry joined on.
type ColumnSummary struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Index bool   `json:"index,omitempty"`
}

// Inspect reads footers and no rows.
func Inspect(ctx context.Context, files table.Files) (Inspection, error) {
	if !files.Exists() {
		return Inspection{}, fmt.Errorf("%s: %w", files.Name(), fs.ErrNotExist)
	}
	footer, err := dataroot.ReadFooter(ctx, files.Store, files.Main)
	if err != nil {
		return Inspection{}, err
	}
	found := Inspection{
		File: files.Name(), Bytes: files.Main.Size, Rows: footer.NumRows, RowGroups: footer.NumRowGroups(),
		Coverage: []string{}, Columns: []ColumnSummary{}, Metadata: map[string]string{},
	}
	for _, entry := range footer.KeyValueMetadata() {
		found.Metadata[entry.Key] = entry.GetValue()
	}
	for _, sidecar := range files.Sidecars() {
		found.Sidecars = append(found.Sidecars, sidecar.Key)
	}
	// Open reports a coverage that cannot be read.
	coverage, _ := footer.Coverage()
	found.Coverage = append(found.Coverage, coverage...)
	if t, err := files.Open(ctx); err != nil {
		found.Problem = err.Error()
	} else {
		for _, column := range t.Schema.Columns {
			found.Columns = append(found.Columns, ColumnSummary{column.Name, column.TypeName(), slices.Contains(t.Schema.Index, column.Name)})
		}
	}
	return found, nil
}
