package s3scan

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// least is the smallest string that the range may hold.
func (r Range) least() string {
	return max(r.Prefix, r.After+"\x00")
}

// endsAtUntil reports whether Until, rather than the end of the prefix, ends a range that is not empty.
func (r Range) endsAtUntil() bool {
	return r.Until != "" && strings.HasPrefix(r.Until, r.Prefix)
}

func (r Range) empty() bool {
	return !r.Contains(r.least())
}

// outlasts reports whether r goes on past the end of other, in which it starts.
func (r Range) outlasts(other Range) bool {
	if other.endsAtUntil() {
		return r.Contains(other.Until + "\x00")
	}
	wider := len(r.Prefix) < len(other.Prefix)
	return wider && (!r.endsAtUntil() || !strings.HasPrefix(r.Until, other.Prefix))
}

// disjoint returns sorted ranges that hold the same keys as the given ones, each key in only one.
func disjoint(ranges []Range) []Range {
	sorted := slices.DeleteFunc(slices.Clone(ranges), Range.empty)
	slices.SortFunc(sorted, func(a, b Range) int {
		return cmp.Or(strings.Compare(a.least(), b.least()), len(a.Prefix)-len(b.Prefix))
	})
	var result []Range
	for _, r := range sorted {
		result = appendUncovered(result, r)
	}
	return result
}

// appendUncovered adds what is new in r, which starts no earlier than any range added before.
func appendUncovered(ranges []Range, r Range) []Range {
	first := sort.Search(len(ranges), func(i int) bool { return ranges[i].least() > r.least() }) - 1
	for i := max(first, 0); i < len(ranges); i++ {
		earlier := &ranges[i]
		switch {
		case !earlier.Contains(r.least()):
		case !r.outlasts(*earlier):
			return ranges
		case earlier.endsAtUntil():
			r.After = earlier.Until
		default:
			// No bound names the end of a prefix, so r takes over from where it starts.
			earlier.Until = r.After
			return append(ranges[:i], slices.DeleteFunc([]Range{*earlier, r}, Range.empty)...)
		}
	}
	return append(ranges, r)
}

// RangeSet answers quickly whether any of many ranges holds a key.
type RangeSet struct{ disjoint []Range }

// NewRangeSet takes ranges in any order. They may overlap.
func NewRangeSet(ranges []Range) RangeSet { return RangeSet{disjoint(ranges)} }

// Contains reports whether key lies in one of the ranges.
func (s RangeSet) Contains(key string) bool {
	ranges := s.disjoint
	i := sort.Search(len(ranges), func(i int) bool { return key < ranges[i].Prefix || key <= ranges[i].After })
	return i > 0 && ranges[i-1].Contains(key)
}
