package frame

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// valuesPerDecode is how many values are decoded at a time. It is small enough for them to fit in the CPU's cache.
const valuesPerDecode = 2048

// bytesReader reads a string or binary column that is not nested. It is faster than Arrow's reader and allocates less,
// because it fills the array's buffers without a builder. BenchmarkReadBytes compares the two.
type bytesReader struct {
	file     *file.Reader
	leaf     int
	dataType arrow.DataType
	// rowGroups lists the row groups that have not been opened yet.
	rowGroups []int

	// chunk reads the current row group, of which chunkRows rows are unread.
	chunk     *file.ByteArrayColumnChunkReader
	chunkRows int64

	values [valuesPerDecode]parquet.ByteArray
	levels [valuesPerDecode]int16
	// lastBatchBytes is the size of the previous batch's values. It predicts the size of the next batch.
	lastBatchBytes int
}

// next is a columnReader.
func (r *bytesReader) next(rows int) (arrow.Array, error) {
	offsets := make([]int32, 1, rows+1)
	data := make([]byte, 0, r.lastBatchBytes+r.lastBatchBytes/16)
	valid := NewBitmap(int64(rows))
	nulls := 0
	validLevel := r.file.MetaData().Schema.Column(r.leaf).MaxDefinitionLevel()
	for len(offsets) <= rows {
		levels, values, err := r.decode(rows + 1 - len(offsets))
		if err != nil {
			return nil, err
		}
		for _, level := range levels {
			if level == validLevel {
				valid.Set(int64(len(offsets) - 1))
				data = append(data, values[0]...)
				values = values[1:]
			} else {
				nulls++
			}
			offsets = append(offsets, int32(len(data)))
		}
		if len(data) > math.MaxInt32 {
			return nil, errTooLarge
		}
	}
	r.lastBatchBytes = len(data)
	buffers := []*memory.Buffer{
		memory.NewBufferBytes(valid),
		memory.NewBufferBytes(arrow.GetBytes(offsets)),
		memory.NewBufferBytes(data),
	}
	return array.MakeFromData(array.NewData(r.dataType, rows, buffers, nil, nulls, 0)), nil
}

// decode reads up to maxRows rows from one page. It returns the definition level of each row, and the values that are
// not null. Both are valid until the next call.
func (r *bytesReader) decode(maxRows int) ([]int16, []parquet.ByteArray, error) {
	if r.chunkRows == 0 && len(r.rowGroups) > 0 {
		group := r.file.RowGroup(r.rowGroups[0])
		chunk, err := group.Column(r.leaf)
		if err != nil {
			return nil, nil, err
		}
		r.chunk = chunk.(*file.ByteArrayColumnChunkReader)
		r.chunkRows = group.NumRows()
		r.rowGroups = r.rowGroups[1:]
	}
	size := min(int64(maxRows), valuesPerDecode, r.chunkRows)
	levels, values, err := r.chunk.ReadBatchInPage(size, r.values[:], r.levels[:], nil)
	err = errors.Join(err, r.chunk.Err())
	if err == nil && levels == 0 {
		err = errTooFewRows
	}
	r.chunkRows -= levels
	return r.levels[:levels], r.values[:values], err
}
