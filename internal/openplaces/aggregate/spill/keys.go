package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"scrubber/internal/openplaces/aggregate/frame"
)

// compareBelow is the number of keys under which comparing beats counting.
const compareBelow = 48

// Keys is a list of keys, of which none is the start of another. The zero value is empty.
type Keys struct {
	data []byte
	// starts holds where each key starts in data, then the end of the last.
	starts []int
}

// NewKeys returns the keys of so many rows.
func NewKeys(key frame.KeyFunc, rows int) Keys {
	k := Keys{starts: make([]int, rows+1)}
	for row := range rows {
		k.data = key(k.data, row)
		k.starts[row+1] = len(k.data)
		if row == 0 {
			k.data = slices.Grow(k.data, min((len(k.data)+2)*rows, runBytes))
		}
	}
	return k
}

// Add appends a key and returns its number.
func (k *Keys) Add(key []byte) int32 {
	if k.starts == nil {
		k.starts = []int{0}
	}
	k.data = append(k.data, key...)
	k.starts = append(k.starts, len(k.data))
	return int32(k.Len() - 1)
}

// Len is the number of keys.
func (k Keys) Len() int { return max(len(k.starts)-1, 0) }

// Bytes is the memory that the keys take.
func (k Keys) Bytes() int { return len(k.data) + 8*len(k.starts) }

// At returns one key.
func (k Keys) At(row int32) []byte { return k.data[k.starts[row]:k.starts[row+1]] }

// entry is a row and the eight bytes of its key that are being sorted on.
type entry struct {
	word uint64
	row  int32
}

// from returns a row's key from some depth on.
func (k Keys) from(row int32, depth int) []byte {
	end := k.starts[row+1]
	return k.data[min(k.starts[row]+depth, end):end]
}

// Order returns the rows in the order of their keys, and of their numbers where those are equal.
func (k Keys) Order() []int32 {
	entries := make([]entry, k.Len())
	for row := range entries {
		entries[row].row = int32(row)
	}
	k.sort(entries, make([]entry, len(entries)), 0)
	order := make([]int32, len(entries))
	for i, e := range entries {
		order[i] = e.row
	}
	return order
}

// sort orders entries whose keys agree in their first depth bytes.
func (k Keys) sort(entries, spare []entry, depth int) {
	if len(entries) < 2 || len(k.from(entries[0].row, depth)) == 0 {
		return
	}
	for i := range entries {
		entries[i].word = firstWord(k.from(entries[i].row, depth))
	}
	if len(entries) < compareBelow {
		slices.SortStableFunc(entries, func(a, b entry) int {
			if a.word != b.word {
				return cmp.Compare(a.word, b.word)
			}
			return bytes.Compare(k.from(a.row, depth), k.from(b.row, depth))
		})
		return
	}
	sortWords(entries, spare[:len(entries)])
	for start := 0; start < len(entries); {
		end := start + 1
		for end < len(entries) && entries[end].word == entries[start].word {
			end++
		}
		k.sort(entries[start:end], spare, depth+8)
		start = end
	}
}

func firstWord(key []byte) (word uint64) {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	for i, part := range key {
		word |= uint64(part) << (56 - 8*i)
	}
	return word
}

// sortWords is a stable radix sort that passes over the bytes in which all words agree.
func sortWords(entries, spare []entry) {
	var differing uint64
	for _, e := range entries {
		differing |= e.word ^ entries[0].word
	}
	from, to := entries, spare
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int32
		for _, e := range from {
			next[byte(e.word>>shift)]++
		}
		position := int32(0)
		for value, count := range next {
			next[value], position = position, position+count
		}
		for _, e := range from {
			slot := &next[byte(e.word>>shift)]
			to[*slot] = e
			*slot++
		}
		from, to = to, from
	}
	copy(entries, from)
}
