package iceberg

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/zeebo/xxh3"
)

// partitionValue is the same before and after a column's type is widened. Null sorts first.
type partitionValue struct {
	present int8
	whole   int64
	real    float64
	bytes   string
}

// partition is in a form that sorts.
type partition []partitionValue

func partitionOf(file iceberg.DataFile, fields []iceberg.NestedField) (partition, error) {
	values := file.Partition()
	p := make(partition, len(fields))
	for i, field := range fields {
		value, present := values[field.ID]
		var known bool
		if p[i], known = toPartitionValue(value); !present || !known {
			return nil, fmt.Errorf("the partition field %s of %s cannot be read", field.Name, file.FilePath())
		}
	}
	return p, nil
}

func toPartitionValue(value any) (partitionValue, bool) {
	v := partitionValue{present: 1}
	switch typed := value.(type) {
	case nil:
		v.present = 0
	case bool:
		if typed {
			v.whole = 1
		}
	case int, int32, int64, iceberg.Date, iceberg.Time, iceberg.Timestamp, iceberg.TimestampNano:
		v.whole = reflect.ValueOf(typed).Int()
	case float32, float64:
		v.real = reflect.ValueOf(typed).Float()
	case string:
		v.bytes = typed
	case []byte:
		v.bytes = string(typed)
	case uuid.UUID:
		v.bytes = string(typed[:])
	case iceberg.DecimalLiteral:
		v.whole, v.bytes = typed.Val.HighBits(), string(binary.BigEndian.AppendUint64(nil, typed.Val.LowBits()))
	default:
		return v, false
	}
	return v, true
}

func (p partition) compare(other partition) int {
	return slices.CompareFunc(p, other, func(a, b partitionValue) int {
		return cmp.Or(cmp.Compare(a.present, b.present), cmp.Compare(a.whole, b.whole), cmp.Compare(a.real, b.real), cmp.Compare(a.bytes, b.bytes))
	})
}

// appendKey appends bytes that no other partition of the spec has.
func (p partition) appendKey(key []byte) []byte {
	for _, v := range p {
		key = appendText(appendNumbers(key, int64(v.present), v.whole, int64(math.Float64bits(v.real))), v.bytes)
	}
	return key
}

// digestOf covers all that decides which rows a reader gets, except the column statistics, which are copied unread.
func digestOf(e iceberg.ManifestEntry, p partition, formatVersion int) xxh3.Uint128 {
	file := e.DataFile()
	b := p.appendKey(make([]byte, 0, 512))
	if formatVersion > 1 {
		b = appendOptional(appendNumbers(b, e.SequenceNum()), e.FileSequenceNum())
	}
	b = appendNumbers(b, e.SnapshotID(), int64(file.ContentType()), file.Count(), file.FileSizeBytes())
	b = appendText(appendText(appendText(b, file.FilePath()), file.FileFormat()), file.KeyMetadata())
	b = appendOptional(appendOptional(b, file.FirstRowID()), file.SortOrderID())
	b = appendOptional(appendOptional(b, file.ContentOffset()), file.ContentSizeInBytes())
	b = appendNumbers(appendNumbers(b, file.EqualityFieldIDs()...), file.SplitOffsets()...)
	if target := file.ReferencedDataFile(); target != nil {
		b = appendText(b, *target)
	}
	return xxh3.Hash128(b)
}

func appendNumbers[T int | int64](b []byte, numbers ...T) []byte {
	b = binary.AppendVarint(b, int64(len(numbers)))
	for _, number := range numbers {
		b = binary.AppendVarint(b, int64(number))
	}
	return b
}

func appendOptional[T int | int64](b []byte, number *T) []byte {
	if number == nil {
		return appendNumbers[T](b)
	}
	return appendNumbers(b, *number)
}

func appendText[T ~string | []byte](b []byte, text T) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}
