package settings

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"scrubber/internal/usage"
)

// Snapshot is what the config file held when it was read. A truncated file is often still valid YAML,
// so only a comparison with an earlier snapshot can detect it.
type Snapshot struct {
	text   []byte
	values map[string][]string
	// last names the setting at the end of the file.
	last string
	// lastIsBlockList is true if that setting has one item a line, so that no closing bracket shows its end.
	lastIsBlockList bool
}

// Snapshot returns what Load read from the config file.
func (s *Settings) Snapshot() Snapshot { return s.snapshot }

func (s *Snapshot) add(name string, node *yaml.Node, values []string) {
	if s.values == nil {
		s.values = map[string][]string{}
	}
	isBlockSequence := node.Kind == yaml.SequenceNode && node.Style != yaml.FlowStyle
	s.last = name
	s.lastIsBlockList = isBlockSequence || node.Style == yaml.LiteralStyle
	lines := Trimmed(strings.Split(strings.Join(values, "\n"), "\n"))
	// Losing auto-purge is harmless: nothing is deleted then.
	if len(lines) > 0 && name != "auto-purge" {
		s.values[name] = lines
	}
}

// Equal reports whether two snapshots are of the same text.
func (s Snapshot) Equal(other Snapshot) bool { return bytes.Equal(s.text, other.text) }

// endMarker is YAML's line for the end of a document.
var endMarker = regexp.MustCompile(`(?m)^\.\.\.\s*\z`)

// CheckNotTruncated returns an error if the file may be a half-written new version of the earlier one.
func (s Snapshot) CheckNotTruncated(earlier Snapshot) error {
	if endMarker.Match(s.text) {
		return nil
	}
	if endMarker.Match(earlier.text) {
		return usage.Errorf(`it has lost its last line, "...", and may be half-written: put that line back`)
	}
	for _, name := range slices.Sorted(maps.Keys(earlier.values)) {
		if lost := s.describeLoss(name, earlier.values[name]); lost != "" {
			return usage.Errorf(`it has lost %s, and may be half-written: `+
				`if you meant that, end the file with a line "...", or restart the schedule`, lost)
		}
	}
	return nil
}

// describeLoss names what truncation may have removed from a setting, or returns "".
// Only the last setting of the file can be removed in part.
func (s Snapshot) describeLoss(name string, earlier []string) string {
	values, present := s.values[name]
	switch {
	case !present:
		return name
	case name != s.last:
		return ""
	case s.lastIsBlockList && !containsAll(values, earlier):
		return "an item of " + name
	}
	now := strings.Join(values, "\n")
	before := strings.Join(earlier, "\n")
	endsMidLine := !bytes.HasSuffix(s.text, []byte("\n"))
	if endsMidLine && now != before && strings.HasPrefix(before, now) {
		return "the end of " + name
	}
	return ""
}

func containsAll(items, wanted []string) bool {
	sorted := slices.Sorted(slices.Values(items))
	for _, item := range wanted {
		if _, found := slices.BinarySearch(sorted, item); !found {
			return false
		}
	}
	return true
}
