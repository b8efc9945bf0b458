package config

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"scrubber/internal/usage"
)

// Outline is what one reading of the config file held. A file that was cut off is often valid YAML,
// so only a comparison with an earlier reading can show it.
type Outline struct {
	text   []byte
	values map[string][]string
	// last names the setting at the end of the file. lastIsOpenList says that it has an item a line, with no closing bracket.
	last           string
	lastIsOpenList bool
}

// Outline returns what Load read from the file.
func (c *Config) Outline() Outline { return c.outline }

func (o *Outline) add(name string, node *yaml.Node, values []string) {
	if o.values == nil {
		o.values = map[string][]string{}
	}
	o.last, o.lastIsOpenList = name, node.Kind == yaml.SequenceNode && node.Style != yaml.FlowStyle || node.Style == yaml.LiteralStyle
	lines := Trimmed(strings.Split(strings.Join(values, "\n"), "\n"))
	// Without auto-purge less goes, never more.
	if len(lines) > 0 && name != "auto-purge" {
		o.values[name] = lines
	}
}

// Equal reports whether two readings are of the same text.
func (o Outline) Equal(other Outline) bool { return bytes.Equal(o.text, other.text) }

// endMarker is YAML's own line for the end of a document.
var endMarker = regexp.MustCompile(`(?m)^\.\.\.\s*\z`)

// CheckWhole returns an error if the file may be only the start of a new version of the earlier one.
func (o Outline) CheckWhole(earlier Outline) error {
	if endMarker.Match(o.text) {
		return nil
	}
	if endMarker.Match(earlier.text) {
		return usage.Errorf(`it has lost its last line, "...", and may be half-written: put that line back`)
	}
	for _, name := range slices.Sorted(maps.Keys(earlier.values)) {
		if loss := o.lossOf(name, earlier.values[name]); loss != "" {
			return usage.Errorf(`it has lost %s, and may be half-written: if you meant that, end the file with a line "...", or restart the schedule`, loss)
		}
	}
	return nil
}

// lossOf names what a cut may have taken from a setting. Only the file's last one can be cut within.
func (o Outline) lossOf(name string, earlier []string) string {
	values, present := o.values[name]
	switch {
	case !present:
		return name
	case name != o.last:
		return ""
	case o.lastIsOpenList && !containsAll(values, earlier):
		return "an item of " + name
	}
	now, before := strings.Join(values, "\n"), strings.Join(earlier, "\n")
	if !bytes.HasSuffix(o.text, []byte("\n")) && now != before && strings.HasPrefix(before, now) {
		return "the end of " + name
	}
	return ""
}

func containsAll(items, wanted []string) bool {
	items = slices.Sorted(slices.Values(items))
	return !slices.ContainsFunc(wanted, func(item string) bool {
		_, found := slices.BinarySearch(items, item)
		return !found
	})
}
