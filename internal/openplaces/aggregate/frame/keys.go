package frame

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// KeyFunc appends the bytes that stand for one row. No key is the start of another.
type KeyFunc func(to []byte, row int) []byte

// A missing value sorts last.
const (
	presentMark = 1
	missingMark = 2
)

// Present marks the rows that have a value: to pandas, NaN is none. It is nil if all have one.
func Present(values arrow.Array) Bitmap {
	var present Bitmap
	rows := values.Len()
	if values.NullN() > 0 {
		if present = NewBitmap(int64(rows)); values.NullN() < rows {
			bitutil.CopyBitmap(values.NullBitmapBytes(), values.Data().Offset(), rows, present, 0)
		}
	}
	switch values := values.(type) {
	case *array.Float16:
		return withoutNaN(present, values.Values(), float16.Num.IsNaN)
	case *array.Float32:
		return withoutNaN(present, values.Float32Values(), func(value float32) bool { return math.IsNaN(float64(value)) })
	case *array.Float64:
		return withoutNaN(present, values.Float64Values(), math.IsNaN)
	}
	return present
}

func withoutNaN[T any](present Bitmap, values []T, isNaN func(T) bool) Bitmap {
	for row, value := range values {
		if isNaN(value) {
			if present == nil {
				present = bytes.Repeat([]byte{0xff}, (len(values)+7)/8)
			}
			bitutil.ClearBit(present, row)
		}
	}
	return present
}

// Missing returns a test for the rows that are not Present.
func Missing(values arrow.Array) func(row int) bool {
	present := Present(values)
	return func(row int) bool { return present != nil && !present.Has(int64(row)) }
}

// Identity returns keys that are equal exactly when pandas finds the rows equal.
func EqualityKey(arrays ...arrow.Array) KeyFunc {
	keys := make([]KeyFunc, len(arrays))
	for i, values := range arrays {
		keys[i] = orMissing(values, identity(values))
	}
	return ConcatKeys(keys...)
}

// Sortable reports whether AscendingKey and DescendingKey can order a column.
func (c Column) Sortable() bool {
	// The bytes of an INTERVAL are not in the order of its values.
	_, interval := c.annotations[""].(schema.IntervalLogicalType)
	return !arrow.IsNested(c.Storage().ID()) && c.Geo == nil && !interval
}

// AscendingKey returns keys whose bytes sort as pandas sorts the values: categories in their own order, missing values last.
func AscendingKey(column Column, values arrow.Array) KeyFunc {
	return orMissing(values, ordered(column, values))
}

// MultiColumnKey is AscendingKey by several columns, whose arrays come first.
func MultiColumnKey(columns []Column, arrays []arrow.Array) KeyFunc {
	keys := make([]KeyFunc, len(columns))
	for i, column := range columns {
		keys[i] = AscendingKey(column, arrays[i])
	}
	return ConcatKeys(keys...)
}

// DescendingKey is the reverse of AscendingKey, but for missing values, which stay last.
func DescendingKey(column Column, values arrow.Array) KeyFunc {
	ascending := ordered(column, values)
	return orMissing(values, func(to []byte, row int) []byte {
		start := len(to)
		to = ascending(to, row)
		for i := start; i < len(to); i++ {
			to[i] = ^to[i]
		}
		return to
	})
}

// ConcatKeys returns the keys one after the other.
func ConcatKeys(keys ...KeyFunc) KeyFunc {
	if len(keys) == 1 {
		return keys[0]
	}
	return func(to []byte, row int) []byte {
		for _, key := range keys {
			to = key(to, row)
		}
		return to
	}
}

func orMissing(values arrow.Array, key KeyFunc) KeyFunc {
	present := Present(values)
	return func(to []byte, row int) []byte {
		if present != nil && !present.Has(int64(row)) {
			return append(to, missingMark)
		}
		return key(append(to, presentMark), row)
	}
}

