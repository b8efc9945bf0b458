package spill

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/aggregate/frame"
)

// randomTexts returns strings that have long common prefixes, zero bytes and duplicates.
func randomTexts(count int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"", "\x00", "\xff", "a", "b", "a-long-shared-prefix"}
	texts := make([]string, count)
	for i := range texts {
		for range random.IntN(7) {
			texts[i] += parts[random.IntN(len(parts))]
		}
	}
	return texts
}

// scanWithRowNumbers returns a scanner for two columns: the texts and their row numbers.
func scanWithRowNumbers(texts []string) Scanner {
	return func(visit func(frame.Batch) error) error {
		first := int64(0)
		for chunk := range slices.Chunk(texts, 3000) {
			builder := array.NewStringBuilder(frame.Allocator)
			builder.AppendValues(chunk, nil)
			if err := visit(frame.Batch{Rows: len(chunk), Arrays: []arrow.Array{builder.NewArray(), frame.Sequence(first, 1, len(chunk))}}); err != nil {
				return err
			}
			first += int64(len(chunk))
		}
		return nil
	}
}

func TestDuplicateFinder_HashCollisions(t *testing.T) {
	texts := randomTexts(80_000)
	var want, got []Duplicate
	seen := map[string]Duplicate{}
	for row, text := range texts {
		duplicate, found := seen[text]
		duplicate.Previous = duplicate.Row
		duplicate.Row = int64(row)
		if found {
			want = append(want, duplicate)
		} else {
			duplicate.First = duplicate.Row
		}
		seen[text] = duplicate
	}

	finder, err := NewDuplicateFinder(int64(len(texts)))
	require.NoError(t, err)
	defer finder.Close()
	finder.hash = func(key []byte) uint64 { return uint64(len(key)) << 60 }
	require.NoError(t, scanWithRowNumbers(texts)(func(batch frame.Batch) error { return finder.Add(batch.Select([]int{0})) }))
	require.NoError(t, finder.Find(t.Context(), scanWithRowNumbers(texts), 1, func(duplicate Duplicate) { got = append(got, duplicate) }))

	slices.SortFunc(got, func(a, b Duplicate) int { return cmp.Compare(a.Row, b.Row) })
	require.NotEmpty(t, want)
	assert.True(t, slices.Equal(want, got))
}

func TestSort_IsStableAndDoesNotSplitGroups(t *testing.T) {
	texts := randomTexts(40_000)
	want := make([]int64, len(texts))
	for i := range want {
		want[i] = int64(i)
	}
	slices.SortStableFunc(want, func(a, b int64) int { return strings.Compare(texts[a], texts[b]) })

	var got []int64
	var runs, groups atomic.Int64
	options := SortOptions{
		Rows:       scanWithRowNumbers(texts),
		By:         []frame.Column{frame.NewColumn("text", arrow.BinaryTypes.String)},
		Positions:  []int{0},
		Keys:       scanWithRowNumbers(texts),
		FindGroups: true,
		RowCount:   int64(len(texts)),
		RowBytes:   runBytes / 4000,
	}
	err := Sort(t.Context(), options, func(run Run) (frame.Batch, error) {
		runs.Add(1)
		groups.Add(int64(len(run.GroupStarts) - 1))
		return run.Take(run.Order)
	}, func(batch frame.Batch) error {
		got = append(got, batch.Arrays[1].(*array.Int64).Int64Values()...)
		return nil
	})

	require.NoError(t, err)
	assert.True(t, slices.Equal(want, got))
	assert.Greater(t, runs.Load(), int64(5))
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(texts))), int(groups.Load()))
}
