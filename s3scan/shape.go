package s3scan

import (
	"cmp"
	"slices"
	"strings"
)

// sampleEvery thins out a page: what varies between neighbouring keys is too fine to cut by.
const sampleEvery = 32

// shape is what a listing has learned about its keys, byte position by byte position.
// Its size depends on the length of the keys, not on their number.
type shape struct {
	levels [][][]column
}

// column describes one position.
type column struct {
	seen [256]bool
	// forks is set once two neighbouring keys have first differed here.
	forks bool
	// ends is set once a branch has been seen to its end. Until then, later bytes may be in use.
	ends bool
}

// position is a byte's folder level, its word in that level's name, and its offset in the word.
// Counting so keeps like bytes together even after words of different lengths.
type position struct{ level, word, offset int }

func (p position) after(b byte) position {
	switch {
	case b == '/':
		return position{level: p.level + 1}
	case separates(b):
		return position{level: p.level, word: p.word + 1}
	}
	return position{p.level, p.word, p.offset + 1}
}

func (p position) before(q position) bool {
	return cmp.Or(p.level-q.level, p.word-q.word, p.offset-q.offset) < 0
}

func separates(b byte) bool {
	return b < '0' || b == '_' || b == '=' || b == ':'
}

func positionOf(key string, index int) position {
	folder := key[:strings.LastIndexByte(key[:index], '/')+1]
	at := position{level: strings.Count(folder, "/")}
	for _, b := range []byte(key[len(folder):index]) {
		at = at.after(b)
	}
	return at
}

func (s *shape) column(p position) *column {
	return grownTo(grownTo(grownTo(&s.levels, p.level), p.word), p.offset)
}

func grownTo[T any](list *[]T, index int) *T {
	if index >= len(*list) {
		*list = append(*list, make([]T, index+1-len(*list))...)
	}
	return &(*list)[index]
}

func (s *shape) learnPage(page []Object) {
	if len(page) == 0 {
		return
	}
	s.note(page[0].Key, 0)
	for i := 0; i < len(page)-1; i += sampleEvery {
		earlier := page[i].Key
		s.learnStep(earlier, page[min(i+sampleEvery, len(page)-1)].Key, len(earlier))
	}
}

// learnStep notes that key, or nothing if it is empty, follows the keys that start with earlier[:depth].
func (s *shape) learnStep(earlier, key string, depth int) {
	fork := commonLength(earlier, key)
	if fork >= depth {
		return
	}
	at := positionOf(earlier, fork)
	for i, b := range []byte(earlier[fork:depth]) {
		c := s.column(at)
		c.seen[b] = true
		if i == 0 && key != "" {
			c.forks = true
		} else {
			c.ends = true
		}
		at = at.after(b)
	}
	s.note(key, fork)
}

func (s *shape) note(key string, from int) {
	at := positionOf(key, from)
	for _, b := range []byte(key[from:]) {
		s.column(at).seen[b] = true
		at = at.after(b)
	}
}

// byteKinds are digits, letters, and the continuation and lead bytes of UTF-8.
var byteKinds = []struct{ first, last byte }{{'0', '9'}, {'A', 'Z'}, {'a', 'z'}, {0x80, 0xBF}, {0xC2, 0xDF}, {0xE0, 0xEF}}

// alphabet returns the sorted bytes to expect at p, where a key has b.
func (s *shape) alphabet(p position, b byte) []byte {
	own := s.column(p)
	var hash column
	if !own.ends {
		// The first bytes of a hash draw on the same alphabet as the later ones, which are better known.
		later := s.levels[p.level][p.word][p.offset+1:]
		if i := slices.IndexFunc(later, func(c column) bool { return c.ends }); i >= 0 && later[i].seen[b] && later[i].mixesDigitsAndLetters() {
			hash = later[i]
		}
	}
	alphabet := []byte{b}
	for _, kind := range byteKinds {
		whole := !own.ends && !hash.ends && slices.Contains(own.seen[kind.first:kind.last+1], true)
		for candidate := kind.first; candidate <= kind.last; candidate++ {
			if whole || own.seen[candidate] || hash.seen[candidate] {
				alphabet = append(alphabet, candidate)
			}
		}
	}
	slices.Sort(alphabet)
	return slices.Compact(alphabet)
}

func (c *column) mixesDigitsAndLetters() bool {
	return c.seen['5'] && (c.seen['c'] || c.seen['C'])
}

func commonLength(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
