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
)

// partition is a file's partition tuple in a form that can be sorted and compared.
type partition []partitionValue

// partitionValue holds a partition value of any type.
// A value is represented the same way before and after its column is widened, for example from int to long.
type partitionValue struct {
	// present is 0 for null and 1 otherwise, so that null sorts first.
	present int8
	integer int64
	float   float64
	bytes   string
}

func partitionOf(file iceberg.DataFile, fields []iceberg.NestedField) (partition, error) {
	valuesByID := file.Partition()
	result := make(partition, len(fields))
	for i, field := range fields {
		value, hasField := valuesByID[field.ID]
		converted, isKnownType := toPartitionValue(value)
		if !hasField || !isKnownType {
			return nil, fmt.Errorf("the partition field %s of %s cannot be read", field.Name, file.FilePath())
		}
		result[i] = converted
	}
	return result, nil
}

// toPartitionValue converts a value that iceberg-go has decoded. It returns false for an unknown type.
func toPartitionValue(value any) (partitionValue, bool) {
	result := partitionValue{present: 1}
	switch typed := value.(type) {
	case nil:
		result.present = 0
	case bool:
		if typed {
			result.integer = 1
		}
	case int, int32, int64, iceberg.Date, iceberg.Time, iceberg.Timestamp, iceberg.TimestampNano:
		result.integer = reflect.ValueOf(typed).Int()
	case float32, float64:
		result.float = reflect.ValueOf(typed).Float()
	case string:
		result.bytes = typed
	case []byte:
		result.bytes = string(typed)
	case uuid.UUID:
		result.bytes = string(typed[:])
	case iceberg.DecimalLiteral:
		result.integer = typed.Val.HighBits()
		result.bytes = string(binary.BigEndian.AppendUint64(nil, typed.Val.LowBits()))
	default:
		return result, false
	}
	return result, true
}

func (p partition) compare(other partition) int {
	return slices.CompareFunc(p, other, func(a, b partitionValue) int {
		return cmp.Or(
			cmp.Compare(a.present, b.present),
			cmp.Compare(a.integer, b.integer),
			cmp.Compare(a.float, b.float),
			cmp.Compare(a.bytes, b.bytes),
		)
	})
}

// appendKey appends an encoding of p to key. Different partitions of one spec have different encodings.
func (p partition) appendKey(key []byte) []byte {
	for _, value := range p {
		key = appendNumbers(key, int64(value.present), value.integer, int64(math.Float64bits(value.float)))
		key = appendText(key, value.bytes)
	}
	return key
}
