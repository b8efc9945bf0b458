package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const arrowKey = "ARROW:schema"

// File is a Parquet file of which the footer has been read.
type File struct {
	// Name is how messages refer to the file.
	Name   string
	Schema Schema
	Rows   int64
	// Footer holds the key-value metadata, less the entries that describe the schema.
	Footer map[string]string
	// RowBytes estimates the memory that one row takes.
	RowBytes int

	reader *pqarrow.FileReader
	// stored names the columns that the reader has, in order.
	stored []string
	// numbering gives the values of an index that is not stored.
	numbering rangeIndex
}

// Open describes a file. It takes over the footer, or reads it if that is nil.
func Open(name string, content *io.SectionReader, footer *metadata.FileMetaData) (*File, error) {
	f := &File{Name: name, Footer: map[string]string{}, numbering: rangeIndex{Step: 1}}
	if err := f.open(content, footer); err != nil {
		return nil, fmt.Errorf("%s is not a readable Parquet file: %w", name, err)
	}
	return f, nil
}

func (f *File) open(content *io.SectionReader, footer *metadata.FileMetaData) (err error) {
	defer recoverInto(&err)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	stored, err := file.NewParquetReader(content, file.WithReadProps(properties), file.WithMetadata(footer))
	if err != nil {
		return err
	}
	// A column chunk may be far larger than a batch. Read it in pieces, but large ones: each may be a request.
	properties.BufferedStreamEnabled = true
	properties.BufferSize = min(max(32<<20/int64(stored.MetaData().NumColumns()+1), 64<<10), 2<<20)

	footer = stored.MetaData()
	footer.SetSourceFileSize(content.Size())
	for _, group := range footer.RowGroups {
		f.Rows += max(group.NumRows, 0)
	}
	if f.Rows != footer.NumRows {
		return fmt.Errorf("its footer counts %d rows, but its row groups hold %d", footer.NumRows, f.Rows)
	}
	for _, entry := range footer.KeyValueMetadata() {
		f.Footer[entry.Key] = entry.GetValue()
	}
	declared, err := pqarrow.NewSchemaManifest(footer.Schema, footer.KeyValueMetadata(), nil)
	if err != nil {
		return err
	}
	// Without the Arrow schema, the reader returns the types that Parquet stores.
	footer.FileMetaData.KeyValueMetadata = nil
	if f.reader, err = pqarrow.NewFileReader(stored, pqarrow.ArrowReadProperties{}, Allocator); err != nil {
		return err
	}
	if err := f.describeColumns(declared.OriginSchema); err != nil {
		return err
	}
	return f.applyFooter()
}

func (f *File) describeColumns(declared *arrow.Schema) error {
	for i, stored := range f.reader.Manifest.Fields {
		field := arrow.Field{Name: stored.Field.Name, Type: stored.Field.Type, Nullable: stored.Field.Nullable}
		if f.Schema.Has(field.Name) {
			return fmt.Errorf("it has two columns named %q", field.Name)
		}
		isDeclared := declared != nil && declared.Field(i).Name == field.Name
		if isDeclared {
			field.Type, field.Metadata = reconcile(declared.Field(i), field.Type)
		}
		column := Column{Field: field, pandas: describe(field.Type, false).labelled(field.Name), annotations: annotations{}}
		nodes := f.reader.ParquetReader().MetaData().Schema
		column.unsupported = column.annotations.read(nodes.Root().Field(i))
		if !isDeclared && slices.ContainsFunc(leaves(stored), func(leaf int) bool { return nodes.Column(leaf).PhysicalType() == parquet.Types.Int96 }) {
			column.unsupported = "INT96 timestamps that may or may not be in UTC"
		}
		if err := f.survey(&column, stored); err != nil {
			return err
		}
		f.Schema.Columns, f.stored = append(f.Schema.Columns, column), append(f.stored, column.Name)
	}
	return nil
}

