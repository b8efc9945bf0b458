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

// decoder reads some levels of a column chunk, and the hashes of the values among them. It returns the number of levels.
type decoder func(hashes []uint64, definitions, repetitions []int16) (int, error)

type chunkOf[T any] interface {
	ReadBatchInPage(size int64, values []T, definitions, repetitions []int16) (levels int64, read int, err error)
	Err() error
}

func hashing[T any](chunk chunkOf[T], hash func(T) uint64) decoder {
	values := make([]T, levelsAtOnce)
	return func(hashes []uint64, definitions, repetitions []int16) (int, error) {
		levels, read, err := chunk.ReadBatchInPage(levelsAtOnce, values, definitions, repetitions)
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
		return hashing(chunk, l.boolean), nil
	case *file.Int32ColumnChunkReader:
		hash, mask := l.integers(logical), int64(-1)
		if isUnsigned(logical) {
			mask = math.MaxUint32
		}
		return hashing(chunk, func(value int32) uint64 { return hash(int64(value) & mask) }), nil
	case *file.Int64ColumnChunkReader:
		return hashing(chunk, l.integers(logical)), nil
	case *file.Int96ColumnChunkReader:
		if declared, ok := l.Declared.(*arrow.TimestampType); ok {
			hash := l.integers(schema.NewTimestampLogicalType(declared.TimeZone != "", schema.TimeUnitNanos))
			return hashing(chunk, func(value parquet.Int96) uint64 { return hash(value.ToTime().UnixNano()) }), nil
		}
	case *file.Float32ColumnChunkReader:
		return hashing(chunk, l.single), nil
	case *file.Float64ColumnChunkReader:
		return hashing(chunk, float), nil
	case *file.ByteArrayColumnChunkReader:
		hash := l.bytes(logical)
		return hashing(chunk, func(value parquet.ByteArray) uint64 { return hash(value) }), nil
	case *file.FixedLenByteArrayColumnChunkReader:
		hash := l.bytes(logical)
		return hashing(chunk, func(value parquet.FixedLenByteArray) uint64 { return hash(value) }), nil
	}
	return nil, fmt.Errorf("%s values cannot be compared", chunk.Type())
}

func isUnsigned(logical schema.LogicalType) bool {
	integer, ok := logical.(schema.IntLogicalType)
	return ok && !integer.IsSigned()
}

// integers returns the hash for the integers of a logical type. Like the others, it tells that type from those that it never widens to.
func (l Leaf) integers(logical schema.LogicalType) func(int64) uint64 {
	scale := func(kind string, digits int) func(int64) uint64 {
		hash := scaled(kind, digits)
		return func(value int64) uint64 {
			if value < 0 {
				return hash(prime + uint64(value))
			}
			return hash(uint64(value))
		}
	}
	switch t := logical.(type) {
	case schema.TimestampLogicalType:
		return scale(fmt.Sprint("timestamp", t.IsAdjustedToUTC()), 3+3*int(t.TimeUnit()))
	case schema.TimeLogicalType:
		return scale(fmt.Sprint("time", t.IsAdjustedToUTC()), 3+3*int(t.TimeUnit()))
	case schema.DecimalLogicalType:
		return scale("decimal", int(t.Scale()))
	case schema.IntLogicalType, schema.NoLogicalType:
		if duration, ok := l.Declared.(*arrow.DurationType); ok {
			return scale("duration", 3*int(duration.Unit))
		}
		if isUnsigned(logical) {
			return func(value int64) uint64 { return unsigned(uint64(value)) }
		}
		return signed
	}
	return scale(logical.String(), 0)
}

func (l Leaf) bytes(logical schema.LogicalType) func([]byte) uint64 {
	switch t := logical.(type) {
	case schema.StringLogicalType:
		if l.Mixed {
			return numberOrText
		}
		return text
	case schema.NoLogicalType, schema.GeometryLogicalType, schema.GeographyLogicalType:
		return binary
	case schema.Float16LogicalType:
		return func(value []byte) uint64 { return float(float64(float16.FromLEBytes(value).Float32())) }
	case schema.DecimalLogicalType:
		hash := scaled("decimal", int(t.Scale()))
		return func(value []byte) uint64 { return hash(residue(value)) }
	}
	kind := xxh3.HashString(logical.String())
	return func(value []byte) uint64 { return tagged(kind, xxh3.Hash(value)) }
}

// The kinds of value. Any large numbers that are far apart would do.
const (
	textKind = (iota + 1) * 0x1e3779b97f4a7c15
	binaryKind
	booleanKind
	positiveKind
	negativeKind
	fractionKind
)

// tagged is never zero, which stands for null.
func tagged(kind, value uint64) uint64 { return mix(kind+value) | 1 }

func text(value []byte) uint64     { return tagged(textKind, xxh3.Hash(value)) }
func binary(value []byte) uint64   { return tagged(binaryKind, xxh3.Hash(value)) }
func unsigned(value uint64) uint64 { return tagged(positiveKind, value) }

func signed(value int64) uint64 {
	if value < 0 {
		return tagged(negativeKind, uint64(value))
	}
	return unsigned(uint64(value))
}

// float takes NaN for null, as the search for duplicates does, and a whole number for that integer.
func float(value float64) uint64 {
	switch {
	case math.IsNaN(value):
		return 0
	case value != math.Trunc(value) || value < math.MinInt64 || value >= 1<<64:
		return tagged(fractionKind, math.Float64bits(value))
	case value < 0:
		return signed(int64(value))
	}
	return unsigned(uint64(value))
}

func (l Leaf) single(value float32) uint64 {
	if l.Mixed {
		return numberOrText(strconv.AppendFloat(nil, float64(value), 'g', -1, 32))
	}
	return float(float64(value))
}

func (l Leaf) boolean(value bool) uint64 {
	kind, spelled := uint64(booleanKind), "False"
	if l.Mixed {
		kind = textKind
	}
	if value {
		spelled = "True"
	}
	return tagged(kind, xxh3.HashString(spelled))
}

func numberOrText(value []byte) uint64 {
	if number, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		return signed(number)
	}
	if number, err := strconv.ParseUint(string(value), 10, 64); err == nil {
		return unsigned(number)
	}
	if number, err := strconv.ParseFloat(string(value), 64); err == nil {
		return float(number)
	}
	return text(value)
}

// prime is the largest of 64 bits. Modulo a prime, division by ten is exact, so 1.5 and 1.50 come out the same.
const prime = 1<<64 - 59

// scaled returns the hash for numbers that have so many decimal places. It takes them modulo prime.
func scaled(kind string, digits int) func(uint64) uint64 {
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(-digits)), new(big.Int).SetUint64(prime)).Uint64()
	seed := xxh3.HashString(kind)
	return func(value uint64) uint64 {
		high, low := bits.Mul64(value, factor)
		return tagged(seed, bits.Rem64(high, low, prime))
	}
}

// residue returns a big-endian signed integer modulo prime.
func residue(value []byte) (rest uint64) {
	if len(value) > 0 && value[0] >= 0x80 {
		rest = prime - 1
	}
	for _, digit := range value {
		rest = bits.Rem64(rest>>56, rest<<8|uint64(digit), prime)
	}
	return rest
}
