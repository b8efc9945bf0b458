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

// arrowKey is the footer entry that holds the Arrow schema.
const arrowKey = "ARROW:schema"

// The read buffers of all columns share totalBufferBytes, within these bounds for each column.
const (
	totalBufferBytes = 32 << 20
	minBufferBytes   = 64 << 10
	maxBufferBytes   = 2 << 20
)

// File is an open Parquet file.
type File struct {
	// Name identifies the file in messages.
	Name   string
	Schema Schema
	Rows   int64
	// Footer holds the key-value metadata, without the entries that describe the schema.
	Footer map[string]string
	// RowBytes estimates the memory that one decoded row uses.
	RowBytes int

	reader *pqarrow.FileReader
	// storedNames lists the columns that the file stores, in order.
	storedNames []string
	// rangeIndex gives the values of an index that the file does not store.
	rangeIndex rangeIndex
}

// Open reads a file's schema. If footer is nil, Open reads it from the content. Otherwise Open keeps and modifies it.
func Open(name string, content *io.SectionReader, footer *metadata.FileMetaData) (*File, error) {
	f := &File{Name: name, Footer: map[string]string{}, rangeIndex: defaultRangeIndex}
	if err := f.open(content, footer); err != nil {
		return nil, fmt.Errorf("%s is not a readable Parquet file: %w", name, err)
	}
	return f, nil
}

func (f *File) open(content *io.SectionReader, footer *metadata.FileMetaData) (err error) {
	defer recoverInto(&err)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	parquetReader, err := file.NewParquetReader(content, file.WithReadProps(properties), file.WithMetadata(footer))
	if err != nil {
		return err
	}
	footer = parquetReader.MetaData()

	// A column chunk can be far larger than a batch, so it is streamed.
	// The buffer is large because on S3 each read is a request.
	properties.BufferedStreamEnabled = true
	properties.BufferSize = min(max(totalBufferBytes/int64(footer.NumColumns()+1), minBufferBytes), maxBufferBytes)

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
	manifest, err := pqarrow.NewSchemaManifest(footer.Schema, footer.KeyValueMetadata(), nil)
	if err != nil {
		return err
	}
	// Hiding the Arrow schema makes the reader return the types that Parquet stores.
	footer.FileMetaData.KeyValueMetadata = nil
	f.reader, err = pqarrow.NewFileReader(parquetReader, pqarrow.ArrowReadProperties{}, Allocator)
	if err != nil {
		return err
	}
	if err := f.readColumns(manifest.OriginSchema); err != nil {
		return err
	}
	return f.applyFooter()
}

// readColumns fills in the schema. declared is the Arrow schema in the footer, or nil if there is none.
func (f *File) readColumns(declared *arrow.Schema) error {
	root := f.reader.ParquetReader().MetaData().Schema.Root()
	for i, stored := range f.reader.Manifest.Fields {
		field := arrow.Field{Name: stored.Field.Name, Type: stored.Field.Type, Nullable: stored.Field.Nullable}
		if f.Schema.Has(field.Name) {
			return fmt.Errorf("it has two columns named %q", field.Name)
		}
		isDeclared := declared != nil && declared.Field(i).Name == field.Name
		if isDeclared {
			field.Type, field.Metadata = pyarrowType(declared.Field(i), field.Type)
		}
		column := Column{
			Field:        field,
			pandas:       newPandasColumn(field.Type).withLabel(field.Name),
			logicalTypes: logicalTypes{},
		}
		column.unsupported = column.logicalTypes.read(root.Field(i))
		if !isDeclared && f.hasInt96(stored) {
			column.unsupported = "INT96 timestamps that may or may not be in UTC"
		}
		if err := f.readChunkMetadata(&column, stored); err != nil {
			return err
		}
		f.Schema.Columns = append(f.Schema.Columns, column)
		f.storedNames = append(f.storedNames, column.Name)
	}
	return nil
}

func (f *File) hasInt96(field pqarrow.SchemaField) bool {
	schema := f.reader.ParquetReader().MetaData().Schema
	return slices.ContainsFunc(leafIndexes(field), func(leaf int) bool {
		return schema.Column(leaf).PhysicalType() == parquet.Types.Int96
	})
}

