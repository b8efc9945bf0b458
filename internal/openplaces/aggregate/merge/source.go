package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/table"
)

// source is the rows that one table gives to a merge.
type source struct {
	table  *table.Table
	schema frame.Schema
	// dropped marks the rows to leave out, and rows counts the others.
	dropped frame.Bitmap
	rows    int64
	// renamed says that the table stores a column under its legacy name.
	renamed bool
	// givingWay marks the rows of a previous output that the inputs replace or repeat.
	givingWay frame.Bitmap
	// stampColumn, if set, is the column that has the value stamp in every row.
	stampColumn, stamp string
}

func newSource(t *table.Table) *source { return &source{table: t, schema: t.Schema, rows: t.Rows} }

func (s *source) described() frame.Source {
	schema := s.schema
	if s.rows == 0 {
		schema.Columns = slices.Clone(schema.Columns)
		for i := range schema.Columns {
			schema.Columns[i].AllNull = true
		}
	}
	return frame.Source{Name: s.table.Name(), Schema: schema, Empty: s.rows == 0}
}

// drop leaves out a row, by its number in the table.
func (s *source) drop(row int64) {
	s.mark(&s.dropped, row)
	s.rows--
}

func (s *source) mark(marks *frame.Bitmap, row int64) {
	if *marks == nil {
		*marks = frame.NewBitmap(s.table.Rows)
	}
	marks.Set(row)
}

func (s *source) scan(ctx context.Context, want []frame.Column, visit func(frame.Batch) error) error {
	if s.rows == 0 {
		return nil
	}
	var first int64
	var stamps arrow.Array
	return s.table.Scan(ctx, want, func(batch frame.Batch) (err error) {
		if i := frame.Position(want, s.stampColumn); i >= 0 && s.stampColumn != "" {
			if stamps == nil || stamps.Len() != batch.Rows {
				stamps = repeatText(s.stamp, batch.Rows)
			}
			batch.Arrays[i] = stamps
		}
		offset := first
		first += int64(batch.Rows)
		if s.dropped != nil {
			if batch, err = batch.Filter(func(row int) bool { return !s.dropped.Has(offset + int64(row)) }); err != nil || batch.Rows == 0 {
				return err
			}
		}
		return visit(batch)
	})
}

func repeatText(text string, rows int) arrow.Array {
	builder := array.NewStringBuilder(frame.Allocator)
	builder.Reserve(rows)
	builder.ReserveData(rows * len(text))
	for range rows {
		builder.Append(text)
	}
	return builder.NewArray()
}
