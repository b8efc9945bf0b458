// Package tables writes and reads small openplaces tables for tests, with Arrow alone and none of the product's code.
package tables

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"scrubber/internal/store"
)

// Null is how a table spells no value.
const Null = "-"

var types = map[string]arrow.DataType{
	"":         arrow.BinaryTypes.String,
	"int":      arrow.PrimitiveTypes.Int64,
	"int8":     arrow.PrimitiveTypes.Int8,
	"float":    arrow.PrimitiveTypes.Float64,
	"category": &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String},
	// A geometry is written as a number: the side of a square.
	"square": arrow.BinaryTypes.Binary,
}

// Table is one Parquet file.
type Table struct {
	// Columns are such as "id,value:int,geometry:square". The default type is text.
	Columns string
	// Rows have their values separated by commas.
	Rows   []string
	Index  string
	EPSG   int
	Footer map[string]string
}

// Put writes the file.
func (table Table) Put(t testing.TB, s store.Store, key string) {
	t.Helper()
	footer := map[string]string{}
	maps.Copy(footer, table.Footer)
	if table.Index != "" {
		footer["pandas"] = fmt.Sprintf(`{"index_columns": [%q], "columns": []}`, table.Index)
	}
	var fields []arrow.Field
	for column := range strings.SplitSeq(table.Columns, ",") {
		name, kind, _ := strings.Cut(column, ":")
		fields = append(fields, arrow.Field{Name: name, Type: types[kind], Nullable: true})
		if kind == "square" {
			footer["geo"] = fmt.Sprintf(`{"version": "1.1.0", "primary_column": %[1]q, "columns": {%[1]q: `+
				`{"encoding": "WKB", "geometry_types": [], "crs": {"id": {"authority": "EPSG", "code": %d}}}}}`, name, cmp.Or(table.EPSG, 4326))
		}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, new(arrow.MetadataFrom(footer))))
	for _, row := range table.Rows {
		for i, value := range strings.Split(row, ",") {
			require.NoError(t, appendValue(builder.Field(i), value))
		}
	}
	var encoded bytes.Buffer
	records := array.NewTableFromRecords(builder.Schema(), []arrow.RecordBatch{builder.NewRecordBatch()})
	require.NoError(t, pqarrow.WriteTable(records, &encoded, 50_000, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	_, err := s.Write(t.Context(), key, bytes.NewReader(encoded.Bytes()), store.Condition{})
	require.NoError(t, err)
}

// PutSplit writes the last column, a geometry, to a sidecar that is joined by _join_id.
func (table Table) PutSplit(t testing.TB, s store.Store, key string) {
	t.Helper()
	main, sidecar := table, Table{Columns: "_join_id:int,geometry:square", EPSG: table.EPSG}
	main.Columns, main.Rows = strings.TrimSuffix(table.Columns, "geometry:square")+"_join_id:int", nil
	for i, row := range table.Rows {
		cut := strings.LastIndexByte(row, ',')
		main.Rows, sidecar.Rows = append(main.Rows, fmt.Sprint(row[:cut+1], i+1)), append(sidecar.Rows, fmt.Sprint(i+1, row[cut:]))
	}
	main.Put(t, s, key)
	sidecar.Put(t, s, Sidecar(key))
}

// Sidecar is the key of a table's geometry.
func Sidecar(key string) string { return strings.TrimSuffix(key, ".parquet") + "_geo.parquet" }

func appendValue(builder array.Builder, value string) error {
	if value == Null {
		builder.AppendNull()
		return nil
	}
	geometries, ok := builder.(*array.BinaryBuilder)
	if !ok {
		return builder.AppendValueFromString(value)
	}
	var side float64
	if _, err := fmt.Sscan(value, &side); err != nil {
		return err
	}
	polygon, err := binary.Append([]byte{1, 3, 0, 0, 0, 1, 0, 0, 0, 5, 0, 0, 0}, binary.LittleEndian, []float64{0, 0, side, 0, side, side, 0, side, 0, 0})
	geometries.Append(polygon)
	return err
}

// File is what one Parquet file holds, but for bounding boxes.
type File struct {
	Columns []string
	Cells   [][]string
	Footer  map[string]string
}

// ReadFile reads one file.
func ReadFile(t testing.TB, s store.Store, key string) File {
	t.Helper()
	encoded, _, err := s.Read(t.Context(), key, 1<<30)
	require.NoError(t, err)
	stored, err := file.NewParquetReader(bytes.NewReader(encoded))
	require.NoError(t, err)
	reader, err := pqarrow.NewFileReader(stored, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	records, err := reader.ReadTable(t.Context())
	require.NoError(t, err)

	read := File{Cells: make([][]string, records.NumRows()), Footer: map[string]string{}}
	for _, entry := range stored.MetaData().KeyValueMetadata() {
		read.Footer[entry.Key] = entry.GetValue()
	}
	for i, field := range records.Schema().Fields() {
		if field.Name == "bbox" {
			continue
		}
		read.Columns = append(read.Columns, field.Name)
		row := 0
		for _, values := range records.Column(i).Data().Chunks() {
			for j := range values.Len() {
				read.Cells[row] = append(read.Cells[row], cell(values, j))
				row++
			}
		}
	}
	return read
}

func cell(values arrow.Array, row int) string {
	if values.IsNull(row) {
		return Null
	}
	if geometries, ok := values.(*array.Binary); ok {
		return fmt.Sprint(math.Float64frombits(binary.LittleEndian.Uint64(geometries.Value(row)[29:])))
	}
	return values.ValueStr(row)
}

// Lines returns the column names, then each row.
func (f File) Lines() []string {
	lines := []string{strings.Join(f.Columns, ",")}
	for _, cells := range f.Cells {
		lines = append(lines, strings.Join(cells, ","))
	}
	return lines
}

// Read returns the Lines of a table as openplaces reads it: with a sidecar's geometry joined on, and without _join_id.
func Read(t testing.TB, s store.Store, key string) []string {
	t.Helper()
	main := ReadFile(t, s, key)
	_, err := s.Stat(t.Context(), Sidecar(key))
	if !errors.Is(err, fs.ErrNotExist) && !slices.Contains(main.Columns, "geometry") {
		main.join(t, ReadFile(t, s, Sidecar(key)))
	}
	if i := slices.Index(main.Columns, "_join_id"); i >= 0 {
		main.Columns = slices.Delete(main.Columns, i, i+1)
		for row := range main.Cells {
			main.Cells[row] = slices.Delete(main.Cells[row], i, i+1)
		}
	}
	return main.Lines()
}

func (f *File) join(t testing.TB, sidecar File) {
	key := "_join_id"
	if !slices.Contains(f.Columns, key) {
		key = "geo_id"
	}
	require.Equal(t, []string{key, "geometry"}, sidecar.Columns)
	geometries := map[string]string{}
	for _, cells := range sidecar.Cells {
		geometries[cells[0]] = cells[1]
	}
	require.Len(t, geometries, len(sidecar.Cells), "a sidecar has one row for each key")
	position := slices.Index(f.Columns, key)
	f.Columns = append(f.Columns, "geometry")
	for row, cells := range f.Cells {
		f.Cells[row] = append(cells, cmp.Or(geometries[cells[position]], Null))
	}
}