// pyarrowType returns the type that pyarrow reads a column as. For an extension type it returns the storage type,
// and metadata that names the extension.
func pyarrowType(declared arrow.Field, stored arrow.DataType) (arrow.DataType, arrow.Metadata) {
	switch t := declared.Type.(type) {
	case arrow.ExtensionType:
		keys := []string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}
		return t.StorageType(), arrow.NewMetadata(keys, []string{t.ExtensionName(), t.Serialize()})
	case *arrow.DictionaryType:
		if !isText(t.ValueType) {
			declared.Type = t.ValueType
			return pyarrowType(declared, stored)
		}
	case *arrow.TimestampType:
		if timestamp, ok := stored.(*arrow.TimestampType); ok {
			return &arrow.TimestampType{Unit: timestamp.Unit, TimeZone: t.TimeZone}, declared.Metadata
		}
	}
	return declared.Type, declared.Metadata
}

// readChunkMetadata sets a column's Categories and AllNull from its column chunks, and adds its size to RowBytes.
func (f *File) readChunkMetadata(column *Column, stored pqarrow.SchemaField) error {
	footer := f.reader.ParquetReader().MetaData()
	var bytes, nulls int64
	var categories orderedSet
	for group := range footer.NumRowGroups() {
		for _, leaf := range leafIndexes(stored) {
			chunk, err := footer.RowGroup(group).ColumnChunk(leaf)
			if err != nil {
				return err
			}
			chunkBytes, chunkNulls := chunkStatistics(chunk)
			bytes += chunkBytes
			nulls += chunkNulls
			if column.Categorical() && chunk.HasDictionaryPage() {
				if err := f.readCategories(group, leaf, &categories); err != nil {
					return fmt.Errorf("the categories of %q: %w", column.Name, err)
				}
			}
		}
	}
	column.Categories = categories.values
	onlyNulls := stored.IsLeaf() && nulls == f.Rows
	column.AllNull = f.Rows == 0 || column.Type.ID() == arrow.NULL || onlyNulls
	f.RowBytes += int(bytes/max(f.Rows, 1)) + 1
	return nil
}

// chunkStatistics estimates the decoded size of a column chunk, and returns its null count if the footer records one.
func chunkStatistics(chunk *metadata.ColumnChunkMetaData) (bytes, nulls int64) {
	valueBytes := int64(8)
	if statistics, err := chunk.Statistics(); err == nil && statistics != nil {
		if statistics.HasNullCount() {
			nulls = statistics.NullCount()
		}
		// A dictionary stores a repeated string once, so the stored size can be far below the decoded size.
		if text, ok := statistics.(*metadata.ByteArrayStatistics); ok && text.HasMinMax() {
			valueBytes = 4 + int64(len(text.Min())+len(text.Max()))/2
		}
	}
	return max(chunk.TotalUncompressedSize(), chunk.NumValues()*valueBytes), nulls
}

// leafIndexes returns the indexes of the Parquet columns that make up a field.
func leafIndexes(field pqarrow.SchemaField) []int {
	if field.IsLeaf() {
		return []int{field.ColIndex}
	}
	var indexes []int
	for _, child := range field.Children {
		indexes = append(indexes, leafIndexes(child)...)
	}
	return indexes
}

// readCategories adds the values of a column chunk's dictionary page to categories.
// Only that page records the order of the categories, and the categories that no row uses.
func (f *File) readCategories(group, leaf int, categories *orderedSet) error {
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
	// Each value is a 4-byte length followed by that many bytes.
	data := dictionary.Data()
	for range dictionary.NumValues() {
		if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
			return errors.New("the dictionary page is truncated")
		}
		end := 4 + int(binary.LittleEndian.Uint32(data))
		categories.add(string(data[4:end]))
		data = data[end:]
	}
	return nil
}

// applyFooter applies the pandas and GeoParquet entries to the schema, and removes the schema's entries from Footer.
func (f *File) applyFooter() error {
	if text, ok := f.Footer[pandasKey]; ok {
		index, err := f.Schema.applyPandas(text, f.Rows)
		if err != nil {
			return fmt.Errorf("its pandas metadata: %w", err)
		}
		f.rangeIndex = index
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

// Rename changes the name under which a stored column is read. It does not modify the file.
func (f *File) Rename(oldName, newName string) {
	f.Schema = f.Schema.Renamed(oldName, newName)
	f.storedNames[f.storedPosition(oldName)] = newName
}

// storedPosition returns the position of a column in the file, or -1 if the file does not store it.
func (f *File) storedPosition(name string) int { return slices.Index(f.storedNames, name) }
