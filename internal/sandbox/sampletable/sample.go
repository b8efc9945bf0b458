package sampletable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

const (
	// Name is the sample table's.
	Name = "booknest.orders_stream"
	// FirstDay is 2026-06-27.
	FirstDay iceberg.Date = 20631

	sampleCommits = 13
	ordersPerFile = 10
)

// Write makes the sample at location: a table that 13 commits have left with 13 manifests, and a file from a crashed writer.
// It registers the table in the SQLite catalog at catalogFile. put must date the files back, or the stray is too young to go.
func Write(ctx context.Context, catalogFile, location string, put Put) error {
	t := New(location, 2, put)
	for commit := range int64(sampleCommits) {
		day := FirstDay + iceberg.Date(commit%4)
		t.Append(t.Orders(t.DataLocation(day, fmt.Sprintf("00000-%d-%s.parquet", commit, uuid.New())), day, commit*ordersPerFile))
	}
	t.Orders(t.DataLocation(FirstDay, "00000-9-crashed-writer.parquet"), FirstDay, 0)
	db, err := OpenCatalog(ctx, catalogFile)
	if err != nil {
		return err
	}
	return errors.Join(t.Register(ctx, db, Name), db.Close())
}

// DataLocation is where a writer puts a file of that day.
func (t *Table) DataLocation(day iceberg.Date, name string) string {
	return t.Location + "/data/order_day=" + day.ToTime().Format("2006-01-02") + "/" + name
}

// Orders stores a Parquet file of ten orders, and returns its entry.
func (t *Table) Orders(location string, day iceberg.Date, firstOrder int64) iceberg.DataFile {
	body, err := encodeOrders(day, firstOrder)
	t.store(location, body, err)
	return t.Describe(iceberg.EntryContentData, location, day, firstOrder, int64(len(body))).Build()
}

func encodeOrders(day iceberg.Date, firstOrder int64) ([]byte, error) {
	required := parquet.Repetitions.Required
	columns := schema.MustGroup(schema.NewGroupNode("table", required, schema.FieldList{
		schema.NewInt64Node("order_id", required, 1),
		schema.MustPrimitive(schema.NewPrimitiveNodeLogical("order_day", required, schema.DateLogicalType{}, parquet.Types.Int32, -1, 2)),
	}, -1))
	orders := make([]int64, ordersPerFile)
	for i := range orders {
		orders[i] = firstOrder + int64(i)
	}
	var body bytes.Buffer
	writer := file.NewParquetWriter(&body, columns)
	group, err := writer.AppendBufferedRowGroupChecked()
	if err != nil {
		return nil, err
	}
	ids, errIDs := group.Column(0)
	days, errDays := group.Column(1)
	if err := errors.Join(errIDs, errDays); err != nil {
		return nil, err
	}
	_, errIDs = ids.(*file.Int64ColumnChunkWriter).WriteBatch(orders, nil, nil)
	_, errDays = days.(*file.Int32ColumnChunkWriter).WriteBatch(slices.Repeat([]int32{int32(day)}, ordersPerFile), nil, nil)
	err = errors.Join(errIDs, errDays, writer.Close())
	return body.Bytes(), err
}
