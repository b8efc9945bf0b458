// Package digest hashes the values of a table, to verify that a merge has preserved them.
//
// It reads the levels and physical values that Parquet stores, and shares no conversion code with the merge.
// So a bug in a conversion cannot hide itself. A value has the same hash in a wider type, and a column of nulls
// has the same sum as an absent column.
//
// digest.go sums the rows of a table, levels.go finds each value's row and position, and values.go hashes single values.
package digest

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"scrubber/internal/parallel"
)

// maxBufferedHashes limits the number of hashes that SumRows holds in memory.
const maxBufferedHashes = 1 << 20

// Column reads the next len(hashes) rows of a column, and adds the hash of each row to its element of hashes.
// The elements must be zero before the call. The element of a row that has no value remains zero.
type Column func(hashes []uint64) error

// Sum is a checksum of rows that does not depend on their order.
type Sum struct {
	// rows sums the hashes of entire rows. It detects values that have moved to another row.
	rows uint64
	// columns sums the hashes of each column. It allows a mismatch to be reported by column.
	columns map[string]uint64
}

// Add adds the rows of another sum.
func (s *Sum) Add(other Sum) {
	if s.columns == nil {
		s.columns = map[string]uint64{}
	}
	s.rows += other.rows
	for name, sum := range other.columns {
		s.columns[name] += sum
	}
}

// Difference describes how two sums differ. It returns "" if they are sums of the same rows.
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

// SumRows reads the given number of rows from the columns, and returns the sum of the rows for which skip is false.
func SumRows(ctx context.Context, columns map[string]Column, rows int64, skip func(row int64) bool) (Sum, error) {
	sum := Sum{columns: map[string]uint64{}}
	names := slices.Sorted(maps.Keys(columns))
	// The buffer has a section for each column, and one more for the hashes of entire rows.
	sections := len(names) + 1
	batchRows := min(rows, int64(maxBufferedHashes/sections+1))
	buffer := make([]uint64, batchRows*int64(sections))
	for first := int64(0); first < rows; first += batchRows {
		if ctx.Err() != nil {
			return Sum{}, context.Cause(ctx)
		}
		clear(buffer)
		hashes := slices.Collect(slices.Chunk(buffer, int(batchRows)))
		size := min(batchRows, rows-first)
		// Cancellation is checked above, which reports its cause.
		concurrency := 4 * runtime.GOMAXPROCS(0)
		err := parallel.Each(context.WithoutCancel(ctx), concurrency, len(names), func(_ context.Context, i int) error {
			return readColumn(names[i], columns[names[i]], hashes[i][:size])
		})
		if err != nil {
			return Sum{}, err
		}

		rowHashes := hashes[len(names)][:size]
		for i, name := range names {
			seed := xxh3.HashString(name)
			var total uint64
			for row, hash := range hashes[i][:size] {
				if hash != 0 && !skip(first+int64(row)) {
					total += hash
					rowHashes[row] += mix(seed + hash)
				}
			}
			sum.columns[name] += total
		}
		for row, hash := range rowHashes {
			if !skip(first + int64(row)) {
				sum.rows += mix(hash + 1)
			}
		}
	}
	return sum, nil
}

func readColumn(name string, column Column, hashes []uint64) (err error) {
	defer func() {
		// Arrow's decoders panic on some damaged files.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged or unsupported data: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("column %q: %w", name, err)
		}
	}()
	return column(hashes)
}

// mix scrambles the bits of x. It is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
