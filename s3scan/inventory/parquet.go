package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"scrubber/s3scan"
)

func readParquet(local *os.File, emit func(string, s3scan.Object) error) (err error) {
	// The Parquet library reports some damage by panicking.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged Parquet: %v", cause)
		}
	}()
	streaming := parquet.NewReaderProperties(nil)
	streaming.BufferedStreamEnabled, streaming.BufferSize = true, 256<<10
	reader, err := file.NewParquetReader(local, file.WithReadProps(streaming))
	if err != nil {
		return fmt.Errorf("it must be Parquet: %w", err)
	}
	fields := reader.MetaData().Schema
	for _, required := range []string{"bucket", "key", "size", "last_modified_date"} {
		if fields.ColumnIndexByName(required) < 0 {
			return missingField(required)
		}
	}
	stamp, ok := fields.Column(fields.ColumnIndexByName("last_modified_date")).LogicalType().(schema.TimestampLogicalType)
	if !ok {
		return errors.New("last_modified_date is not a timestamp")
	}
	toTime := map[schema.TimeUnitType]func(int64) time.Time{
		schema.TimeUnitMillis: time.UnixMilli, schema.TimeUnitMicros: time.UnixMicro, schema.TimeUnitNanos: func(n int64) time.Time { return time.Unix(0, n) },
	}[stamp.TimeUnit()]
	for i := range reader.NumRowGroups() {
		if err := readRowGroup(&rowGroup{RowGroupReader: reader.RowGroup(i), fields: fields}, toTime, emit); err != nil {
			return err
		}
	}
	return nil
}

// rowGroup keeps the first error of any of its columns.
type rowGroup struct {
	*file.RowGroupReader
	fields *schema.Schema
	err    error
}

func readRowGroup(group *rowGroup, toTime func(int64) time.Time, emit func(string, s3scan.Object) error) error {
	buckets, keys, etags := values[parquet.ByteArray](group, "bucket"), values[parquet.ByteArray](group, "key"), values[parquet.ByteArray](group, "e_tag")
	sizes, times := values[int64](group, "size"), values[int64](group, "last_modified_date")
	latests, markers := values[bool](group, "is_latest"), values[bool](group, "is_delete_marker")
	var bucketName string
	for range group.NumRows() {
		bucket, _ := buckets()
		key, _ := keys()
		etag, _ := etags()
		size, hasSize := sizes()
		modified, hasTime := times()
		latest, versioned := latests()
		marker, _ := markers()
		switch {
		case group.err != nil:
			return group.err
		case versioned && !latest, marker:
			continue
		case len(key) == 0 || !hasSize || size < 0 || !hasTime:
			return fmt.Errorf("the row of %q lacks a key, a size or a last_modified_date", key)
		case string(bucket) != bucketName:
			bucketName = string(bucket)
		}
		if err := emit(bucketName, s3scan.Object{Key: string(key), Size: size, Modified: toTime(modified).UTC(), ETag: strings.Trim(string(etag), `"`)}); err != nil {
			return err
		}
	}
	return nil
}

type batchReader[T any] interface {
	ReadBatch(size int64, values []T, definitions, repetitions []int16) (rows int64, present int, err error)
}

// values returns a function that yields the column's next value, and whether it is present.
// Every value of a column that the file lacks is absent.
func values[T any](group *rowGroup, name string) func() (T, bool) {
	var absent T
	none := func() (T, bool) { return absent, false }
	index := group.fields.ColumnIndexByName(name)
	if index < 0 {
		return none
	}
	chunk, err := group.Column(index)
	reader, ok := chunk.(batchReader[T])
	if err != nil || !ok {
		group.err = fmt.Errorf("column %s: %w", name, cmp.Or(err, errors.New("it has the wrong type")))
		return none
	}
	defined := chunk.Descriptor().MaxDefinitionLevel()
	batch, levels := make([]T, pageSize), make([]int16, pageSize)
	var rows, row int64
	var next int
	return func() (T, bool) {
		if row == rows {
			row, next = 0, 0
			if rows, _, err = reader.ReadBatch(pageSize, batch, levels, nil); err != nil || rows == 0 {
				group.err = fmt.Errorf("column %s: %w", name, cmp.Or(err, chunk.Err(), errors.New("it ends early")))
				return none()
			}
		}
		if row++; levels[row-1] < defined {
			return none()
		}
		next++
		return batch[next-1], true
	}
}
