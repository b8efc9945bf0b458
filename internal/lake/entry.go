package lake

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// entry is a manifest entry with its partition in a form that sorts.
type entry struct {
	iceberg.ManifestEntry
	partition []partitionValue
}

// partitionValue is the same before and after a column's type is widened. Null sorts first.
type partitionValue struct {
	present int8
	whole   int64
	real    float64
	bytes   string
}

func newEntry(e iceberg.ManifestEntry, fields []iceberg.NestedField) (entry, error) {
	values := e.DataFile().Partition()
	partition := make([]partitionValue, len(fields))
	for i, field := range fields {
		value, present := values[field.ID]
		var known bool
		if partition[i], known = toPartitionValue(value); !present || !known {
			return entry{}, fmt.Errorf("the partition field %s of %s cannot be read", field.Name, e.DataFile().FilePath())
		}
	}
	return entry{e, partition}, nil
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

func comparePartitions(a, b entry) int {
	return slices.CompareFunc(a.partition, b.partition, func(a, b partitionValue) int {
		return cmp.Or(cmp.Compare(a.present, b.present), cmp.Compare(a.whole, b.whole), cmp.Compare(a.real, b.real), cmp.Compare(a.bytes, b.bytes))
	})
}

// equals compares all that decides which rows a reader gets, except the column statistics, which are copied unread.
func (e entry) equals(other entry, formatVersion int) bool {
	if formatVersion > 1 && (e.SequenceNum() != other.SequenceNum() || !same(e.FileSequenceNum(), other.FileSequenceNum())) {
		return false
	}
	a, b := e.DataFile(), other.DataFile()
	return comparePartitions(e, other) == 0 && e.SnapshotID() == other.SnapshotID() && same(a.FirstRowID(), b.FirstRowID()) &&
		a.FilePath() == b.FilePath() && a.FileFormat() == b.FileFormat() && a.ContentType() == b.ContentType() &&
		a.Count() == b.Count() && a.FileSizeBytes() == b.FileSizeBytes() && same(a.SortOrderID(), b.SortOrderID()) &&
		same(a.ReferencedDataFile(), b.ReferencedDataFile()) && same(a.ContentOffset(), b.ContentOffset()) &&
		same(a.ContentSizeInBytes(), b.ContentSizeInBytes()) && slices.Equal(a.KeyMetadata(), b.KeyMetadata()) &&
		slices.Equal(a.EqualityFieldIDs(), b.EqualityFieldIDs()) && slices.Equal(a.SplitOffsets(), b.SplitOffsets())
}

func same[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
