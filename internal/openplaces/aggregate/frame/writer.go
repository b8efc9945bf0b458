package frame

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

const (
	// magic starts and ends every Parquet file.
	magic = "PAR1"
	// rowGroupBytes is the decoded size at which a row group is complete.
	rowGroupBytes = 12 << 20
)

// Writer writes one Parquet file.
//
// Arrow's writer uses only one core. So Writer encodes row groups in parallel, each as a small Parquet file in memory,
// and then writes their pages one after the other under a single footer.
type Writer struct {
	out    io.Writer
	schema Schema
	// offset is the number of bytes written.
	offset int64

	// pending holds the batches of the next row group.
	pending      []Batch
	pendingBytes int
	pipeline     Pipeline[*rowGroup]

	// These fields accumulate the fields of the same name of every rowGroup written.
	footer          *metadata.FileMetaData
	geometries      map[int]*geoStatistics
	extraCategories map[int]bool
}

// NewWriter starts a file. If the schema has a geometry column, the file is GeoParquet.
func NewWriter(out io.Writer, schema Schema) (*Writer, error) {
	empty, err := encodeRowGroup(schema, nil)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		out:             out,
		schema:          schema,
		footer:          empty.footer,
		geometries:      empty.geometries,
		extraCategories: empty.extraCategories,
	}
	w.pipeline.Consume = w.writeRowGroup
	return w, w.writeBytes([]byte(magic))
}

// Write adds rows. The batch must have an array for each column of the schema.
func (w *Writer) Write(batch Batch) error {
	if batch.Rows == 0 {
		return nil
	}
	w.pending = append(w.pending, batch)
	w.pendingBytes += batch.Bytes()
	if w.pendingBytes < rowGroupBytes {
		return nil
	}
	return w.flush()
}

// flush starts encoding the pending batches as a row group.
func (w *Writer) flush() error {
	batches := w.pending
	if len(batches) == 0 {
		return nil
	}
	w.pending = nil
	w.pendingBytes = 0
	return w.pipeline.Go(func() (*rowGroup, error) { return encodeRowGroup(w.schema, batches) })
}

func (w *Writer) writeRowGroup(group *rowGroup) error {
	for i, statistics := range group.geometries {
		w.geometries[i].merge(statistics)
	}
	maps.Copy(w.extraCategories, group.extraCategories)

	// The group's offsets assume that its pages directly follow the magic bytes.
	shift := w.offset - int64(len(magic))
	for _, described := range group.footer.RowGroups {
		described.FileOffset = nil
		described.Ordinal = nil
		for _, chunk := range described.Columns {
			chunk.FileOffset = 0
			chunk.MetaData.DataPageOffset += shift
			if offset := chunk.MetaData.DictionaryPageOffset; offset != nil {
				chunk.MetaData.DictionaryPageOffset = new(*offset + shift)
			}
		}
	}
	if err := w.footer.AppendRowGroups(group.footer); err != nil {
		return err
	}
	return w.writeBytes(group.pages)
}

func (w *Writer) writeBytes(data []byte) error {
	written, err := w.out.Write(data)
	w.offset += int64(written)
	return err
}

// Close writes the remaining rows and the footer. The footer gets the given entries and those that describe the schema.
func (w *Writer) Close(extraEntries map[string]string) error {
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.pipeline.Wait(); err != nil {
		return err
	}
	if err := restoreLogicalTypes(w.footer, w.schema.Columns); err != nil {
		return err
	}
	entries, err := w.footerEntries(extraEntries)
	if err != nil {
		return err
	}
	pairs := metadata.NewKeyValueMetadata()
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := pairs.Append(key, entries[key]); err != nil {
			return err
		}
	}
	w.footer.FileMetaData.KeyValueMetadata = pairs

	var footer bytes.Buffer
	if _, err := w.footer.WriteTo(&footer, nil); err != nil {
		return err
	}
	tail := binary.LittleEndian.AppendUint32(footer.Bytes(), uint32(footer.Len()))
	return w.writeBytes(append(tail, magic...))
}

// footerEntries returns the given entries together with the pandas, GeoParquet and Arrow entries.
func (w *Writer) footerEntries(extraEntries map[string]string) (map[string]string, error) {
	schema := w.finalSchema()
	entries := map[string]string{}
	maps.Copy(entries, extraEntries)
	var err error
	entries[pandasKey], err = schema.pandasEntry(w.footer.NumRows)
	if err != nil {
		return nil, err
	}
	if len(w.geometries) > 0 {
		entries[geoKey], err = schema.geoEntry(w.geometries)
		if err != nil {
			return nil, err
		}
	}

	var fields []arrow.Field
	for _, column := range schema.Columns {
		fields = append(fields, column.Field)
	}
	if schema.needsBoxColumn() {
		fields = append(fields, boxField())
	}
	// pyarrow takes a table's metadata from the Arrow schema, so that schema repeats every entry.
	arrowSchema := arrow.NewSchema(fields, new(arrow.MetadataFrom(entries)))
	var serialized bytes.Buffer
	if err := ipc.NewWriter(&serialized, ipc.WithSchema(arrowSchema)).Close(); err != nil {
		return nil, err
	}
	entries[arrowKey] = base64.StdEncoding.EncodeToString(serialized.Bytes())
	return entries, nil
}

// finalSchema returns the schema in which each categorical has a code type that is wide enough for the values written.
func (w *Writer) finalSchema() Schema {
	schema := w.schema
	schema.Columns = slices.Clone(schema.Columns)
	for i, column := range schema.Columns {
		categorical, ok := column.Type.(*arrow.DictionaryType)
		if !ok {
			continue
		}
		categories := len(column.Categories)
		if w.extraCategories[i] {
			categories = math.MaxInt32
		}
		schema.Columns[i].Type = &arrow.DictionaryType{
			IndexType: codeType(categories),
			ValueType: categorical.ValueType,
			Ordered:   categorical.Ordered,
		}
	}
	return schema
}
