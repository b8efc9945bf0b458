package spill

import (
	"bytes"
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"

	"scrubber/internal/openplaces/aggregate/frame"
)

const (
	runBytes         = 12 << 20
	samplesPerBucket = 64
)

// SortOptions describes rows to sort. The sort is stable.
type SortOptions struct {
	// By are the columns to sort by, ascending, and At their positions in the rows.
	By []frame.Column
	At []int
	// Then, if set, orders the rows that are equal in By.
	Then func(frame.Batch) frame.KeyFunc
	// Grouped asks for the Starts of each run.
	Grouped bool
	// Keys visits the columns By alone, for a sample, in any order.
	Keys, Rows Scanner
	// Count and RowBytes are estimates.
	Count    int64
	RowBytes int
}

// Run is a stretch of the sorted rows. Rows that are equal in the columns sorted by are always in one run.
type Run struct {
	// Batch has the rows unsorted, and Order lists them sorted.
	frame.Batch
	Order []int32
	// Starts holds where in Order each group of equal rows starts, then the end of the last.
	Starts []int32
}

// Sort has each run turned into a batch, in parallel, and visits those in order.
func Sort(ctx context.Context, s SortOptions, work func(Run) (frame.Batch, error), visit func(frame.Batch) error) error {
	splitters, err := s.splitters()
	if err != nil {
		return err
	}
	runs, err := newBuckets(len(splitters) + 1)
	if err != nil {
		return err
	}
	defer runs.close()

	pipe := frame.Pipeline[deal]{Consume: runs.add}
	if err := s.Rows(func(batch frame.Batch) error {
		return pipe.Go(func() (deal, error) { return s.deal(batch, splitters) })
	}); err != nil {
		return err
	}
	if err := pipe.Wait(); err != nil {
		return err
	}
	return each(ctx, runs, func(data []byte) (frame.Batch, error) {
		if len(data) == 0 {
			return frame.Batch{}, nil
		}
		batch, err := decode(data)
		if err != nil {
			return frame.Batch{}, err
		}
		return work(s.run(batch))
	}, func(batch frame.Batch) error {
		if batch.Rows == 0 {
			return nil
		}
		return visit(batch)
	})
}

func (s SortOptions) key(keys frame.Batch) frame.KeyFunc {
	return frame.MultiColumnKey(s.By, keys.Arrays)
}

// splitters returns the keys that cut the rows into runs of about equal size.
func (s SortOptions) splitters() ([][]byte, error) {
	count := bucketCount(s.Count*int64(s.RowBytes), runBytes)
	if count == 1 {
		return nil, nil
	}
	stride := int(s.Count/int64(count*samplesPerBucket)) + 1
	random := rand.New(rand.NewPCG(1, 1)) // A fixed stride could keep in step with the data.
	var samples [][]byte
	row := 0
	err := s.Keys(func(batch frame.Batch) error {
		for key := s.key(batch); row < batch.Rows; row += 1 + random.IntN(2*stride) {
			samples = append(samples, key(nil, row))
		}
		row -= batch.Rows
		return nil
	})
	slices.SortFunc(samples, bytes.Compare)
	var splitters [][]byte
	for i := 1; i < count && len(samples) > 0; i++ {
		splitters = append(splitters, samples[i*len(samples)/count])
	}
	return slices.CompactFunc(splitters, bytes.Equal), err
}

func (s SortOptions) deal(batch frame.Batch, splitters [][]byte) (deal, error) {
	key, bucketOf := s.key(batch.Select(s.At)), make([]int32, batch.Rows)
	words := make([]uint64, len(splitters))
	for i, splitter := range splitters {
		words[i] = firstWord(splitter)
	}
	var buffer []byte
	for row := range bucketOf {
		buffer = key(buffer[:0], row)
		word := firstWord(buffer)
		bucket := countBelow(words, word)
		if rest := splitters[bucket:]; len(rest) > 0 && words[bucket] == word {
			bucket += sort.Search(len(rest), func(i int) bool { return bytes.Compare(rest[i], buffer) > 0 })
		}
		bucketOf[row] = int32(bucket)
	}
	order, starts := byBucket(bucketOf, len(splitters)+1)
	dealt, err := batch.Take(order)
	if err != nil {
		return deal{}, err
	}
	return encode(dealt, starts)
}

// countBelow searches sorted words without branching on them, since the processor would guess wrong half of the time.
func countBelow(words []uint64, word uint64) (count int) {
	for size := len(words); size > 0; size /= 2 {
		_, below := bits.Sub64(words[count+size/2], word, 0)
		count += -int(below) & (size - size/2)
	}
	return count
}

func (s SortOptions) run(batch frame.Batch) Run {
	by := s.key(batch.Select(s.At))
	groups := NewKeys(by, batch.Rows)
	run := Run{Batch: batch}
	if s.Then == nil {
		run.Order = groups.Order()
	} else {
		run.Order = NewKeys(frame.ConcatKeys(by, s.Then(batch)), batch.Rows).Order()
	}
	if s.Grouped {
		for i, row := range run.Order {
			if i == 0 || !bytes.Equal(groups.At(row), groups.At(run.Order[i-1])) {
				run.Starts = append(run.Starts, int32(i))
			}
		}
		run.Starts = append(run.Starts, int32(batch.Rows))
	}
	return run
}
