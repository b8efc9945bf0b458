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

// randomTexts share long prefixes, have zero bytes, and repeat.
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

// numbered visits batches of a text and its row number.
func numbered(texts []string) Scanner {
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

func TestSieve_EqualHashesAreNoProof(t *testing.T) {
	texts := randomTexts(80_000)
	var want, got []Duplicate
	seen := map[string]Duplicate{}
	for row, text := range texts {
		repeat, repeated := seen[text]
		if repeat.Previous, repeat.Row = repeat.Row, int64(row); repeated {
			want = append(want, repeat)
		} else {
			repeat.First = repeat.Row
		}
		seen[text] = repeat
	}

	finder, err := NewDuplicateFinder(int64(len(texts)))
	require.NoError(t, err)
	defer finder.Close()
	finder.hash = func(key []byte) uint64 { return uint64(len(key)) << 60 }
	require.NoError(t, numbered(texts)(func(batch frame.Batch) error { return finder.Add(batch.Select([]int{0})) }))
	require.NoError(t, finder.Find(t.Context(), numbered(texts), 1, func(repeat Duplicate) { got = append(got, repeat) }))

	slices.SortFunc(got, func(a, b Duplicate) int { return cmp.Compare(a.Row, b.Row) })
	require.NotEmpty(t, want)
	assert.True(t, slices.Equal(want, got))
}

func TestSort_IsStableAndKeepsGroupsWhole(t *testing.T) {
	texts := randomTexts(40_000)
	want := make([]int64, len(texts))
	for i := range want {
		want[i] = int64(i)
	}
	slices.SortStableFunc(want, func(a, b int64) int { return strings.Compare(texts[a], texts[b]) })

	var got []int64
	var runs, groups atomic.Int64
	err := Sort(t.Context(), SortOptions{
		By: []frame.Column{frame.NewColumn("text", arrow.BinaryTypes.String)}, At: []int{0}, Grouped: true,
		Keys: numbered(texts), Rows: numbered(texts), Count: int64(len(texts)), RowBytes: runBytes / 4000,
	}, func(run Run) (frame.Batch, error) {
		runs.Add(1)
		groups.Add(int64(len(run.Starts) - 1))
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
