package group

import (
	"bytes"
	"math/bits"

	"scrubber/internal/openplaces/aggregate/spill"
)

// stride is how many rows are looked up together.
const stride = 256

// keyIndex numbers distinct keys in the order first seen. The zero value is empty.
type keyIndex struct {
	keys spill.Keys
	// slots is a hash table of a power of two, at most half full.
	slots []slot
}

// slot holds a key's number plus one, or 0 if it is free.
type slot struct {
	hash   uint32
	number int32
}

// number returns the number of each key. A lookup waits for memory three times. Each of the short loops
// waits for one of these, and the processor overlaps the waits of many rows.
func (x *keyIndex) number(keys spill.Keys, hashes []uint32) []int32 {
	x.reserve(x.keys.Len() + len(hashes))
	numbers := make([]int32, len(hashes))
	var slots [stride]slot
	var known [stride][]byte
	for first := 0; first < len(hashes); first += stride {
		some := hashes[first:min(first+stride, len(hashes))]
		for i, hash := range some {
			slots[i] = x.slots[int(hash)&(len(x.slots)-1)]
		}
		for i := range some {
			if known[i] = nil; slots[i].number != 0 {
				known[i] = x.keys.At(slots[i].number - 1)
			}
		}
		for i, hash := range some {
			if key := keys.At(int32(first + i)); slots[i].hash == hash && bytes.Equal(known[i], key) {
				numbers[first+i] = slots[i].number - 1
			} else {
				numbers[first+i] = x.findOrAdd(hash, key)
			}
		}
	}
	return numbers
}

func (x *keyIndex) findOrAdd(hash uint32, key []byte) int32 {
	for i := int(hash); ; i++ {
		s := &x.slots[i&(len(x.slots)-1)]
		if s.number == 0 {
			*s = slot{hash, x.keys.Add(key) + 1}
			return s.number - 1
		}
		if s.hash == hash && bytes.Equal(x.keys.At(s.number-1), key) {
			return s.number - 1
		}
	}
}

func (x *keyIndex) reserve(keys int) {
	if 2*keys <= len(x.slots) {
		return
	}
	old := x.slots
	x.slots = make([]slot, 1<<bits.Len(uint(2*keys)))
	for _, s := range old {
		for i := int(s.hash); s.number != 0; i++ {
			if free := &x.slots[i&(len(x.slots)-1)]; free.number == 0 {
				*free = s
				break
			}
		}
	}
}

func (x *keyIndex) bytes() int { return x.keys.Bytes() + 8*len(x.slots) }
