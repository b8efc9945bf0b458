package digest

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/zeebo/xxh3"
)

// The hash functions in this file follow one rule. Two values have the same hash if a merge can convert one to the other,
// such as the int8 1 and the float64 1.0. Otherwise their hashes differ, even if Parquet stores the same bytes for them.

// decoder reads the next levels of a column chunk, and hashes the values that are not null. It returns the number of levels.
type decoder func(hashes []uint64, definitions, repetitions []int16) (int, error)

// chunkReader is Arrow's reader of a column chunk whose physical type is T.
type chunkReader[T any] interface {
	ReadBatchInPage(size int64, values []T, definitions, repetitions []int16) (levels int64, read int, err error)
	Err() error
}

func decoderFor[T any](chunk chunkReader[T], hash func(T) uint64) decoder {
	values := make([]T, levelsPerDecode)
	return func(hashes []uint64, definitions, repetitions []int16) (int, error) {
		levels, read, err := chunk.ReadBatchInPage(levelsPerDecode, values, definitions, repetitions)
		for i, value := range values[:read] {
			hashes[i] = hash(value)
		}
		return int(levels), errors.Join(err, chunk.Err())
	}
}

func (l Leaf) newDecoder(chunk file.ColumnChunkReader) (decoder, error) {
	logical := chunk.Descriptor().LogicalType()
	switch chunk := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return decoderFor(chunk, l.hashBoolean), nil
	case *file.Int32ColumnChunkReader:
		hash := l.integerHasher(logical)
		// The mask undoes the sign extension of an unsigned value.
		mask := int64(-1)
		if isUnsigned(logical) {
			mask = math.MaxUint32
		}
		return decoderFor(chunk, func(value int32) uint64 { return hash(int64(value) & mask) }), nil
	case *file.Int64ColumnChunkReader:
		return decoderFor(chunk, l.integerHasher(logical)), nil
	case *file.Int96ColumnChunkReader:
		if declared, ok := l.Declared.(*arrow.TimestampType); ok {
			hash := l.integerHasher(schema.NewTimestampLogicalType(declared.TimeZone != "", schema.TimeUnitNanos))
			return decoderFor(chunk, func(value parquet.Int96) uint64 { return hash(value.ToTime().UnixNano()) }), nil
		}
	case *file.Float32ColumnChunkReader:
		return decoderFor(chunk, l.hashFloat32), nil
	case *file.Float64ColumnChunkReader:
		return decoderFor(chunk, hashFloat), nil
	case *file.ByteArrayColumnChunkReader:
		hash := l.bytesHasher(logical)
		return decoderFor(chunk, func(value parquet.ByteArray) uint64 { return hash(value) }), nil
	case *file.FixedLenByteArrayColumnChunkReader:
		hash := l.bytesHasher(logical)
		return decoderFor(chunk, func(value parquet.FixedLenByteArray) uint64 { return hash(value) }), nil
	}
	return nil, fmt.Errorf("%s values cannot be compared", chunk.Type())
}

func isUnsigned(logical schema.LogicalType) bool {
	integer, ok := logical.(schema.IntLogicalType)
	return ok && !integer.IsSigned()
}

// integerHasher returns the hash function for a logical type that is stored as integers.
func (l Leaf) integerHasher(logical schema.LogicalType) func(int64) uint64 {
	// Parquet's time units start at milliseconds and Arrow's at seconds. Each further unit adds three decimal places.
	switch t := logical.(type) {
	case schema.TimestampLogicalType:
		return scaledIntegerHasher(fmt.Sprint("timestamp", t.IsAdjustedToUTC()), 3+3*int(t.TimeUnit()))
	case schema.TimeLogicalType:
		return scaledIntegerHasher(fmt.Sprint("time", t.IsAdjustedToUTC()), 3+3*int(t.TimeUnit()))
	case schema.DecimalLogicalType:
		return scaledIntegerHasher("decimal", int(t.Scale()))
	case schema.IntLogicalType, schema.NoLogicalType:
		if duration, ok := l.Declared.(*arrow.DurationType); ok {
			return scaledIntegerHasher("duration", 3*int(duration.Unit))
		}
		if isUnsigned(logical) {
			return func(value int64) uint64 { return hashUnsigned(uint64(value)) }
		}
		return hashSigned
	}
	return scaledIntegerHasher(logical.String(), 0)
}

