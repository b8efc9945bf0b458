// Package digest hashes a table's values, to show that a merge has kept them.
//
// It reads the levels and physical values that Parquet stores, and uses none of the merge's conversions.
// A hash is the same for a value in a wider type, and a column of nulls counts as no column.
package digest

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// cellsAtOnce bounds the hashes that are held.
const cellsAtOnce = 1 << 20

// Column adds the hashes of its next rows to cells, which are zero. A row without a value stays zero.
type Column func(cells []uint64) error

// Sum stands for some rows, in any order.
type Sum struct {
	rows    uint64
	columns map[string]uint64
}

// Add takes in the rows of another sum.
func (s *Sum) Add(other Sum) {
	if s.columns == nil {
		s.columns = map[string]uint64{}
	}
	s.rows += other.rows
	for name, sum := range other.columns {
		s.columns[name] += sum
	}
}

// Difference says how two sums differ. It is empty if they stand for the same rows.
func (s Sum) Difference(other Sum) string {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.columns)), slices.Sorted(maps.Keys(other.columns))) {
		if s.columns[name] != other.columns[name] {
			return fmt.Sprintf("column %q has other values", name)
		}
	}
	if s.rows != other.rows {
		return "values are in other rows"
	}
	return ""
}

// Table reads so many rows of the columns, and sums those that are not to be skipped.
func SumRows(ctx context.Context, columns map[string]Column, rows int64, skip func(row int64) bool) (Sum, error) {
	sum := Sum{columns: map[string]uint64{}}
	names := slices.Sorted(maps.Keys(columns))
	step := min(rows, int64(cellsAtOnce/(len(names)+1)+1))
	buffer := make([]uint64, step*int64(len(names)+1))
	for first := int64(0); first < rows; first += step {
		if ctx.Err() != nil {
			return Sum{}, context.Cause(ctx)
		}
		clear(buffer)
		// The last slice gathers each row's hash.
		cells := slices.Collect(slices.Chunk(buffer, int(step)))
		size := min(step, rows-first)
		var reading errgroup.Group
		reading.SetLimit(4 * runtime.GOMAXPROCS(0))
		for i, name := range names {
			reading.Go(func() error { return read(name, columns[name], cells[i][:size]) })
		}
		if err := reading.Wait(); err != nil {
			return Sum{}, err
		}
		whole := cells[len(names)][:size]
		for i, name := range names {
			seed, total := xxh3.HashString(name), uint64(0)
			for row, cell := range cells[i][:size] {
				if cell != 0 && !skip(first+int64(row)) {
					total += cell
					whole[row] += mix(seed + cell)
				}
			}
			sum.columns[name] += total
		}
		for row, hash := range whole {
			if !skip(first + int64(row)) {
				sum.rows += mix(hash + 1)
			}
		}
	}
	return sum, nil
}

func read(name string, column Column, cells []uint64) (err error) {
	defer func() {
		// The decoders panic on some damaged files.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged or unsupported data: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("column %q: %w", name, err)
		}
	}()
	return column(cells)
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
