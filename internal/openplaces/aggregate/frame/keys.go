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

// KeyFunc appends a row's key to dst. A key is a byte string that encodes the row's values, so that rows can be compared
// as bytes. No key is a prefix of a different key, which makes it safe to concatenate the keys of several columns.
type KeyFunc func(dst []byte, row int) []byte

// The first byte of a key says whether the value is missing. Missing values sort last.
const (
	presentTag = 1
	missingTag = 2
)

// Present returns the rows that have a value, or nil if all rows do. As in pandas, both null and NaN count as missing.
func Present(values arrow.Array) Bitmap {
	var present Bitmap
	rows := values.Len()
	if values.NullN() > 0 {
		present = NewBitmap(int64(rows))
		if values.NullN() < rows {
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

// Missing returns a function that reports whether a row is null or NaN.
func Missing(values arrow.Array) func(row int) bool {
	present := Present(values)
	return func(row int) bool { return present != nil && !present.Has(int64(row)) }
}

// EqualityKey returns keys that are equal exactly when pandas considers the rows of the arrays equal.
func EqualityKey(arrays ...arrow.Array) KeyFunc {
	keys := make([]KeyFunc, len(arrays))
	for i, values := range arrays {
		keys[i] = withMissingTag(values, equalityEncoding(values))
	}
	return ConcatKeys(keys...)
}

// Sortable reports whether AscendingKey and DescendingKey support the column.
func (c Column) Sortable() bool {
	// The bytes of an INTERVAL do not sort in the order of its values.
	_, isInterval := c.logicalTypes[""].(schema.IntervalLogicalType)
	return !arrow.IsNested(c.Storage().ID()) && c.Geo == nil && !isInterval
}

// AscendingKey returns keys that sort as pandas sorts the values: categories in their own order, and missing values last.
func AscendingKey(column Column, values arrow.Array) KeyFunc {
	return withMissingTag(values, orderedEncoding(column, values))
}

// MultiColumnKey returns ascending keys for several columns. Their values must be the first of the arrays.
func MultiColumnKey(columns []Column, arrays []arrow.Array) KeyFunc {
	keys := make([]KeyFunc, len(columns))
	for i, column := range columns {
		keys[i] = AscendingKey(column, arrays[i])
	}
	return ConcatKeys(keys...)
}

// DescendingKey returns keys in the reverse order of AscendingKey, except that missing values are still last.
func DescendingKey(column Column, values arrow.Array) KeyFunc {
	ascending := orderedEncoding(column, values)
	return withMissingTag(values, func(dst []byte, row int) []byte {
		start := len(dst)
		dst = ascending(dst, row)
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
		return dst
	})
}

// ConcatKeys returns keys that are the concatenation of the given keys.
func ConcatKeys(keys ...KeyFunc) KeyFunc {
	if len(keys) == 1 {
		return keys[0]
	}
	return func(dst []byte, row int) []byte {
		for _, key := range keys {
			dst = key(dst, row)
		}
		return dst
	}
}

// withMissingTag starts each key with presentTag or missingTag. It calls encode only for the rows that have a value.
func withMissingTag(values arrow.Array, encode KeyFunc) KeyFunc {
	present := Present(values)
	return func(dst []byte, row int) []byte {
		if present != nil && !present.Has(int64(row)) {
			return append(dst, missingTag)
		}
		return encode(append(dst, presentTag), row)
	}
}

// equalityEncoding encodes values of any type. The encoding does not preserve their order.
func equalityEncoding(values arrow.Array) KeyFunc {
	switch values := values.(type) {
	case *array.String:
		return func(dst []byte, row int) []byte { return appendWithLength(dst, values.Value(row)) }
	case *array.Binary:
		return func(dst []byte, row int) []byte { return appendWithLength(dst, values.ValueString(row)) }
	case *array.Struct:
		fields := make([]arrow.Array, values.NumField())
		for i := range fields {
			fields[i] = values.Field(i)
		}
		return EqualityKey(fields...)
	case array.ListLike:
		itemKey := EqualityKey(values.ListValues())
		return func(dst []byte, row int) []byte {
			start, end := values.ValueOffsets(row)
			dst = binary.AppendUvarint(dst, uint64(end-start))
			for i := start; i < end; i++ {
				dst = itemKey(dst, int(i))
			}
			return dst
		}
	}
	return fixedWidthEncoding(values)
}

func appendWithLength(dst []byte, value string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// orderedEncoding encodes the values of a sortable column so that the bytes sort in the order of the values.
func orderedEncoding(column Column, values arrow.Array) KeyFunc {
	switch values := values.(type) {
	case *array.String:
		if !column.Categorical() {
			return func(dst []byte, row int) []byte { return appendTerminated(dst, values.Value(row)) }
		}
		codes := newOrderedSet(column.Categories).codes
		return func(dst []byte, row int) []byte {
			if code, found := codes[values.Value(row)]; found {
				return binary.BigEndian.AppendUint32(dst, uint32(code))
			}
			// A value that is not one of the categories sorts after all of them.
			return appendTerminated(binary.BigEndian.AppendUint32(dst, math.MaxUint32), values.Value(row))
		}
	case *array.Binary:
		return func(dst []byte, row int) []byte { return appendTerminated(dst, values.ValueString(row)) }
	}
	return fixedWidthEncoding(values)
}

// appendTerminated appends a value and two zero bytes. Zero bytes within the value are escaped, so a prefix sorts first.
func appendTerminated(dst []byte, value string) []byte {
	if strings.IndexByte(value, 0) >= 0 {
		value = strings.ReplaceAll(value, "\x00", "\x00\xff")
	}
	return append(append(dst, value...), 0, 0)
}

// fixedWidthEncoding encodes values of a fixed size, and preserves their order. It may return nil if there are no values.
func fixedWidthEncoding(values arrow.Array) KeyFunc {
	switch values := values.(type) {
	case *array.Null:
		return nil
	case *array.Boolean:
		return func(dst []byte, row int) []byte {
			if values.Value(row) {
				return append(dst, 1)
			}
			return append(dst, 0)
		}
	case *array.Float16:
		return func(dst []byte, row int) []byte { return appendFloat(dst, float64(values.Value(row).Float32())) }
	case *array.Float32:
		return func(dst []byte, row int) []byte { return appendFloat(dst, float64(values.Value(row))) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return appendFloat(dst, values.Value(row)) }
	case *array.FixedSizeBinary:
		return func(dst []byte, row int) []byte { return append(dst, values.Value(row)...) }
	}
	return integerEncoding(values)
}

// integerEncoding writes integers in big-endian order, with the sign bit flipped so that negative numbers sort first.
// It also handles dates, times and decimals, which Arrow stores as little-endian integers.
func integerEncoding(values arrow.Array) KeyFunc {
	if values.Len() == 0 {
		return nil
	}
	width := values.DataType().(arrow.FixedWidthDataType).Bytes()
	data := values.Data().Buffers()[1].Bytes()[values.Data().Offset()*width:]
	signBit := byte(0x80)
	if arrow.IsUnsignedInteger(values.DataType().ID()) {
		signBit = 0
	}
	if width == 8 {
		return func(dst []byte, row int) []byte {
			return binary.BigEndian.AppendUint64(dst, binary.LittleEndian.Uint64(data[row*8:])^uint64(signBit)<<56)
		}
	}
	return func(dst []byte, row int) []byte {
		value := data[row*width : (row+1)*width]
		dst = append(dst, value[width-1]^signBit)
		for i := width - 2; i >= 0; i-- {
			dst = append(dst, value[i])
		}
		return dst
	}
}

func appendFloat(dst []byte, value float64) []byte {
	return binary.BigEndian.AppendUint64(dst, FloatRank(value))
}

// FloatRank maps a float to an integer such that larger floats get larger integers. 0 and -0 get the same integer.
func FloatRank(value float64) uint64 {
	if value < 0 {
		return ^math.Float64bits(value)
	}
	return math.Float64bits(value) | 1<<63
}
