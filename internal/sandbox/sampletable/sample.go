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
	// Name is the name of the table that Write creates.
	Name = "booknest.orders_stream"
	// FirstDay is the first partition of the sample tables, 2026-06-27.
	FirstDay iceberg.Date = 20631

	sampleCommits = 13
	ordersPerFile = 10
)

// Write creates the sample table at location, and registers it in the SQLite catalog at catalogFile.
// The table has 13 manifests from 13 commits, and one unreferenced file from a crashed writer.
// put must backdate the files, or that file is too young to count as an orphan.
func Write(ctx context.Context, catalogFile, location string, put Put) error {
	t := New(location, 2, put)
	for commit := range int64(sampleCommits) {
		day := FirstDay + iceberg.Date(commit%4)
		name := fmt.Sprintf("00000-%d-%s.parquet", commit, uuid.New())
		t.Append(t.WriteOrders(t.DataLocation(day, name), day, commit*ordersPerFile))
	}
	t.WriteOrders(t.DataLocation(FirstDay, "00000-9-crashed-writer.parquet"), FirstDay, 0)
	db, err := OpenCatalog(ctx, catalogFile)
	if err != nil {
		return err
	}
	return errors.Join(t.Register(ctx, db, Name), db.Close())
}

// DataLocation returns the location of a data file in the partition of that day.
func (t *Table) DataLocation(day iceberg.Date, name string) string {
	return t.Location + "/data/order_day=" + day.ToTime().Format("2006-01-02") + "/" + name
}

// WriteOrders stores a Parquet file of ten orders, and returns its description for a manifest.
func (t *Table) WriteOrders(location string, day iceberg.Date, firstOrder int64) iceberg.DataFile {
	body, err := encodeOrders(day, firstOrder)
	t.store(location, body, err)
	return t.DescribeFile(iceberg.EntryContentData, location, day, firstOrder, int64(len(body))).Build()
}

func encodeOrders(day iceberg.Date, firstOrder int64) ([]byte, error) {
	required := parquet.Repetitions.Required
	dayColumn, err := schema.NewPrimitiveNodeLogical(
		"order_day", required, schema.DateLogicalType{}, parquet.Types.Int32, -1, 2)
	if err != nil {
		return nil, err
	}
	columns := schema.MustGroup(schema.NewGroupNode("table", required, schema.FieldList{
		schema.NewInt64Node("order_id", required, 1),
		dayColumn,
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
