// Package frame reads and writes single Parquet files the way pandas and geopandas understand them.
//
// A Column has the type that the file declares to Python. Its values travel in a plainer form, the one
// that Parquet stores: a categorical is a string, a duration an integer, a zoned time UTC.
package frame

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Allocator is Go's own heap, so no array needs releasing.
var Allocator = memory.NewGoAllocator()

// Batch is some rows, an array for each column. It is never changed in place.
type Batch struct {
	Rows   int
	Arrays []arrow.Array
}

// Scan visits the wanted columns of all rows, in the same order each time.
type Scan func(ctx context.Context, want []Column, visit func(Batch) error) error

// Bytes is the memory that the batch holds on to.
func (b Batch) Bytes() int {
	total := 0
	for _, values := range b.Arrays {
		total += int(values.Data().SizeInBytes())
	}
	return total
}

// Select returns the arrays at the given positions.
func (b Batch) Select(positions []int) Batch {
	selected := Batch{Rows: b.Rows}
	for _, position := range positions {
		selected.Arrays = append(selected.Arrays, b.Arrays[position])
	}
	return selected
}

// Take copies the given rows, in that order.
func (b Batch) Take(rows []int32) (Batch, error) {
	taken := Batch{Rows: len(rows), Arrays: make([]arrow.Array, len(b.Arrays))}
	for i, values := range b.Arrays {
		var err error
		if taken.Arrays[i], err = Take(values, rows); err != nil {
			return Batch{}, err
		}
	}
	return taken, nil
}

// Filter returns the rows for which keep is true.
func (b Batch) Filter(keep func(row int) bool) (Batch, error) {
	rows := make([]int32, 0, b.Rows)
	for row := range b.Rows {
		if keep(row) {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == b.Rows {
		return b, nil
	}
	return b.Take(rows)
}

// Concat copies one or more batches of the same columns into one.
func Concat(batches []Batch) (Batch, error) {
	joined := Batch{Arrays: make([]arrow.Array, len(batches[0].Arrays))}
	for _, batch := range batches {
		joined.Rows += batch.Rows
	}
	for i := range joined.Arrays {
		var err error
		if joined.Arrays[i], err = array.Concatenate(chunks(batches, i), Allocator); err != nil {
			return Batch{}, err
		}
	}
	return joined, nil
}

func chunks(batches []Batch, column int) []arrow.Array {
	arrays := make([]arrow.Array, len(batches))
	for i, batch := range batches {
		arrays[i] = batch.Arrays[column]
	}
	return arrays
}

// Nulls returns an array with no values.
func Nulls(of arrow.DataType, rows int) arrow.Array {
	builder := array.NewBuilder(Allocator, of)
	builder.AppendNulls(rows)
	return builder.NewArray()
}

// FromSlice wraps values as an array. If valid is nil, none of them is null.
func FromSlice[T arrow.FixedWidthType](of arrow.DataType, values []T, valid func(i int) bool) arrow.Array {
	bitmap, nulls := validity(len(values), valid)
	buffers := []*memory.Buffer{bitmap, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(of, len(values), buffers, nil, nulls, 0))
}

func validity(rows int, valid func(i int) bool) (bitmap *memory.Buffer, nulls int) {
	if valid == nil {
		return nil, 0
	}
	bits := NewBitmap(int64(rows))
	for i := range rows {
		if valid(i) {
			bits.Set(int64(i))
		} else {
			nulls++
		}
	}
	if nulls == 0 {
		return nil, 0
	}
	return memory.NewBufferBytes(bits), nulls
}

// Sequence returns the integers start, start+step and so on.
func Sequence(start, step int64, rows int) arrow.Array {
	numbers := make([]int64, rows)
	for i := range numbers {
		numbers[i] = start + int64(i)*step
	}
	return FromSlice(arrow.PrimitiveTypes.Int64, numbers, nil)
}

// Bitmap marks rows by their number. The nil value has no marks.
type Bitmap []byte

// NewBitmap returns room for the marks of so many rows.
func NewBitmap(rows int64) Bitmap { return make(Bitmap, (rows+7)/8) }

// Set marks a row.
func (b Bitmap) Set(row int64) { b[row>>3] |= 1 << (row & 7) }

// Has reports whether a row is marked.
func (b Bitmap) Has(row int64) bool { return b != nil && b[row>>3]&(1<<(row&7)) != 0 }
