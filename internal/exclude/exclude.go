// Package exclude matches the operator's globs of what must stay. A match too many only keeps data, so it reads them generously.
package exclude

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Globs are compiled patterns. One with a slash matches a whole key or folder, and one without, a name at any depth.
type Globs struct {
	texts []string
	// literals has every reading as plain text, so that a key with brackets can be pasted as it is.
	literals map[string][]int
	patterns []pattern
}

type pattern struct {
	glob int
	text string
	// start and end are plain text that any match has, which rules out most keys cheaply.
	start, end string
	whole      bool
}

const wildcards = `*?[]{}\`

// listItem is the text between commas that stand outside braces and brackets.
var listItem = regexp.MustCompile(`(?:\{[^}]*\}|\[[^\]]*\]|[^,])+`)

// Compile takes one glob a line. keysOf returns the keys that a URL names, or none if it leads elsewhere.
func Compile(texts []string, keysOf func(url string) []string) (*Globs, error) {
	g := &Globs{literals: map[string][]int{}}
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if !doublestar.ValidatePattern(line) {
			return nil, fmt.Errorf("--exclude %q is no valid glob: close its brackets and braces, or put a backslash before them", line)
		}
		for _, item := range slices.Compact(append([]string{line}, listItem.FindAllString(line, -1)...)) {
			readings := []string{strings.TrimSpace(item)}
			if strings.Contains(item, "://") {
				readings = keysOf(readings[0])
			}
			for _, reading := range readings {
				g.add(reading, strings.Contains(item, "://"))
			}
		}
		g.texts = append(g.texts, line)
	}
	return g, nil
}

func (g *Globs) add(reading string, fromTop bool) {
	text := cmp.Or(strings.Trim(strings.TrimPrefix(reading, "./"), "/"), "**")
	g.literals[text] = append(g.literals[text], len(g.texts))
	if first := strings.IndexAny(text, wildcards); first >= 0 && doublestar.ValidatePattern(text) {
		g.patterns = append(g.patterns, pattern{
			glob: len(g.texts), text: text, whole: fromTop || strings.Contains(text, "/"),
			// A slash beside ** is optional.
			start: strings.TrimSuffix(text[:first], "/"), end: strings.TrimPrefix(text[strings.LastIndexAny(text, wildcards)+1:], "/"),
		})
	}
}

// Matcher matches keys, fastest if those of one folder follow each other. It is not safe for concurrent use.
type Matcher struct {
	*Globs
	used []bool

	lastFolder string
	lastResult bool
}

// Matcher returns a matcher that has seen no key.
func (g *Globs) Matcher() *Matcher { return &Matcher{Globs: g, used: make([]bool, len(g.texts))} }

// Match reports whether a glob matches the key or a folder above it.
func (m *Matcher) Match(key string) bool {
	if len(m.texts) == 0 {
		return false
	}
	if folder := key[:strings.LastIndexByte(key, '/')+1]; folder != m.lastFolder {
		m.lastFolder, m.lastResult = strings.Clone(folder), false
		for end := range len(folder) {
			if folder[end] == '/' && m.matchExactly(folder[:end]) {
				m.lastResult = true
			}
		}
	}
	return m.matchExactly(key) || m.lastResult
}

func (m *Matcher) matchExactly(key string) bool {
	name, matched := key[strings.LastIndexByte(key, '/')+1:], false
	for _, text := range []string{key, name} {
		for _, glob := range m.literals[text] {
			matched, m.used[glob] = true, true
		}
	}
	for i := range m.patterns {
		p, subject := &m.patterns[i], name
		if p.whole {
			subject = key
		}
		if strings.HasPrefix(subject, p.start) && strings.HasSuffix(subject, p.end) && doublestar.MatchUnvalidated(p.text, subject) {
			matched, m.used[p.glob] = true, true
		}
	}
	return matched
}

// Unused returns the globs that have matched nothing so far.
func (m *Matcher) Unused() []string {
	var unused []string
	for i, text := range m.texts {
		if !m.used[i] {
			unused = append(unused, text)
		}
	}
	return unused
}
