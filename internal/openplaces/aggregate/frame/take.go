package frame

import (
	"context"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

var errTooLarge = errors.New("the values of one batch or group are larger than the limit of 2 GiB")

// Take copies the given rows of one array. SortOptions spends its time here, and on the common types
// plain loops are several times faster than Arrow's general kernel.
func Take(values arrow.Array, rows []int32) (arrow.Array, error) {
	if len(rows) == 0 || values.NullN() == values.Len() {
		return Nulls(values.DataType(), len(rows)), nil
	}
	var buffers []*memory.Buffer
	var err error
	switch fixed, isFixed := values.DataType().(arrow.FixedWidthDataType); {
	case isFixed && fixed.BitWidth() == 64:
		buffers = takeFixed[uint64](values.Data(), rows)
	case isFixed && fixed.BitWidth() == 32:
		buffers = takeFixed[uint32](values.Data(), rows)
	case arrow.IsBinaryLike(values.DataType().ID()):
		buffers, err = takeBytes(values.Data(), rows)
	}
	if err != nil {
		return nil, err
	}
	if buffers == nil {
		return compute.TakeArray(context.Background(), values, FromSlice(arrow.PrimitiveTypes.Int32, rows, nil))
	}
	nulls := 0
	if values.NullN() > 0 {
		buffers[0] = takeBits(values.NullBitmapBytes(), values.Data().Offset(), rows)
		nulls = len(rows) - bitutil.CountSetBits(buffers[0].Bytes(), 0, len(rows))
	}
	return array.MakeFromData(array.NewData(values.DataType(), len(rows), buffers, nil, nulls, 0)), nil
}

func takeBits(bits []byte, offset int, rows []int32) *memory.Buffer {
	taken := make([]byte, (len(rows)+63)/64*8)
	for i, row := range rows {
		from := offset + int(row)
		taken[i>>3] |= bits[from>>3] >> (from & 7) & 1 << (i & 7)
	}
	return memory.NewBufferBytes(taken)
}

func takeFixed[T uint32 | uint64](data arrow.ArrayData, rows []int32) []*memory.Buffer {
	values, taken := arrow.GetValues[T](data, 1), make([]T, len(rows))
	for i, row := range rows {
		taken[i] = values[row]
	}
	return []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(taken))}
}

func takeBytes(data arrow.ArrayData, rows []int32) ([]*memory.Buffer, error) {
	// A short value is copied as a whole block, which needs no call. The next value overwrites the excess.
	const block = 32
	offsets, ends := arrow.GetOffsets[int32](data, 1), make([]int32, len(rows)+1)
	size := 0
	for i, row := range rows {
		size += int(offsets[row+1] - offsets[row])
		ends[i+1] = int32(size)
	}
	if size > math.MaxInt32 {
		return nil, errTooLarge
	}
	taken := make([]byte, size+block)
	if size > 0 {
		values := data.Buffers()[2].Bytes()
		for i, row := range rows {
			if from, length := values[offsets[row]:], ends[i+1]-ends[i]; length <= block && len(from) >= block {
				copyBlock((*[block]byte)(taken[ends[i]:]), (*[block]byte)(from))
			} else {
				copy(taken[ends[i]:], from[:length])
			}
		}
	}
	return []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(ends)), memory.NewBufferBytes(taken[:size])}, nil
}

func copyBlock(to, from *[32]byte) {
	*(*[16]byte)(to[:]), *(*[16]byte)(to[16:]) = [16]byte(from[:]), [16]byte(from[16:])
}
