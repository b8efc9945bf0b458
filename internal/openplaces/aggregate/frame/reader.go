package frame

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"
)

const (
	batchBytes   = 8 << 20
	maxBatchRows = 1 << 16
)

var errShort = errors.New("it has fewer rows than the footer counts")

// BatchRows is how many rows of this size make a batch.
func BatchRows(rowBytes int) int { return min(max(batchBytes/max(rowBytes, 1), 1), maxBatchRows) }

// Reader reads a file's rows from the first on, in the types of the wanted columns. Those that the file lacks are null.
type Reader struct {
	file    *File
	want    []Column
	columns []columnReader
	done    int64
}

// columnReader returns the next so many values of a column, as they are stored.
type columnReader func(rows int) (arrow.Array, error)

// Reader starts a pass over the file.
func (f *File) Reader(want []Column) *Reader {
	return &Reader{file: f, want: want, columns: make([]columnReader, len(want))}
}

// Scan is a Scan of this file alone.
func (f *File) Scan(ctx context.Context, want []Column, visit func(Batch) error) error {
	reader := f.Reader(want)
	return ReadAhead(f.Rows, f.RowBytes, visit, func(rows int) (Batch, error) { return reader.Next(ctx, rows) })
}

// ReadAhead visits each batch of so many rows while next is reading the one after it.
func ReadAhead(rows int64, rowBytes int, visit func(Batch) error, next func(rows int) (Batch, error)) error {
	var reading chan outcome[Batch]
	readOn := func() {
		size := min(rows, int64(BatchRows(rowBytes)))
		if reading, rows = nil, rows-size; size > 0 {
			reading = start(func() (Batch, error) { return next(int(size)) })
		}
	}
	for readOn(); reading != nil; {
		read := <-reading
		if read.err != nil {
			return read.err
		}
		readOn()
		if err := visit(read.value); err != nil {
			return err
		}
	}
	return nil
}

// Left is the number of rows not yet read.
func (r *Reader) Remaining() int64 { return r.file.Rows - r.done }

// Next reads so many rows, or all that are left.
func (r *Reader) Next(ctx context.Context, rows int) (Batch, error) {
	if ctx.Err() != nil {
		return Batch{}, context.Cause(ctx)
	}
	batch := Batch{Rows: int(min(int64(rows), r.Remaining())), Arrays: make([]arrow.Array, len(r.want))}
	var group errgroup.Group
	// More than the cores, because a column may be waiting for the storage.
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	for i, column := range r.want {
		group.Go(func() (err error) {
			if batch.Arrays[i], err = r.next(ctx, i, batch.Rows); err != nil {
				return fmt.Errorf("read column %q of %s: %w", column.Name, r.file.Name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	r.done += int64(batch.Rows)
	return batch, err
}

func (r *Reader) next(ctx context.Context, i, rows int) (values arrow.Array, err error) {
	defer recoverInto(&err)
	want, numbering := r.want[i], r.file.numbering
	have, known := r.file.Schema.Column(want.Name)
	position := r.file.storedPosition(want.Name)
	rowNumbers := want.Name == UnnamedIndex && len(r.file.Schema.Index) == 0 && arrow.IsInteger(want.Type.ID())
	switch {
	case rows == 0, have.AllNull, !known && !rowNumbers:
		return Nulls(want.Storage(), rows), nil
	case position < 0:
		return conform(Sequence(numbering.Start+r.done*numbering.Step, numbering.Step, rows), arrow.PrimitiveTypes.Int64, want.Type)
	case r.columns[i] == nil:
		if r.columns[i], err = r.file.columnReader(ctx, position); err != nil {
			return nil, err
		}
	}
	if values, err = r.columns[i](rows); err != nil {
		return nil, err
	}
	return conform(values, have.Type, want.Type)
}

func (f *File) columnReader(ctx context.Context, position int) (columnReader, error) {
	var groups []int
	for i, group := range f.reader.ParquetReader().MetaData().RowGroups {
		if group.NumRows > 0 {
			groups = append(groups, i)
		}
	}
	stored := f.reader.Manifest.Fields[position]
	if arrow.IsBinaryLike(stored.Field.Type.ID()) {
		return (&bytesReader{file: f.reader.ParquetReader(), leaf: stored.ColIndex, as: stored.Field.Type, groups: groups}).next, nil
	}
	included := map[int]bool{}
	for _, leaf := range leaves(stored) {
		included[leaf] = true
	}
	general, err := f.reader.GetFieldReader(ctx, position, included, groups)
	return func(rows int) (arrow.Array, error) {
		chunked, err := general.NextBatch(int64(rows))
		switch {
		case err != nil:
			return nil, err
		case chunked.Len() != rows:
			return nil, errShort
		case len(chunked.Chunks()) == 1:
			return chunked.Chunk(0), nil
		}
		return array.Concatenate(chunked.Chunks(), Allocator)
	}, err
}
