// Package spill finds repeated rows and sorts rows in bounded memory, by dealing them into buckets in a temporary file.
package spill

import (
	"context"
	"os"
	"sync"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/tempfile"
)

// maxBuckets keeps the pieces large enough to read one by one.
const maxBuckets = 1024

// Rows visits batches, the same ones each time.
type Scanner func(visit func(frame.Batch) error) error

// deal is one batch, encoded and ordered by bucket.
type deal struct {
	data []byte
	// starts holds where each bucket's piece starts in data, then the end of the last.
	starts []int64
}

type buckets struct {
	file  *os.File
	count int
	size  int64
	// deals holds, for each batch, its starts within the file.
	deals [][]int64
}

// spare holds buffers that have served, since fresh ones must be zeroed and collected.
var spare sync.Pool

func borrow(capacity int) []byte {
	if used, ok := spare.Get().(*[]byte); ok && cap(*used) >= capacity {
		return (*used)[:0]
	}
	return make([]byte, 0, capacity+capacity/4)
}

func giveBack(buffer []byte) { spare.Put(&buffer) }

func bucketCount(total, perBucket int64) int { return int(min(total/perBucket+1, maxBuckets)) }

func newBuckets(count int) (*buckets, error) {
	file, err := tempfile.New()
	return &buckets{file: file, count: count}, err
}

func (b *buckets) add(d deal) error {
	defer giveBack(d.data)
	if _, err := b.file.Write(d.data); err != nil {
		return tempfile.Explain(err)
	}
	for i := range d.starts {
		d.starts[i] += b.size
	}
	b.deals, b.size = append(b.deals, d.starts), b.size+int64(len(d.data))
	return nil
}

// read returns a bucket's pieces end to end, in the order added.
func (b *buckets) read(bucket int) ([]byte, error) {
	var size int64
	for _, starts := range b.deals {
		size += starts[bucket+1] - starts[bucket]
	}
	data := borrow(int(size))[:size]
	rest := data
	for _, starts := range b.deals {
		read, err := b.file.ReadAt(rest[:starts[bucket+1]-starts[bucket]], starts[bucket])
		if err != nil {
			return nil, tempfile.Explain(err)
		}
		rest = rest[read:]
	}
	return data, nil
}

func (b *buckets) close() { _ = b.file.Close() }

// each works on every bucket in parallel, and consumes the results in order. Work must not keep the data.
func each[T any](ctx context.Context, b *buckets, work func(data []byte) (T, error), consume func(T) error) error {
	pipe := frame.Pipeline[T]{Consume: consume}
	for bucket := range b.count {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := pipe.Go(func() (result T, err error) {
			data, err := b.read(bucket)
			if err != nil {
				return result, err
			}
			defer giveBack(data)
			return work(data)
		}); err != nil {
			return err
		}
	}
	return pipe.Wait()
}

// byBucket orders rows by their bucket, and says where each bucket's rows start.
func byBucket(bucketOf []int32, count int) (order []int32, starts []int) {
	starts = make([]int, count+2)
	for _, bucket := range bucketOf {
		starts[bucket+2]++
	}
	for i := 2; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	order = make([]int32, len(bucketOf))
	for row, bucket := range bucketOf {
		order[starts[bucket+1]] = int32(row)
		starts[bucket+1]++
	}
	return order, starts[:count+1]
}

// dealRecords encodes a record for each row, into its bucket.
func dealRecords(bucketOf []int32, count, sizeHint int, record func(to []byte, row int) []byte) deal {
	order, starts := byBucket(bucketOf, count)
	d := deal{data: borrow(sizeHint), starts: make([]int64, count+1)}
	for bucket := range count {
		for _, row := range order[starts[bucket]:starts[bucket+1]] {
			d.data = record(d.data, int(row))
		}
		d.starts[bucket+1] = int64(len(d.data))
	}
	return d
}
