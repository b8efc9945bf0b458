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

// Take copies the given rows of an array, in the given order.
//
// A sort spends most of its time here. So the common types are copied by plain loops, which are faster than
// Arrow's take kernel. BenchmarkTake compares the two.
func Take(values arrow.Array, rows []int32) (arrow.Array, error) {
	if len(rows) == 0 || values.NullN() == values.Len() {
		return Nulls(values.DataType(), len(rows)), nil
	}
	var buffers []*memory.Buffer
	var err error
	fixed, isFixed := values.DataType().(arrow.FixedWidthDataType)
	switch {
	case isFixed && fixed.BitWidth() == 64:
		buffers = takeFixed[uint64](values.Data(), rows)
	case isFixed && fixed.BitWidth() == 32:
		buffers = takeFixed[uint32](values.Data(), rows)
	case arrow.IsBinaryLike(values.DataType().ID()):
		buffers, err = takeBytes(values.Data(), rows)
	default:
		return takeWithArrow(values, rows)
	}
	if err != nil {
		return nil, err
	}
	nulls := 0
	if values.NullN() > 0 {
		buffers[0] = takeBits(values.NullBitmapBytes(), values.Data().Offset(), rows)
		nulls = len(rows) - bitutil.CountSetBits(buffers[0].Bytes(), 0, len(rows))
	}
	return array.MakeFromData(array.NewData(values.DataType(), len(rows), buffers, nil, nulls, 0)), nil
}

func takeWithArrow(values arrow.Array, rows []int32) (arrow.Array, error) {
	return compute.TakeArray(context.Background(), values, FromSlice(arrow.PrimitiveTypes.Int32, rows, nil))
}

func takeBits(bitmap []byte, offset int, rows []int32) *memory.Buffer {
	taken := make([]byte, (len(rows)+63)/64*8)
	for i, row := range rows {
		source := offset + int(row)
		bit := (bitmap[source>>3] >> (source & 7)) & 1
		taken[i>>3] |= bit << (i & 7)
	}
	return memory.NewBufferBytes(taken)
}

// takeFixed returns the buffers of the result. The first buffer, the validity bitmap, is left nil.
func takeFixed[T uint32 | uint64](data arrow.ArrayData, rows []int32) []*memory.Buffer {
	values := arrow.GetValues[T](data, 1)
	taken := make([]T, len(rows))
	for i, row := range rows {
		taken[i] = values[row]
	}
	return []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(taken))}
}

// blockBytes is the size up to which takeBytes copies a value as one fixed-size block. That is faster than a call
// of copy. The next value overwrites the extra bytes.
const blockBytes = 32

// takeBytes is like takeFixed, for strings and binary values.
func takeBytes(data arrow.ArrayData, rows []int32) ([]*memory.Buffer, error) {
	offsets := arrow.GetOffsets[int32](data, 1)
	takenOffsets := make([]int32, len(rows)+1)
	size := 0
	for i, row := range rows {
		size += int(offsets[row+1] - offsets[row])
		takenOffsets[i+1] = int32(size)
	}
	if size > math.MaxInt32 {
		return nil, errTooLarge
	}
	taken := make([]byte, size+blockBytes)
	if size > 0 {
		values := data.Buffers()[2].Bytes()
		for i, row := range rows {
			src := values[offsets[row]:]
			dst := taken[takenOffsets[i]:]
			length := takenOffsets[i+1] - takenOffsets[i]
			if length <= blockBytes && len(src) >= blockBytes {
				copyBlock((*[blockBytes]byte)(dst), (*[blockBytes]byte)(src))
			} else {
				copy(dst, src[:length])
			}
		}
	}
	offsetBuffer := memory.NewBufferBytes(arrow.GetBytes(takenOffsets))
	return []*memory.Buffer{nil, offsetBuffer, memory.NewBufferBytes(taken[:size])}, nil
}

// copyBlock copies in two halves, because the compiler turns a 16-byte copy into a single load and store.
func copyBlock(dst, src *[blockBytes]byte) {
	*(*[16]byte)(dst[:]) = [16]byte(src[:])
	*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
}