// bytesHasher returns the hash function for a logical type that is stored as byte arrays.
func (l Leaf) bytesHasher(logical schema.LogicalType) func([]byte) uint64 {
	switch t := logical.(type) {
	case schema.StringLogicalType:
		if l.MixedAsText {
			return hashNumberOrText
		}
		return hashText
	case schema.NoLogicalType, schema.GeometryLogicalType, schema.GeographyLogicalType:
		return hashBytes
	case schema.Float16LogicalType:
		return func(value []byte) uint64 { return hashFloat(float64(float16.FromLEBytes(value).Float32())) }
	case schema.DecimalLogicalType:
		hash := scaledHasher("decimal", int(t.Scale()))
		return func(value []byte) uint64 { return hash(moduloPrime(value)) }
	}
	tag := xxh3.HashString(logical.String())
	return func(value []byte) uint64 { return hashTagged(tag, xxh3.Hash(value)) }
}

// The tags keep different kinds of value apart. They are arbitrary large numbers that are far from each other.
const (
	textTag = (iota + 1) * 0x1e3779b97f4a7c15
	binaryTag
	booleanTag
	positiveTag
	negativeTag
	fractionTag
)

// hashTagged hashes a value together with its tag. It never returns zero, which is the hash of null.
func hashTagged(tag, value uint64) uint64 { return mix(tag+value) | 1 }

func hashText(value []byte) uint64     { return hashTagged(textTag, xxh3.Hash(value)) }
func hashBytes(value []byte) uint64    { return hashTagged(binaryTag, xxh3.Hash(value)) }
func hashUnsigned(value uint64) uint64 { return hashTagged(positiveTag, value) }

func hashSigned(value int64) uint64 {
	if value < 0 {
		return hashTagged(negativeTag, uint64(value))
	}
	return hashUnsigned(uint64(value))
}

// hashFloat hashes a float without a fraction as an integer. It hashes NaN as null, as the search for duplicates does.
func hashFloat(value float64) uint64 {
	switch {
	case math.IsNaN(value):
		return 0
	case value != math.Trunc(value) || value < math.MinInt64 || value >= 1<<64:
		return hashTagged(fractionTag, math.Float64bits(value))
	case value < 0:
		return hashSigned(int64(value))
	}
	return hashUnsigned(uint64(value))
}

func (l Leaf) hashFloat32(value float32) uint64 {
	if l.MixedAsText {
		// The text of a float32 has fewer digits than the text of the equal float64, so it parses to another number.
		return hashNumberOrText(strconv.AppendFloat(nil, float64(value), 'g', -1, 32))
	}
	return hashFloat(float64(value))
}

func (l Leaf) hashBoolean(value bool) uint64 {
	tag := uint64(booleanTag)
	if l.MixedAsText {
		tag = textTag
	}
	text := "False"
	if value {
		text = "True"
	}
	return hashTagged(tag, xxh3.HashString(text))
}

// hashNumberOrText hashes a string as a number if it parses as one.
func hashNumberOrText(value []byte) uint64 {
	if number, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		return hashSigned(number)
	}
	if number, err := strconv.ParseUint(string(value), 10, 64); err == nil {
		return hashUnsigned(number)
	}
	if number, err := strconv.ParseFloat(string(value), 64); err == nil {
		return hashFloat(number)
	}
	return hashText(value)
}

// prime is the largest 64-bit prime. Modulo a prime, division by ten is exact, so 15/10 and 150/100 give the same number.
const prime = 1<<64 - 59

// scaledHasher returns the hash function for fixed-point numbers with the given number of decimal places.
// Its argument is the unscaled integer modulo prime. Equal numbers of one kind have the same hash at any scale.
func scaledHasher(kind string, decimalPlaces int) func(uint64) uint64 {
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(-decimalPlaces)), new(big.Int).SetUint64(prime)).Uint64()
	tag := xxh3.HashString(kind)
	return func(value uint64) uint64 {
		high, low := bits.Mul64(value, factor)
		return hashTagged(tag, bits.Rem64(high, low, prime))
	}
}

// scaledIntegerHasher is like scaledHasher, for unscaled values that are int64.
func scaledIntegerHasher(kind string, decimalPlaces int) func(int64) uint64 {
	hash := scaledHasher(kind, decimalPlaces)
	return func(value int64) uint64 {
		if value < 0 {
			return hash(prime + uint64(value))
		}
		return hash(uint64(value))
	}
}

// moduloPrime returns a big-endian two's complement integer modulo prime.
func moduloPrime(value []byte) uint64 {
	var remainder uint64
	if len(value) > 0 && value[0] >= 0x80 {
		remainder = prime - 1
	}
	for _, digit := range value {
		remainder = bits.Rem64(remainder>>56, remainder<<8|uint64(digit), prime)
	}
	return remainder
}