// reconcile returns the type that pyarrow would read, with an extension's name as plain metadata.
func reconcile(declared arrow.Field, stored arrow.DataType) (arrow.DataType, arrow.Metadata) {
	switch t := declared.Type.(type) {
	case arrow.ExtensionType:
		return t.StorageType(), arrow.NewMetadata(
			[]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{t.ExtensionName(), t.Serialize()})
	case *arrow.DictionaryType:
		if !isText(t.ValueType) {
			declared.Type = t.ValueType
			return reconcile(declared, stored)
		}
	case *arrow.TimestampType:
		if kept, ok := stored.(*arrow.TimestampType); ok {
			return &arrow.TimestampType{Unit: kept.Unit, TimeZone: t.TimeZone}, declared.Metadata
		}
	}
	return declared.Type, declared.Metadata
}

// survey learns from the row groups how large a column is, whether it has any value, and its categories.
func (f *File) survey(column *Column, stored pqarrow.SchemaField) error {
	footer := f.reader.ParquetReader().MetaData()
	var bytes, nulls int64
	var categories categorySet
	for group := range footer.NumRowGroups() {
		for _, leaf := range leaves(stored) {
			chunk, err := footer.RowGroup(group).ColumnChunk(leaf)
			if err != nil {
				return err
			}
			chunkBytes, chunkNulls := weigh(chunk)
			bytes, nulls = bytes+chunkBytes, nulls+chunkNulls
			if column.Categorical() && chunk.HasDictionaryPage() {
				if err := f.readCategories(group, leaf, &categories); err != nil {
					return fmt.Errorf("the categories of %q: %w", column.Name, err)
				}
			}
		}
	}
	column.Categories = categories.inOrder
	column.AllNull = f.Rows == 0 || column.Type.ID() == arrow.NULL || stored.IsLeaf() && nulls == f.Rows
	f.RowBytes += int(bytes/max(f.Rows, 1)) + 1
	return nil
}

// weigh estimates the memory that a chunk takes once decoded, and returns how many of its values are known to be null.
func weigh(chunk *metadata.ColumnChunkMetaData) (bytes, nulls int64) {
	width := int64(8)
	if statistics, err := chunk.Statistics(); err == nil && statistics != nil {
		if statistics.HasNullCount() {
			nulls = statistics.NullCount()
		}
		// The stored size says little of long text that repeats.
		if text, ok := statistics.(*metadata.ByteArrayStatistics); ok && text.HasMinMax() {
			width = 4 + int64(len(text.Min())+len(text.Max()))/2
		}
	}
	return max(chunk.TotalUncompressedSize(), chunk.NumValues()*width), nulls
}

func leaves(field pqarrow.SchemaField) []int {
	if field.IsLeaf() {
		return []int{field.ColIndex}
	}
	var found []int
	for _, child := range field.Children {
		found = append(found, leaves(child)...)
	}
	return found
}

// readCategories reads a dictionary page, the only place that keeps the order of categories and the unused ones.
func (f *File) readCategories(group, leaf int, into *categorySet) error {
	pages, err := f.reader.ParquetReader().RowGroup(group).GetColumnPageReader(leaf)
	if err != nil {
		return err
	}
	defer pages.Close()
	if !pages.Next() {
		return pages.Err()
	}
	dictionary, ok := pages.Page().(*file.DictionaryPage)
	if !ok {
		return nil
	}
	data := dictionary.Data()
	for range dictionary.NumValues() {
		if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
			return errors.New("the dictionary page is cut short")
		}
		end := 4 + int(binary.LittleEndian.Uint32(data))
		into.add(string(data[4:end]))
		data = data[end:]
	}
	return nil
}

func (f *File) applyFooter() (err error) {
	if text, ok := f.Footer[pandasKey]; ok {
		if f.numbering, err = f.Schema.applyPandas(text, f.Rows); err != nil {
			return fmt.Errorf("its pandas metadata: %w", err)
		}
	}
	if text, ok := f.Footer[geoKey]; ok {
		if err := f.Schema.applyGeo(text); err != nil {
			return fmt.Errorf("its geo metadata: %w", err)
		}
	}
	for _, key := range []string{pandasKey, geoKey, arrowKey} {
		delete(f.Footer, key)
	}
	return nil
}

// Rename gives a stored column another name from now on.
func (f *File) Rename(old, name string) {
	f.Schema = f.Schema.Renamed(old, name)
	f.stored[f.storedPosition(old)] = name
}

// storedPosition returns the place of a column among those that the file stores, or -1.
func (f *File) storedPosition(name string) int { return slices.Index(f.stored, name) }
