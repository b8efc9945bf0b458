package purge

import "scrubber/s3scan"

// Scope is the keys that a purge may touch. The empty scope is the whole store.
type Scope []s3scan.Range

// Folder returns the scope of everything below a folder, which is empty or ends in a slash.
func Folder(folder string) Scope { return Scope{{Prefix: folder}} }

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
