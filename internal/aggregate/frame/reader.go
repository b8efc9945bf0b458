package frame

import (
	"context"
	"fmt"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/sync/errgroup"
)

const (
	batchBytes   = 8 << 20
	maxBatchRows = 1 << 16
)

// BatchRows is how many rows of this size make a batch.
func BatchRows(rowBytes int) int { return min(max(batchBytes/max(rowBytes, 1), 1), maxBatchRows) }

// Reader reads a file's rows from the first on, in the types of the wanted columns. Those that the file lacks are null.
type Reader struct {
	file    *File
	want    []Column
	columns []*pqarrow.ColumnReader
	done    int64
}

// Reader starts a pass over the file.
func (f *File) Reader(want []Column) *Reader {
	return &Reader{file: f, want: want, columns: make([]*pqarrow.ColumnReader, len(want))}
}

// Scan is a Scan of this file alone.
func (f *File) Scan(ctx context.Context, want []Column, visit func(Batch) error) error {
	for reader := f.Reader(want); reader.Left() > 0; {
		batch, err := reader.Next(ctx, BatchRows(f.RowBytes))
		if err != nil {
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
	}
	return nil
}

// Left is the number of rows not yet read.
func (r *Reader) Left() int64 { return r.file.Rows - r.done }

// Next reads so many rows, or all that are left.
func (r *Reader) Next(ctx context.Context, rows int) (Batch, error) {
	if ctx.Err() != nil {
		return Batch{}, context.Cause(ctx)
	}
	batch := Batch{Rows: int(min(int64(rows), r.Left())), Arrays: make([]arrow.Array, len(r.want))}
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
	case rows == 0, have.Vacant, !known && !rowNumbers:
		return Nulls(want.Storage(), rows), nil
	case position < 0:
		return conform(Sequence(numbering.Start+r.done*numbering.Step, numbering.Step, rows), arrow.PrimitiveTypes.Int64, want.Type)
	case r.columns[i] == nil:
		if r.columns[i], err = r.file.columnReader(ctx, position); err != nil {
			return nil, err
		}
	}
	chunked, err := r.columns[i].NextBatch(int64(rows))
	if err != nil {
		return nil, err
	}
	if chunked.Len() != rows {
		return nil, fmt.Errorf("it ends before the %d rows that the footer counts", r.file.Rows)
	}
	if values = chunked.Chunk(0); len(chunked.Chunks()) > 1 {
		if values, err = array.Concatenate(chunked.Chunks(), Memory); err != nil {
			return nil, err
		}
	}
	return conform(values, have.Type, want.Type)
}

func (f *File) columnReader(ctx context.Context, position int) (*pqarrow.ColumnReader, error) {
	included := map[int]bool{}
	for _, leaf := range leaves(f.reader.Manifest.Fields[position]) {
		included[leaf] = true
	}
	var groups []int
	for i, group := range f.reader.ParquetReader().MetaData().RowGroups {
		if group.NumRows > 0 {
			groups = append(groups, i)
		}
	}
	return f.reader.GetFieldReader(ctx, position, included, groups)
}
