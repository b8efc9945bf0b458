package orphan

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// exclusions are the operator's globs of what must stay. One takes effect on a key if it matches the key or a folder above it.
type exclusions []string

func newExclusions(globs []string, bucket string) (exclusions, error) {
	var patterns exclusions
	for _, glob := range globs {
		pattern := strings.Trim(strings.TrimPrefix(strings.TrimSpace(glob), "s3://"+bucket+"/"), "/")
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("--exclude %q is no valid glob: close its brackets and braces, or put a backslash before them", glob)
		}
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		patterns = append(patterns, pattern, pattern+"/**", pattern+lockSuffix)
	}
	return patterns, nil
}

// patternsPerGlob is how many patterns newExclusions makes of one glob.
const patternsPerGlob = 3

// match marks in used the globs that take effect on key, and reports whether any does.
func (e exclusions) match(key string, used []bool) bool {
	matched := false
	for i, pattern := range e {
		if doublestar.MatchUnvalidated(pattern, key) {
			matched, used[i/patternsPerGlob] = true, true
		}
	}
	return matched
}
