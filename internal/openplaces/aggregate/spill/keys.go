package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"scrubber/internal/openplaces/aggregate/frame"
)

// minRadixSortKeys is the number of keys below which a comparison sort is faster than a radix sort.
const minRadixSortKeys = 48

// Keys is a list of keys in one buffer. No key may be a prefix of a different key. The zero value is an empty list.
type Keys struct {
	data []byte
	// offsets holds the start of each key in data, followed by the end of the last key.
	offsets []int
}

// NewKeys returns the keys of the given number of rows.
func NewKeys(key frame.KeyFunc, rows int) Keys {
	keys := Keys{offsets: make([]int, rows+1)}
	for row := range rows {
		keys.data = key(keys.data, row)
		keys.offsets[row+1] = len(keys.data)
		if row == 0 {
			// Assume that the other keys are about as long as the first.
			keys.data = slices.Grow(keys.data, min((len(keys.data)+2)*rows, runBytes))
		}
	}
	return keys
}

// Add appends a key and returns its position.
func (k *Keys) Add(key []byte) int32 {
	if k.offsets == nil {
		k.offsets = []int{0}
	}
	k.data = append(k.data, key...)
	k.offsets = append(k.offsets, len(k.data))
	return int32(k.Len() - 1)
}

// Len returns the number of keys.
func (k Keys) Len() int { return max(len(k.offsets)-1, 0) }

// Bytes returns the memory that the keys use.
func (k Keys) Bytes() int { return len(k.data) + 8*len(k.offsets) }

// At returns the key of a row.
func (k Keys) At(row int32) []byte { return k.data[k.offsets[row]:k.offsets[row+1]] }

// suffix returns a row's key without its first depth bytes.
func (k Keys) suffix(row int32, depth int) []byte {
	end := k.offsets[row+1]
	return k.data[min(k.offsets[row]+depth, end):end]
}

// sortEntry is a row, with the eight bytes of its key that the current pass sorts by.
type sortEntry struct {
	word uint64
	row  int32
}

// Order returns the row numbers sorted by key. The sort is stable.
func (k Keys) Order() []int32 {
	entries := make([]sortEntry, k.Len())
	for row := range entries {
		entries[row].row = int32(row)
	}
	k.sort(entries, make([]sortEntry, len(entries)), 0)
	order := make([]int32, len(entries))
	for i, entry := range entries {
		order[i] = entry.row
	}
	return order
}

// sort sorts entries whose keys share their first depth bytes. It sorts by the next eight bytes, and then recurses
// into each range of entries that share those too.
func (k Keys) sort(entries, scratch []sortEntry, depth int) {
	// If one key ends here then all do, because no key is a prefix of a different key.
	if len(entries) < 2 || len(k.suffix(entries[0].row, depth)) == 0 {
		return
	}
	for i := range entries {
		entries[i].word = firstWord(k.suffix(entries[i].row, depth))
	}
	if len(entries) < minRadixSortKeys {
		slices.SortStableFunc(entries, func(a, b sortEntry) int {
			if a.word != b.word {
				return cmp.Compare(a.word, b.word)
			}
			return bytes.Compare(k.suffix(a.row, depth), k.suffix(b.row, depth))
		})
		return
	}
	radixSort(entries, scratch[:len(entries)])
	for start := 0; start < len(entries); {
		end := start + 1
		for end < len(entries) && entries[end].word == entries[start].word {
			end++
		}
		k.sort(entries[start:end], scratch, depth+8)
		start = end
	}
}

// firstWord returns the first eight bytes of a key as a big-endian number. A shorter key is padded with zeros.
func firstWord(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var word uint64
	for i, value := range key {
		word |= uint64(value) << (56 - 8*i)
	}
	return word
}

// radixSort is a stable sort of entries by their word. It skips the bytes that are the same in all words.
func radixSort(entries, scratch []sortEntry) {
	var differingBits uint64
	for _, entry := range entries {
		differingBits |= entry.word ^ entries[0].word
	}
	src := entries
	dst := scratch
	for shift := 0; shift < 64; shift += 8 {
		if byte(differingBits>>shift) == 0 {
			continue
		}
		// next first counts the entries with each byte value. Then it holds the next free position in dst for that value.
		var next [256]int32
		for _, entry := range src {
			next[byte(entry.word>>shift)]++
		}
		position := int32(0)
		for value, count := range next {
			next[value] = position
			position += count
		}
		for _, entry := range src {
			slot := &next[byte(entry.word>>shift)]
			dst[*slot] = entry
			*slot++
		}
		src, dst = dst, src
	}
	copy(entries, src)
}
