package frame

import (
	"bytes"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var types = arrow.PrimitiveTypes

func fromJSON(t testing.TB, dataType arrow.DataType, text string) arrow.Array {
	values, _, err := array.FromJSON(Allocator, dataType, strings.NewReader(text))
	require.NoError(t, err)
	return values
}

func TestKeysPreserveOrder(t *testing.T) {
	for _, values := range []arrow.Array{
		fromJSON(t, types.Int8, `[-128, -1, 0, 127, null]`),
		fromJSON(t, types.Uint32, `[0, 255, 256, 4294967295, null]`),
		fromJSON(t, types.Int64, `[-256, -1, 0, 256, null]`),
		fromJSON(t, &arrow.Decimal128Type{Precision: 30, Scale: 1}, `["-1e25", "-0.1", "0.1", "1e25", null]`),
		fromJSON(t, arrow.BinaryTypes.String, `["", "a", "a\u0000", "aa", null]`),
		FromSlice(types.Float64, []float64{math.Inf(-1), -1, 0, 1e-300, math.NaN()}, nil),
	} {
		column := NewColumn("c", values.DataType())
		ascending := AscendingKey(column, values)
		descending := DescendingKey(column, values)
		for row := range 4 {
			assert.Negative(t, bytes.Compare(ascending(nil, row), ascending(nil, row+1)), values)
			assert.Equal(t, row == 3, bytes.Compare(descending(nil, row), descending(nil, row+1)) < 0, values)
		}
	}
}

func TestEqualityKeyDistinguishesRows(t *testing.T) {
	key := EqualityKey(
		fromJSON(t, arrow.BinaryTypes.String, `["ab", "a", "", null, "", "", ""]`),
		fromJSON(t, arrow.BinaryTypes.String, `["", "b", "", "", "", "", ""]`),
		fromJSON(t, ListOf(types.Int8), `[[], [], [], [], null, [null], [0]]`),
	)
	distinct := map[string]bool{}
	for row := range 7 {
		distinct[string(key(nil, row))] = true
	}
	assert.Len(t, distinct, 7)
}

func TestSameCRS(t *testing.T) {
	const wgs84 = `{"$schema": "v0.5", "id": {"authority": "EPSG", "code": 4326}}`
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{wgs84, `{"$schema": "v0.7", "area": "World", "id": {"authority": "EPSG", "code": "4326"}}`, true},
		{wgs84, ``, true},
		{wgs84, `null`, false},
		{wgs84, `{"id": {"authority": "EPSG", "code": 43260}}`, false},
		{`null`, `null`, true},
		{`{"$schema": "v0.5", "name": "local"}`, `{"name": "local", "$schema": "v0.7"}`, true},
		{`{"name": "local"}`, `{"name": "other"}`, false},
		{`{"name": "local"}`, `null`, false},
	} {
		assert.Equal(t, c.same, (&Geo{CRS: []byte(c.a)}).equal(&Geo{CRS: []byte(c.b)}), c)
	}
}

func encodeSample(t testing.TB, beforeClose func(*Writer)) []byte {
	category := NewColumn("kind", &arrow.DictionaryType{IndexType: types.Int8, ValueType: arrow.BinaryTypes.String})
	category.Categories = []string{"unused", "b", "a"}
	var file bytes.Buffer
	w, err := NewWriter(&file, Schema{Columns: []Column{category, NewColumn("items", ListOf(types.Int64))}, Index: []string{"kind"}})
	require.NoError(t, err)
	require.NoError(t, w.Write(Batch{Rows: 3, Arrays: []arrow.Array{
		fromJSON(t, arrow.BinaryTypes.String, `["a", null, "unlisted"]`), fromJSON(t, ListOf(types.Int64), `[[1, null], null, []]`),
	}}))
	beforeClose(w)
	require.NoError(t, w.Close(nil))
	return file.Bytes()
}

func openBytes(data []byte) (*File, error) {
	return Open("test.parquet", io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil)
}

func TestCategoriesKeepTheirOrder(t *testing.T) {
	file, err := openBytes(encodeSample(t, func(*Writer) {}))
	require.NoError(t, err)
	assert.Equal(t, []string{"unused", "b", "a", "unlisted"}, file.Schema.IndexColumns()[0].Categories)
}

func TestWrongRowCountInFooterIsAnError(t *testing.T) {
	_, err := openBytes(encodeSample(t, func(w *Writer) { w.footer.NumRows-- }))
	assert.ErrorContains(t, err, "counts 2 rows")
}

func FuzzRead(f *testing.F) {
	f.Add(encodeSample(f, func(*Writer) {}))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := openBytes(data)
		if err != nil || file.Rows > 1000 {
			return
		}
		rows := 0
		if file.Scan(t.Context(), file.Schema.Columns, func(batch Batch) error { rows += batch.Rows; return nil }) == nil {
			assert.EqualValues(t, file.Rows, rows)
		}
	})
}
