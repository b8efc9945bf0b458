package frame

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/zeebo/xxh3"
)

// rowGroup is encoded rows. The offsets in its footer are those of a file that holds nothing else.
type rowGroup struct {
	pages    []byte
	footer   *metadata.FileMetaData
	extents  map[int]*extent
	unlisted map[int]bool
}

// encoding gathers what Arrow's writer needs for one row group.
type encoding struct {
	fields  []arrow.Field
	columns [][]arrow.Array
	options []parquet.WriterProperty
}

func (e *encoding) add(field arrow.Field, arrays []arrow.Array, options ...parquet.WriterProperty) {
	e.fields, e.columns, e.options = append(e.fields, field), append(e.columns, arrays), append(e.options, options...)
}

func encode(schema Schema, batches []Batch) (*rowGroup, error) {
	group := &rowGroup{extents: map[int]*extent{}, unlisted: map[int]bool{}}
	var plan encoding
	var boxes []arrow.Array
	for i, column := range schema.Columns {
		field := arrow.Field{Name: column.Name, Type: column.Storage(), Nullable: column.Nullable}
		switch arrays := chunks(batches, i); {
		case column.Geo != nil:
			group.extents[i] = newExtent()
			for _, geometries := range arrays {
				measured, err := group.extents[i].measure(geometries.(*array.Binary))
				if err != nil {
					return nil, fmt.Errorf("column %q: %w", column.Name, err)
				}
				if i == schema.primary() {
					boxes = append(boxes, measured)
				}
			}
			plan.add(field, arrays, parquet.WithStatsFor(column.Name, false))
		case len(arrays) > 0 && (column.Categorical() || arrays[0].DataType().ID() == arrow.DICTIONARY):
			codes, err := coded(column, arrays)
			if err != nil {
				return nil, err
			}
			if codes.Dictionary().Len() > len(column.Categories) {
				group.unlisted[i] = true
			}
			plan.add(field, []arrow.Array{codes}, parquet.WithDictionaryFor(column.Name, true), parquet.WithDictionaryCostFallbackFor(column.Name, false))
		case nestsCategories(column.Type):
			options, err := dictionariesFor(field)
			if err != nil {
				return nil, err
			}
			plan.add(field, arrays, options...)
		default:
			plan.add(field, arrays, parquet.WithDictionaryFor(column.Name, repetitive(arrays)))
		}
	}
	if schema.covered() {
		plan.add(boxField(), boxes)
	}
	return group, plan.write(group, batches)
}

func nestsCategories(of arrow.DataType) bool {
	nested, ok := of.(arrow.NestedType)
	return ok && slices.ContainsFunc(nested.Fields(), func(field arrow.Field) bool {
		return field.Type.ID() == arrow.DICTIONARY || nestsCategories(field.Type)
	})
}

// dictionariesFor gives each leaf of a field a dictionary: polars reads categories in no other encoding.
func dictionariesFor(field arrow.Field) (options []parquet.WriterProperty, _ error) {
	stored, err := pqarrow.ToParquet(arrow.NewSchema([]arrow.Field{field}, nil), nil, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	for _, leaf := range stored.Columns() {
		options = append(options, parquet.WithDictionaryFor(leaf.Path(), true), parquet.WithDictionaryCostFallbackFor(leaf.Path(), false))
	}
	return options, nil
}

func (e *encoding) write(group *rowGroup, batches []Batch) error {
	rows, size := 0, 0
	for _, batch := range batches {
		rows, size = rows+batch.Rows, size+batch.Bytes()
	}
	properties := parquet.NewWriterProperties(append(e.options,
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithDictionaryDefault(false),
		parquet.WithDictionaryPageSizeLimit(math.MaxInt32),
		parquet.WithDataPageSize(256<<10),
	)...)
	file := bytes.NewBuffer(make([]byte, 0, size*2/3))
	writer, err := pqarrow.NewFileWriter(arrow.NewSchema(e.fields, nil), file, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	if rows > 0 {
		if err := writer.NewRowGroupChecked(); err != nil {
			return err
		}
		for i, arrays := range e.columns {
			if err := writer.WriteColumnChunked(arrow.NewChunked(arrays[0].DataType(), arrays), 0, int64(rows)); err != nil {
				return fmt.Errorf("write column %q: %w", e.fields[i].Name, err)
			}
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	encoded := file.Bytes()
	footerEnd := len(encoded) - 4 - len(magic)
	footerStart := footerEnd - int(binary.LittleEndian.Uint32(encoded[footerEnd:]))
	group.pages = encoded[len(magic):footerStart]
	group.footer, err = metadata.NewFileMetaData(bytes.Clone(encoded[footerStart:footerEnd]), nil)
	return err
}

// repetitive guesses from a sample whether a dictionary would pay. Building one to find out costs more than all the rest.
func repetitive(arrays []arrow.Array) bool {
	const sampleSize = 2048
	rows := 0
	for _, values := range arrays {
		rows += values.Len()
	}
	if rows == 0 || arrow.IsNested(arrays[0].DataType().ID()) {
		return false
	}
	seen, sampled := make(map[uint64]struct{}, sampleSize), 0
	var buffer []byte
	for _, values := range arrays {
		key, missing := EqualityKey(values), Missing(values)
		for row := 0; row < values.Len(); row += rows/sampleSize + 1 {
			if !missing(row) {
				buffer = key(buffer[:0], row)
				seen[xxh3.Hash(buffer)] = struct{}{}
				sampled++
			}
		}
	}
	// A sample of n from k distinct values has about n*n/2k repeats. A dictionary pays if each value occurs eight times.
	repeats := sampled - len(seen)
	return repeats*2 > sampled || repeats*rows > 4*sampled*sampled
}
