package s3scan

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// Range is a contiguous set of keys in byte order. The zero value contains every key.
type Range struct {
	// Prefix is what every key in the range starts with.
	Prefix string `json:"prefix,omitempty"`
	// After is the lower bound, which is not in the range.
	After string `json:"after,omitempty"`
	// Until is the upper bound, which is in the range. Empty means no upper bound.
	Until string `json:"until,omitempty"`
}

// Contains reports whether key lies in the range.
func (r Range) Contains(key string) bool {
	return strings.HasPrefix(key, r.Prefix) && key > r.After && (r.Until == "" || key <= r.Until)
}

// start returns the smallest string that the range may contain.
func (r Range) start() string {
	return max(r.Prefix, r.After+"\x00")
}

// end returns the bound after which the range is not expected to contain keys.
func (r Range) end() string {
	if r.endsAtUntil() {
		return r.Until
	}
	return r.Prefix + lastCharacter
}

// endsAtUntil reports whether the range ends at Until, and not where its prefix ends. The range must not be empty.
func (r Range) endsAtUntil() bool {
	return r.Until != "" && strings.HasPrefix(r.Until, r.Prefix)
}

func (r Range) empty() bool {
	return !r.Contains(r.start())
}

// extendsPast reports whether r continues after the end of other. The start of r must lie in other.
func (r Range) extendsPast(other Range) bool {
	if other.endsAtUntil() {
		return r.Contains(other.Until + "\x00")
	}
	wider := len(r.Prefix) < len(other.Prefix)
	return wider && (!r.endsAtUntil() || !strings.HasPrefix(r.Until, other.Prefix))
}

// disjoint returns sorted ranges that do not overlap, and that contain the same keys as the given ranges.
func disjoint(ranges []Range) []Range {
	sorted := slices.DeleteFunc(slices.Clone(ranges), Range.empty)
	slices.SortFunc(sorted, func(a, b Range) int {
		return cmp.Or(strings.Compare(a.start(), b.start()), len(a.Prefix)-len(b.Prefix))
	})
	var result []Range
	for _, r := range sorted {
		result = appendUncovered(result, r)
	}
	return result
}

// appendUncovered appends the part of r that ranges do not cover yet. Calls must come in the order of the ranges' starts.
func appendUncovered(ranges []Range, r Range) []Range {
	first := sort.Search(len(ranges), func(i int) bool { return ranges[i].start() > r.start() }) - 1
	for i := max(first, 0); i < len(ranges); i++ {
		earlier := ranges[i]
		switch {
		case !earlier.Contains(r.start()):
			continue
		case !r.extendsPast(earlier):
			return ranges
		case earlier.endsAtUntil():
			r.After = earlier.Until
		default:
			// The earlier range ends with its prefix. No bound can express that point, so r cannot be made
			// to start there. Instead, the earlier range is shortened to end where r starts.
			earlier.Until = r.After
			return append(ranges[:i], slices.DeleteFunc([]Range{earlier, r}, Range.empty)...)
		}
	}
	return append(ranges, r)
}

// RangeSet is a union of ranges, which is searched in logarithmic time.
type RangeSet struct{ disjoint []Range }

// NewRangeSet returns the union of ranges. They may overlap and be in any order.
func NewRangeSet(ranges []Range) RangeSet { return RangeSet{disjoint(ranges)} }

// Contains reports whether key lies in one of the ranges.
func (s RangeSet) Contains(key string) bool {
	ranges := s.disjoint
	i := sort.Search(len(ranges), func(i int) bool { return key < ranges[i].Prefix || key <= ranges[i].After })
	return i > 0 && ranges[i-1].Contains(key)
}
