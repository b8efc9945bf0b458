package frame

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Allocator allocates on Go's heap, so arrays are garbage collected and need no Release.
var Allocator = memory.NewGoAllocator()

// Batch holds a number of rows, as one array for each column. The arrays are never modified.
type Batch struct {
	Rows   int
	Arrays []arrow.Array
}

// Bytes returns the memory that the batch's arrays use.
func (b Batch) Bytes() int {
	total := 0
	for _, values := range b.Arrays {
		total += int(values.Data().SizeInBytes())
	}
	return total
}

// Select returns a batch of the columns at the given positions.
func (b Batch) Select(positions []int) Batch {
	selected := Batch{Rows: b.Rows}
	for _, position := range positions {
		selected.Arrays = append(selected.Arrays, b.Arrays[position])
	}
	return selected
}

// Take copies the given rows, in the given order.
func (b Batch) Take(rows []int32) (Batch, error) {
	taken := Batch{Rows: len(rows), Arrays: make([]arrow.Array, len(b.Arrays))}
	for i, values := range b.Arrays {
		column, err := Take(values, rows)
		if err != nil {
			return Batch{}, err
		}
		taken.Arrays[i] = column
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

// Concat copies one or more batches that have the same columns into one batch.
func Concat(batches []Batch) (Batch, error) {
	joined := Batch{Arrays: make([]arrow.Array, len(batches[0].Arrays))}
	for _, batch := range batches {
		joined.Rows += batch.Rows
	}
	for i := range joined.Arrays {
		column, err := array.Concatenate(columnChunks(batches, i), Allocator)
		if err != nil {
			return Batch{}, err
		}
		joined.Arrays[i] = column
	}
	return joined, nil
}

// columnChunks returns one column's array from each batch.
func columnChunks(batches []Batch, column int) []arrow.Array {
	arrays := make([]arrow.Array, len(batches))
	for i, batch := range batches {
		arrays[i] = batch.Arrays[column]
	}
	return arrays
}

// Nulls returns an array in which every row is null.
func Nulls(dataType arrow.DataType, rows int) arrow.Array {
	builder := array.NewBuilder(Allocator, dataType)
	builder.AppendNulls(rows)
	return builder.NewArray()
}

// FromSlice wraps values as an array without copying them. If valid is nil, the array has no nulls.
func FromSlice[T arrow.FixedWidthType](dataType arrow.DataType, values []T, valid func(i int) bool) arrow.Array {
	bitmap, nulls := validityBitmap(len(values), valid)
	buffers := []*memory.Buffer{bitmap, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(dataType, len(values), buffers, nil, nulls, 0))
}

// validityBitmap builds Arrow's validity buffer, which is nil if there are no nulls.
func validityBitmap(rows int, valid func(i int) bool) (buffer *memory.Buffer, nulls int) {
	if valid == nil {
		return nil, 0
	}
	bitmap := NewBitmap(int64(rows))
	for i := range rows {
		if valid(i) {
			bitmap.Set(int64(i))
		} else {
			nulls++
		}
	}
	if nulls == 0 {
		return nil, 0
	}
	return memory.NewBufferBytes(bitmap), nulls
}

// Sequence returns an array of the integers start, start+step and so on.
func Sequence(start, step int64, rows int) arrow.Array {
	numbers := make([]int64, rows)
	for i := range numbers {
		numbers[i] = start + int64(i)*step
	}
	return FromSlice(arrow.PrimitiveTypes.Int64, numbers, nil)
}

// Bitmap is a set of row numbers. The nil value is the empty set.
type Bitmap []byte

// NewBitmap returns an empty set for a table of the given number of rows.
func NewBitmap(rows int64) Bitmap { return make(Bitmap, (rows+7)/8) }

// Set adds a row to the set.
func (b Bitmap) Set(row int64) { b[row>>3] |= 1 << (row & 7) }

// Has reports whether a row is in the set.
func (b Bitmap) Has(row int64) bool { return b != nil && b[row>>3]&(1<<(row&7)) != 0 }