func identity(values arrow.Array) KeyFunc {
	switch values := values.(type) {
	case *array.String:
		return func(to []byte, row int) []byte { return appendSized(to, values.Value(row)) }
	case *array.Binary:
		return func(to []byte, row int) []byte { return appendSized(to, values.ValueString(row)) }
	case *array.Struct:
		fields := make([]arrow.Array, values.NumField())
		for i := range fields {
			fields[i] = values.Field(i)
		}
		return EqualityKey(fields...)
	case array.ListLike:
		item := EqualityKey(values.ListValues())
		return func(to []byte, row int) []byte {
			start, end := values.ValueOffsets(row)
			to = binary.AppendUvarint(to, uint64(end-start))
			for i := start; i < end; i++ {
				to = item(to, int(i))
			}
			return to
		}
	}
	return fixedWidth(values)
}

func appendSized(to []byte, value string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(value))), value...)
}

func ordered(column Column, values arrow.Array) KeyFunc {
	switch values := values.(type) {
	case *array.String:
		if !column.Categorical() {
			return func(to []byte, row int) []byte { return appendTerminated(to, values.Value(row)) }
		}
		codes := newCategorySet(column.Categories).codes
		return func(to []byte, row int) []byte {
			if code, known := codes[values.Value(row)]; known {
				return binary.BigEndian.AppendUint32(to, uint32(code))
			}
			return appendTerminated(binary.BigEndian.AppendUint32(to, math.MaxUint32), values.Value(row))
		}
	case *array.Binary:
		return func(to []byte, row int) []byte { return appendTerminated(to, values.ValueString(row)) }
	}
	return fixedWidth(values)
}

func appendTerminated(to []byte, value string) []byte {
	if strings.IndexByte(value, 0) >= 0 {
		value = strings.ReplaceAll(value, "\x00", "\x00\xff")
	}
	return append(append(to, value...), 0, 0)
}

// fixedWidth returns keys that keep the order of the values.
func fixedWidth(values arrow.Array) KeyFunc {
	switch values := values.(type) {
	case *array.Null:
		return nil
	case *array.Boolean:
		return func(to []byte, row int) []byte {
			if values.Value(row) {
				return append(to, 1)
			}
			return append(to, 0)
		}
	case *array.Float16:
		return func(to []byte, row int) []byte { return appendFloat(to, float64(values.Value(row).Float32())) }
	case *array.Float32:
		return func(to []byte, row int) []byte { return appendFloat(to, float64(values.Value(row))) }
	case *array.Float64:
		return func(to []byte, row int) []byte { return appendFloat(to, values.Value(row)) }
	case *array.FixedSizeBinary:
		return func(to []byte, row int) []byte { return append(to, values.Value(row)...) }
	}
	return integers(values)
}

// integers covers dates, times and decimals too: all are little-endian integers of some width.
func integers(values arrow.Array) KeyFunc {
	if values.Len() == 0 {
		return nil
	}
	width := values.DataType().(arrow.FixedWidthDataType).Bytes()
	data := values.Data().Buffers()[1].Bytes()[values.Data().Offset()*width:]
	sign := byte(0x80)
	if arrow.IsUnsignedInteger(values.DataType().ID()) {
		sign = 0
	}
	if width == 8 {
		return func(to []byte, row int) []byte {
			return binary.BigEndian.AppendUint64(to, binary.LittleEndian.Uint64(data[row*8:])^uint64(sign)<<56)
		}
	}
	return func(to []byte, row int) []byte {
		value := data[row*width : (row+1)*width]
		to = append(to, value[width-1]^sign)
		for i := width - 2; i >= 0; i-- {
			to = append(to, value[i])
		}
		return to
	}
}

func appendFloat(to []byte, value float64) []byte {
	return binary.BigEndian.AppendUint64(to, FloatRank(value))
}

// FloatRank returns numbers that are in the order of the values. Both zeros get the same.
func FloatRank(value float64) uint64 {
	if value < 0 {
		return ^math.Float64bits(value)
	}
	return math.Float64bits(value) | 1<<63
}
