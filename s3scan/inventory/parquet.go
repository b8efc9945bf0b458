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

// timeConverters has the function that converts a timestamp of each unit.
var timeConverters = map[schema.TimeUnitType]func(int64) time.Time{
	schema.TimeUnitMillis: time.UnixMilli,
	schema.TimeUnitMicros: time.UnixMicro,
	schema.TimeUnitNanos:  func(nanos int64) time.Time { return time.Unix(0, nanos) },
}

// readParquet is the rowReader for Parquet data files.
func readParquet(local *os.File, emit emitFunc) (err error) {
	// The Parquet library reports some damage by panicking.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged Parquet: %v", cause)
		}
	}()
	streaming := parquet.NewReaderProperties(nil)
	streaming.BufferedStreamEnabled = true
	streaming.BufferSize = 256 << 10
	reader, err := file.NewParquetReader(local, file.WithReadProps(streaming))
	if err != nil {
		return fmt.Errorf("it must be Parquet: %w", err)
	}
	fields := reader.MetaData().Schema
	for _, required := range []string{"bucket", "key", "size", "last_modified_date"} {
		if fields.ColumnIndexByName(required) < 0 {
			return missingFieldError(required)
		}
	}
	modifiedColumn := fields.Column(fields.ColumnIndexByName("last_modified_date"))
	timestamp, ok := modifiedColumn.LogicalType().(schema.TimestampLogicalType)
	if !ok {
		return errors.New("last_modified_date is not a timestamp")
	}
	toTime := timeConverters[timestamp.TimeUnit()]
	for i := range reader.NumRowGroups() {
		group := &rowGroup{RowGroupReader: reader.RowGroup(i), fields: fields}
		if err := readRowGroup(group, toTime, emit); err != nil {
			return err
		}
	}
	return nil
}

// rowGroup is a Parquet row group. The readers of its columns report their errors in err.
type rowGroup struct {
	*file.RowGroupReader
	fields *schema.Schema
	err    error
}

func readRowGroup(group *rowGroup, toTime func(int64) time.Time, emit emitFunc) error {
	nextBucket := columnReader[parquet.ByteArray](group, "bucket")
	nextKey := columnReader[parquet.ByteArray](group, "key")
	nextETag := columnReader[parquet.ByteArray](group, "e_tag")
	nextSize := columnReader[int64](group, "size")
	nextModified := columnReader[int64](group, "last_modified_date")
	nextIsLatest := columnReader[bool](group, "is_latest")
	nextIsDeleteMarker := columnReader[bool](group, "is_delete_marker")
	var bucketName string
	for range group.NumRows() {
		bucket, _ := nextBucket()
		key, _ := nextKey()
		etag, _ := nextETag()
		size, hasSize := nextSize()
		modified, hasTime := nextModified()
		isLatest, versioned := nextIsLatest()
		isDeleteMarker, _ := nextIsDeleteMarker()
		validSize := hasSize && size >= 0
		switch {
		case group.err != nil:
			return group.err
		case versioned && !isLatest, isDeleteMarker:
			continue
		case len(key) == 0 || !validSize || !hasTime:
			return fmt.Errorf("the row of %q lacks a key, a size or a last_modified_date", key)
		}
		// Reusing the string saves an allocation for each row.
		if string(bucket) != bucketName {
			bucketName = string(bucket)
		}
		object := s3scan.Object{
			Key:      string(key),
			Size:     size,
			Modified: toTime(modified).UTC(),
			ETag:     strings.Trim(string(etag), `"`),
		}
		if err := emit(bucketName, object); err != nil {
			return err
		}
	}
	return nil
}

type batchReader[T any] interface {
	ReadBatch(size int64, values []T, definitions, repetitions []int16) (rows int64, present int, err error)
}

// columnReader returns a function that yields the next value of a column, or false for a null.
// If the file lacks the column, every value is null.
func columnReader[T any](group *rowGroup, name string) func() (T, bool) {
	var zero T
	null := func() (T, bool) { return zero, false }
	index := group.fields.ColumnIndexByName(name)
	if index < 0 {
		return null
	}
	chunk, err := group.Column(index)
	reader, ok := chunk.(batchReader[T])
	if err != nil || !ok {
		group.err = fmt.Errorf("column %s: %w", name, cmp.Or(err, errors.New("it has the wrong type")))
		return null
	}
	// ReadBatch returns a definition level for every row, but a value only for the rows that are not null.
	notNullLevel := chunk.Descriptor().MaxDefinitionLevel()
	values := make([]T, pageSize)
	levels := make([]int16, pageSize)
	var batchRows, nextRow int64
	var nextValue int
	return func() (T, bool) {
		if nextRow == batchRows {
			nextRow = 0
			nextValue = 0
			batchRows, _, err = reader.ReadBatch(pageSize, values, levels, nil)
			if err != nil || batchRows == 0 {
				group.err = fmt.Errorf("column %s: %w", name, cmp.Or(err, chunk.Err(), errors.New("it ends early")))
				return null()
			}
		}
		isNull := levels[nextRow] < notNullLevel
		nextRow++
		if isNull {
			return null()
		}
		value := values[nextValue]
		nextValue++
		return value, true
	}
}
