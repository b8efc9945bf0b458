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
func FolderScope(folder string) Scope { return Scope{{Prefix: folder}} }

// holdsFinding goes by the path alone, as a file's or a folder's, the way that datasets are shared out among shards.
func (s Scope) holdsFinding(path string) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(r s3scan.Range) bool {
		return strings.HasPrefix(path+"/", r.Prefix) && s3scan.Range{After: r.After, Until: r.Until}.Contains(path)
	})
}

// allows reports whether a key may go as a part of the finding at path. It must lie in the scope, or else in the folder
// of a finding that does, or beside that folder under its name, as an Osaka lock does.
func (s Scope) allows(path, key string) bool {
	rest, ofFinding := strings.CutPrefix(key, path)
	ofFinding = ofFinding && (strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, ".") && !strings.Contains(rest, "/"))
	return ofFinding && s.holdsFinding(path) || len(s) == 0 || slices.ContainsFunc(s, func(r s3scan.Range) bool { return r.Contains(key) })
}

func commonPrefix(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	prefix, last := slices.Min(keys), slices.Max(keys)
	for !strings.HasPrefix(last, prefix) {
		_, size := utf8.DecodeLastRuneInString(prefix)
		prefix = prefix[:len(prefix)-size]
	}
	return prefix
}

// SpanScope returns one range that holds all the keys, or with no keys, no range.
func SpanScope(keys []string) Scope {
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
		other = FolderScope("")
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
