package purge

import (
	"slices"
	"strings"
	"unicode/utf8"

	"scrubber/s3scan"
)

// Scope is the keys that a purge may touch. The empty scope is the whole store.
type Scope []s3scan.Range

// Folder returns the scope of everything below a folder, which is empty or ends in a slash.
func Folder(folder string) Scope { return Scope{{Prefix: folder}} }

// Spanning returns one range that holds all the keys, or with no keys, no range.
func Spanning(keys []string) Scope {
	if len(keys) == 0 {
		return nil
	}
	first := slices.Min(keys)
	_, last := utf8.DecodeLastRuneInString(first)
	return Scope{{Prefix: commonPrefix(keys), After: first[:len(first)-last], Until: slices.Max(keys)}}
}

// Covers reports whether each range of other lies within one of this scope's.
func (s Scope) Covers(other Scope) bool {
	if len(s) == 0 {
		return true
	}
	if len(other) == 0 {
		other = Folder("")
	}
	return !slices.ContainsFunc(other, func(inner s3scan.Range) bool {
		return !slices.ContainsFunc(s, func(outer s3scan.Range) bool {
			return strings.HasPrefix(inner.Prefix, outer.Prefix) && inner.After >= outer.After &&
				(outer.Until == "" || inner.Until != "" && inner.Until <= outer.Until)
		})
	})
}

// Overlaps reports whether some key could lie in both scopes.
func (s Scope) Overlaps(other Scope) bool {
	if len(s) == 0 || len(other) == 0 {
		return true
	}
	for _, a := range s {
		for _, b := range other {
			// If the ranges share any key, they share the first one that neither starts after.
			if first := max(a.Prefix, b.Prefix, a.After+"\x00", b.After+"\x00"); a.Contains(first) && b.Contains(first) {
				return true
			}
		}
	}
	return false
}
