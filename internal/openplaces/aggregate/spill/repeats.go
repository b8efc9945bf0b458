package spill

import (
	"bytes"
	"context"
	"encoding/binary"
	"unsafe"

	"github.com/zeebo/xxh3"

	"scrubber/internal/openplaces/aggregate/frame"
)

const (
	hashesPerBucket = 1 << 16
	rowsPerBucket   = 1 << 15
	hashRecordBytes = 16
)

// Duplicate is a row whose key an earlier row has too. Rows are numbered from 0.
type Duplicate struct {
	// First and Previous are the earliest and the latest of the earlier rows with that key.
	First, Previous, Row int64
	// SameValues says that the row's other values equal those of First as well.
	SameValues bool
}

// DuplicateFinder finds the rows whose keys repeat. Hashes clear most rows; the rest are compared value by value.
type DuplicateFinder struct {
	hash   func([]byte) uint64
	hashes *buckets
	pipe   frame.Pipeline[deal]
	rows   int64
}

// NewDuplicateFinder returns a finder for about so many rows. Close it after use.
func NewDuplicateFinder(rows int64) (*DuplicateFinder, error) {
	hashes, err := newBuckets(bucketCount(rows, hashesPerBucket))
	if err != nil {
		return nil, err
	}
	return &DuplicateFinder{hash: xxh3.Hash, hashes: hashes, pipe: frame.Pipeline[deal]{Consume: hashes.add}}, nil
}

// Close frees the finder's temporary file.
func (s *DuplicateFinder) Close() { s.hashes.close() }

// Add takes the next rows, of which all columns are the key.
func (s *DuplicateFinder) Add(keys frame.Batch) error {
	first := s.rows
	s.rows += int64(keys.Rows)
	return s.pipe.Go(func() (deal, error) {
		key := frame.EqualityKey(keys.Arrays...)
		hashes, bucketOf := make([]uint64, keys.Rows), make([]int32, keys.Rows)
		var buffer []byte
		for row := range hashes {
			buffer = key(buffer[:0], row)
			hashes[row] = s.hash(buffer)
			bucketOf[row] = spread(hashes[row], s.hashes.count)
		}
		return dealRecords(bucketOf, s.hashes.count, keys.Rows*hashRecordBytes, func(to []byte, row int) []byte {
			return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(to, hashes[row]), uint64(first)+uint64(row))
		}), nil
	})
}

func spread(hash uint64, buckets int) int32 { return int32((hash >> 32) * uint64(buckets) >> 32) }

// Repeats visits every repeat, in no order. If two hashes were equal it goes through the rows again:
// they have the key in their first keyColumns arrays, and may have more arrays, for Duplicate.SameValues.
func (s *DuplicateFinder) Find(ctx context.Context, again Scanner, keyColumns int, visit func(Duplicate)) error {
	suspects, count, err := s.suspects(ctx)
	if err != nil || count == 0 {
		return err
	}
	records, err := newBuckets(bucketCount(count, rowsPerBucket))
	if err != nil {
		return err
	}
	defer records.close()

	pipe, next := frame.Pipeline[deal]{Consume: records.add}, int64(0)
	err = again(func(batch frame.Batch) error {
		first := next
		next += int64(batch.Rows)
		return pipe.Go(func() (deal, error) { return s.dealSuspects(batch, first, keyColumns, suspects, records.count), nil })
	})
	if err == nil {
		err = pipe.Wait()
	}
	if err != nil {
		return err
	}
	return each(ctx, records, compareRecords, func(repeats []Duplicate) error {
		for _, repeat := range repeats {
			visit(repeat)
		}
		return nil
	})
}

// suspects marks the rows that share their hash with another.
func (s *DuplicateFinder) suspects(ctx context.Context) (marks frame.Bitmap, count int64, err error) {
	if err := s.pipe.Wait(); err != nil {
		return nil, 0, err
	}
	marks = frame.NewBitmap(s.rows)
	err = each(ctx, s.hashes, sharedHashes, func(rows []int64) error {
		for _, row := range rows {
			if !marks.Has(row) {
				marks.Set(row)
				count++
			}
		}
		return nil
	})
	return marks, count, err
}

func sharedHashes(data []byte) (rows []int64, _ error) {
	firstRow := make(map[uint64]int64, len(data)/hashRecordBytes)
	for ; len(data) > 0; data = data[hashRecordBytes:] {
		hash, row := binary.LittleEndian.Uint64(data), int64(binary.LittleEndian.Uint64(data[8:]))
		if first, seen := firstRow[hash]; seen {
			rows = append(rows, first, row)
		} else {
			firstRow[hash] = row
		}
	}
	return rows, nil
}

// dealSuspects writes each suspect's number, key and other values.
func (s *DuplicateFinder) dealSuspects(batch frame.Batch, first int64, keyColumns int, suspects frame.Bitmap, buckets int) deal {
	key, others := frame.EqualityKey(batch.Arrays[:keyColumns]...), frame.EqualityKey(batch.Arrays[keyColumns:]...)
	var records, buffer []byte
	var bucketOf []int32
	starts := []int{0}
	for row := range batch.Rows {
		if number := first + int64(row); suspects.Has(number) {
			if records == nil {
				records = borrow(batch.Bytes() + batch.Rows*(16+len(batch.Arrays)))
			}
			buffer = key(buffer[:0], row)
			bucketOf = append(bucketOf, spread(s.hash(buffer), buckets))
			records = appendField(binary.LittleEndian.AppendUint64(records, uint64(number)), buffer)
			buffer = others(buffer[:0], row)
			records = appendField(records, buffer)
			starts = append(starts, len(records))
		}
	}
	defer giveBack(records)
	return dealRecords(bucketOf, buckets, len(records), func(to []byte, i int) []byte {
		return append(to, records[starts[i]:starts[i+1]]...)
	})
}

func appendField(to, field []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(field))), field...)
}

func cutField(data []byte) (field, rest []byte) {
	size, width := binary.Uvarint(data)
	return data[width : width+int(size)], data[width+int(size):]
}

func compareRecords(data []byte) (repeats []Duplicate, _ error) {
	type sighting struct {
		first, previous int64
		others          []byte
	}
	var sightings []sighting
	positions := make(map[string]int32, rowsPerBucket/2)
	for len(data) > 0 {
		row := int64(binary.LittleEndian.Uint64(data))
		key, rest := cutField(data[8:])
		var others []byte
		others, data = cutField(rest)
		if position, seen := positions[string(key)]; seen {
			earlier := &sightings[position]
			repeats = append(repeats, Duplicate{First: earlier.first, Previous: earlier.previous, Row: row, SameValues: bytes.Equal(others, earlier.others)})
			earlier.previous = row
		} else {
			positions[unsafe.String(unsafe.SliceData(key), len(key))] = int32(len(sightings)) // data outlives the map.
			sightings = append(sightings, sighting{row, row, others})
		}
	}
	return repeats, nil
}
