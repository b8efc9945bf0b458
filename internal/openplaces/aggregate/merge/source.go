package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/parallel"
)

// sourceConcurrency is how many sources are read in parallel, where their order does not matter.
const sourceConcurrency = 4

// source is a table that contributes rows to a merge: an input, or the previous output.
type source struct {
	table *table.Table
	// schema is the table's schema with the merge's adjustments, such as an added unit column.
	schema frame.Schema
	// renamed is set if the table stores a column under a legacy name.
	renamed bool
	// dropped holds the rows that are not written. rows is the number of the other rows.
	dropped frame.Bitmap
	rows    int64
	// superseded holds the rows of the previous output that an input replaces or duplicates.
	// The verification expects the input's rows instead of these.
	superseded frame.Bitmap
	// unitColumn, if set, is read as the value unit in every row.
	unitColumn, unit string
}

func newSource(t *table.Table) *source { return &source{table: t, schema: t.Schema, rows: t.Rows} }

// schemaToUnify describes the source for frame.Unify. The types of a source without rows do not constrain the result.
func (s *source) schemaToUnify() frame.Source {
	schema := s.schema
	if s.rows == 0 {
		schema.Columns = slices.Clone(schema.Columns)
		for i := range schema.Columns {
			schema.Columns[i].AllNull = true
		}
	}
	return frame.Source{Name: s.table.Name(), Schema: schema, Empty: s.rows == 0}
}

// drop leaves a row out of the output. row is its number in the table.
func (s *source) drop(row int64) {
	if s.dropped == nil {
		s.dropped = frame.NewBitmap(s.table.Rows)
	}
	s.dropped.Set(row)
	s.rows--
}

func (s *source) markSuperseded(row int64) {
	if s.superseded == nil {
		s.superseded = frame.NewBitmap(s.table.Rows)
	}
	s.superseded.Set(row)
}

// scan reads the given columns of the rows that are not dropped, and calls visit for each batch.
func (s *source) scan(ctx context.Context, columns []frame.Column, visit func(frame.Batch) error) error {
	if s.rows == 0 {
		return nil
	}
	unitPosition := -1
	if s.unitColumn != "" {
		unitPosition = frame.Position(columns, s.unitColumn)
	}
	var units arrow.Array
	var rowsRead int64
	return s.table.Scan(ctx, columns, func(batch frame.Batch) error {
		if unitPosition >= 0 {
			if units == nil || units.Len() != batch.Rows {
				units = repeatString(s.unit, batch.Rows)
			}
			batch.Arrays[unitPosition] = units
		}
		firstRow := rowsRead
		rowsRead += int64(batch.Rows)
		if s.dropped == nil {
			return visit(batch)
		}
		kept, err := batch.Filter(func(row int) bool { return !s.dropped.Has(firstRow + int64(row)) })
		if err != nil || kept.Rows == 0 {
			return err
		}
		return visit(kept)
	})
}

func repeatString(value string, rows int) arrow.Array {
	builder := array.NewStringBuilder(frame.Allocator)
	builder.Reserve(rows)
	builder.ReserveData(rows * len(value))
	for range rows {
		builder.Append(value)
	}
	return builder.NewArray()
}

// eachSource calls do in parallel with the position of each source.
// If ctx is cancelled, it returns the cause, such as the loss of the data lock.
func eachSource(ctx context.Context, sources []*source, do func(ctx context.Context, i int) error) error {
	err := parallel.Each(ctx, sourceConcurrency, len(sources), do)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
