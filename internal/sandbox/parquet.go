package sandbox

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Table describes a Parquet file of made-up rows.
type Table struct {
	Rows int
	// Numbers and Texts are the names of the integer and string columns.
	Numbers, Texts []string
	Footer         map[string]string
}

// Parquet returns the file. It panics if the table has no valid schema.
func (t Table) Parquet() []byte {
	var columns schema.FieldList
	for _, name := range t.Numbers {
		columns = append(columns, schema.NewInt64Node(name, parquet.Repetitions.Required, -1))
	}
	for _, name := range t.Texts {
		columns = append(columns, schema.MustPrimitive(schema.NewPrimitiveNodeLogical(
			name, parquet.Repetitions.Required, schema.StringLogicalType{}, parquet.Types.ByteArray, -1, -1)))
	}
	var encoded bytes.Buffer
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, columns, -1))
	writer := file.NewParquetWriter(&encoded, root)
	err := t.writeRows(writer)
	for _, key := range slices.Sorted(maps.Keys(t.Footer)) {
		err = errors.Join(err, writer.AppendKeyValueMetadata(key, t.Footer[key]))
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		panic(err)
	}
	return encoded.Bytes()
}

func (t Table) writeRows(writer *file.Writer) error {
	group, err := writer.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	numbers := make([]int64, t.Rows)
	for i := range numbers {
		numbers[i] = int64(i + 1)
	}
	for range len(t.Numbers) + len(t.Texts) {
		column, err := group.NextColumn()
		switch column := column.(type) {
		case *file.Int64ColumnChunkWriter:
			_, err = column.WriteBatch(numbers, nil, nil)
		case *file.ByteArrayColumnChunkWriter:
			_, err = column.WriteBatch(slices.Repeat([]parquet.ByteArray{[]byte("sample")}, t.Rows), nil, nil)
		}
		if err != nil {
			return err
		}
	}
	return group.Close()
}
