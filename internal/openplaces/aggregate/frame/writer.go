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
	magic         = "PAR1"
	rowGroupBytes = 12 << 20
)

// Writer writes one Parquet file. Arrow's own writer uses one core, so each row group is encoded
// as a small file of its own, and the groups are laid end to end under one footer.
type Writer struct {
	to     io.Writer
	schema Schema
	offset int64

	pending      []Batch
	pendingBytes int
	pipe         Pipeline[*rowGroup]

	footer  *metadata.FileMetaData
	extents map[int]*extent
	// unlisted marks the categorical columns that had a value beyond their Categories.
	unlisted map[int]bool
}

// NewWriter starts a file. A geometry column makes it GeoParquet.
func NewWriter(to io.Writer, schema Schema) (*Writer, error) {
	empty, err := encode(schema, nil)
	if err != nil {
		return nil, err
	}
	w := &Writer{to: to, schema: schema, footer: empty.footer, extents: empty.extents, unlisted: empty.unlisted}
	w.pipe.Consume = w.append
	return w, w.write([]byte(magic))
}

// Write adds rows, which have an array for each column of the schema.
func (w *Writer) Write(batch Batch) error {
	if batch.Rows == 0 {
		return nil
	}
	w.pending, w.pendingBytes = append(w.pending, batch), w.pendingBytes+batch.Bytes()
	if w.pendingBytes < rowGroupBytes {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	batches := w.pending
	if len(batches) == 0 {
		return nil
	}
	w.pending, w.pendingBytes = nil, 0
	return w.pipe.Go(func() (*rowGroup, error) { return encode(w.schema, batches) })
}

func (w *Writer) append(group *rowGroup) error {
	for i, extent := range group.extents {
		w.extents[i].add(extent)
	}
	maps.Copy(w.unlisted, group.unlisted)

	shift := w.offset - int64(len(magic))
	for _, described := range group.footer.RowGroups {
		described.FileOffset, described.Ordinal = nil, nil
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
	return w.write(group.pages)
}

func (w *Writer) write(data []byte) error {
	written, err := w.to.Write(data)
	w.offset += int64(written)
	return err
}

// Close ends the file with a footer that has these entries, beside those that describe the schema.
func (w *Writer) Close(entries map[string]string) error {
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.pipe.Wait(); err != nil {
		return err
	}
	if err := annotate(w.footer, w.schema.Columns); err != nil {
		return err
	}
	described, err := w.describe(entries)
	if err != nil {
		return err
	}
	pairs := metadata.NewKeyValueMetadata()
	for _, key := range slices.Sorted(maps.Keys(described)) {
		if err := pairs.Append(key, described[key]); err != nil {
			return err
		}
	}
	w.footer.FileMetaData.KeyValueMetadata = pairs

	var tail bytes.Buffer
	if _, err := w.footer.WriteTo(&tail, nil); err != nil {
		return err
	}
	return w.write(append(binary.LittleEndian.AppendUint32(tail.Bytes(), uint32(tail.Len())), magic...))
}

// describe adds the pandas, geo and Arrow entries to the given ones.
func (w *Writer) describe(given map[string]string) (entries map[string]string, err error) {
	schema := w.schema
	schema.Columns = slices.Clone(schema.Columns)
	var fields []arrow.Field
	for i := range schema.Columns {
		column := &schema.Columns[i]
		if categorical, ok := column.Type.(*arrow.DictionaryType); ok {
			count := len(column.Categories)
			if w.unlisted[i] {
				count = math.MaxInt32
			}
			column.Type = &arrow.DictionaryType{IndexType: codeType(count), ValueType: categorical.ValueType, Ordered: categorical.Ordered}
		}
		fields = append(fields, column.Field)
	}
	if schema.covered() {
		fields = append(fields, boxField())
	}

	entries = map[string]string{}
	maps.Copy(entries, given)
	if entries[pandasKey], err = schema.pandasEntry(w.footer.NumRows); err != nil {
		return nil, err
	}
	if len(w.extents) > 0 {
		if entries[geoKey], err = schema.geoEntry(w.extents); err != nil {
			return nil, err
		}
	}
	// pyarrow takes a table's metadata from the Arrow schema, so every entry is there as well.
	var serialized bytes.Buffer
	declared := arrow.NewSchema(fields, new(arrow.MetadataFrom(entries)))
	if err := ipc.NewWriter(&serialized, ipc.WithSchema(declared)).Close(); err != nil {
		return nil, err
	}
	entries[arrowKey] = base64.StdEncoding.EncodeToString(serialized.Bytes())
	return entries, nil
}
