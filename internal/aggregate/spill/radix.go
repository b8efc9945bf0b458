package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// compareBelow is the number of keys under which comparing beats counting.
const compareBelow = 48

// keyList is keys laid end to end, of which none is the start of another.
type keyList struct {
	data   []byte
	starts []int
}

// entry is a row and the eight bytes of its key that are being sorted on.
type entry struct {
	word uint64
	row  int32
}

// from returns a row's key from some depth on.
func (k keyList) from(row int32, depth int) []byte {
	end := k.starts[row+1]
	return k.data[min(k.starts[row]+depth, end):end]
}

// order returns the rows in the order of their keys, and of their numbers where those are equal.
func (k keyList) order() []int32 {
	entries := make([]entry, len(k.starts)-1)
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
func (k keyList) sort(entries, spare []entry, depth int) {
	if len(entries) < 2 || len(k.from(entries[0].row, depth)) == 0 {
		return
	}
	for i := range entries {
		var word [8]byte
		copy(word[:], k.from(entries[i].row, depth))
		entries[i].word = binary.BigEndian.Uint64(word[:])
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
