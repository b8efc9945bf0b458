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

// bytesStep is how many values are decoded at a time: few enough to stay in the cache.
const bytesStep = 2048

// bytesReader reads a plain column of text or bytes. Arrow's general reader spends more on its builder than on decoding.
type bytesReader struct {
	file *file.Reader
	leaf int
	as   arrow.DataType
	// groups are the row groups not yet begun, and left the rows that remain of the current one.
	groups []int
	left   int64
	chunk  *file.ByteArrayColumnChunkReader

	values [bytesStep]parquet.ByteArray
	levels [bytesStep]int16
	// lastSize is the bytes of the last batch.
	lastSize int
}

func (r *bytesReader) next(rows int) (arrow.Array, error) {
	offsets, valid, nulls := make([]int32, 1, rows+1), NewBitmap(int64(rows)), 0
	data := make([]byte, 0, r.lastSize+r.lastSize/16)
	defined := r.file.MetaData().Schema.Column(r.leaf).MaxDefinitionLevel()
	for len(offsets) <= rows {
		levels, values, err := r.step(rows + 1 - len(offsets))
		if err != nil {
			return nil, err
		}
		for _, level := range levels {
			if level == defined {
				valid.Set(int64(len(offsets) - 1))
				data, values = append(data, values[0]...), values[1:]
			} else {
				nulls++
			}
			offsets = append(offsets, int32(len(data)))
		}
		if len(data) > math.MaxInt32 {
			return nil, errTooLarge
		}
	}
	r.lastSize = len(data)
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(data)}
	return array.MakeFromData(array.NewData(r.as, rows, buffers, nil, nulls, 0)), nil
}

// step decodes some rows of one page. The values last until the next step.
func (r *bytesReader) step(rows int) ([]int16, []parquet.ByteArray, error) {
	if r.left == 0 && len(r.groups) > 0 {
		group := r.file.RowGroup(r.groups[0])
		chunk, err := group.Column(r.leaf)
		if err != nil {
			return nil, nil, err
		}
		r.chunk, r.left, r.groups = chunk.(*file.ByteArrayColumnChunkReader), group.NumRows(), r.groups[1:]
	}
	levels, values, err := r.chunk.ReadBatchInPage(min(int64(rows), bytesStep, r.left), r.values[:], r.levels[:], nil)
	if err = errors.Join(err, r.chunk.Err()); err == nil && levels == 0 {
		err = errShort
	}
	r.left -= levels
	return r.levels[:levels], r.values[:values], err
}
