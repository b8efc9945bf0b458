package aggregate

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
)

// Inspection is the information in a table's footers.
type Inspection struct {
	File      string   `json:"file"`
	Bytes     int64    `json:"bytes"`
	Rows      int64    `json:"rows"`
	RowGroups int      `json:"row_groups"`
	Sidecars  []string `json:"sidecars,omitempty"`
	// Coverage is empty if the file records none.
	Coverage []string `json:"coverage"`
	// Columns includes the geometry of a sidecar.
	Columns []ColumnSummary `json:"columns"`
	// Metadata holds every entry of the main file's footer, as it is stored.
	Metadata map[string]string `json:"metadata"`
	// Problem is set if the table cannot be opened for a merge. Columns is empty then.
	Problem string `json:"problem,omitempty"`
}

// ColumnSummary describes one column of a table.
type ColumnSummary struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Index bool   `json:"index,omitempty"`
}

// Inspect describes a table from its footers. It reads no rows.
func Inspect(ctx context.Context, files table.Files) (Inspection, error) {
	if !files.Exists() {
		return Inspection{}, fmt.Errorf("%s: %w", files.Name(), fs.ErrNotExist)
	}
	footer, err := dataroot.ReadFooter(ctx, files.Store, files.Main)
	if err != nil {
		return Inspection{}, err
	}
	// If the coverage cannot be parsed, Open below fails with the same error.
	coverage, _ := footer.Coverage()
	inspection := Inspection{
		File:      files.Name(),
		Bytes:     files.Main.Size,
		Rows:      footer.NumRows,
		RowGroups: footer.NumRowGroups(),
		Coverage:  append([]string{}, coverage...),
		Columns:   []ColumnSummary{},
		Metadata:  map[string]string{},
	}
	for _, entry := range footer.KeyValueMetadata() {
		inspection.Metadata[entry.Key] = entry.GetValue()
	}
	for _, sidecar := range files.Sidecars() {
		inspection.Sidecars = append(inspection.Sidecars, sidecar.Key)
	}
	if opened, err := files.Open(ctx); err != nil {
		inspection.Problem = err.Error()
	} else {
		for _, column := range opened.Schema.Columns {
			inspection.Columns = append(inspection.Columns, ColumnSummary{
				Name:  column.Name,
				Type:  column.TypeName(),
				Index: slices.Contains(opened.Schema.Index, column.Name),
			})
		}
	}
	return inspection, nil
}
