// Package exclude matches the operator's globs of what must stay. A match too many only keeps data, so it reads them generously.
package exclude

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"
)

// maxAlternatives bounds what the braces of one glob may expand to.
const maxAlternatives = 10_000

// Glob is one line of --exclude. It remembers whether any matcher has found a key for it.
type Glob struct {
	Text string
	used atomic.Bool
	// items are set if it can be read as a list with commas too.
	items []*Glob
}

// Parse takes one glob a line.
func Parse(text string) ([]*Glob, error) {
	var globs []*Glob
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if !doublestar.ValidatePattern(line) {
			return nil, fmt.Errorf("%q is no valid glob: close its brackets and braces, or put a backslash before them", line)
		}
		if len(alternatives(line)) > maxAlternatives {
			return nil, fmt.Errorf("%q has more than %d alternatives: use * or [...] for some of its braces", line, maxAlternatives)
		}
		glob := &Glob{Text: line}
		for _, item := range listItem.FindAllString(line, -1) {
			if item = strings.TrimSpace(item); item != line && item != "" {
				glob.items = append(glob.items, &Glob{Text: item})
			}
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

// Used reports whether the glob has matched anything as a whole, or with each item of its list.
func (g *Glob) Used() bool {
	return g.used.Load() || len(g.items) > 0 && !slices.ContainsFunc(g.items, func(item *Glob) bool { return !item.Used() })
}

// MarkUsed records a match.
func (g *Glob) MarkUsed() { g.used.Store(true) }

// listItem is the text between commas that stand outside braces and brackets.
var listItem = regexp.MustCompile(`(?:\{[^}]*\}|\[[^\]]*\]|[^,])+`)

// Variants returns the glob as a whole, and the items of its list.
func (g *Glob) Variants() []*Glob { return append([]*Glob{g}, g.items...) }

// token is an escaped character, a class in brackets, or any other character.
var token = regexp.MustCompile(`(?s)\\.|\[(?:\\.|[^\]])*\]|.`)

// alternatives expands the braces of a valid glob. It stops once there are too many.
func alternatives(text string) []string {
	// A slash beside ** is optional.
	text = strings.ReplaceAll(text, "**/", "{*/,}")
	if folder, found := strings.CutSuffix(text, "/**"); found {
		text = folder
	}
	var done []string
	for open := []string{text}; len(open) > 0 && len(done) <= maxAlternatives; {
		next := open[len(open)-1]
		choices := expandBraces(next)
		if choices == nil {
			done = append(done, next)
		}
		open = append(open[:len(open)-1], choices...)
	}
	return done
}

// expandBraces expands the first pair of braces that holds no other, or returns nil.
func expandBraces(text string) []string {
	var marks []int // of the opening brace and of the commas after it
	for _, span := range token.FindAllStringIndex(text, -1) {
		switch at := span[0]; {
		case text[at] == '{':
			marks = []int{at}
		case text[at] == ',' && marks != nil:
			marks = append(marks, at)
		case text[at] == '}' && marks != nil:
			marks = append(marks, at)
			var choices []string
			for i := 1; i < len(marks); i++ {
				choices = append(choices, text[:marks[0]]+text[marks[i-1]+1:marks[i]]+text[at+1:])
			}
			return choices
		}
	}
	return nil
}

// pattern is a glob without braces.
type pattern struct {
	glob *Glob
	flat string
	// plain is the text between its wildcards, which rules out most keys cheaply. Any match starts with start and ends with end.
	plain      []string
	start, end string
}

var wildcard = regexp.MustCompile(`(?s)\\.|\[(?:\\.|[^\]])*\]|[*?]`)

// newPattern matches a text with a slash from the start of a path, and any other from the start of any name in it.
func newPattern(glob *Glob, text string) pattern {
	plain := wildcard.Split(text, -1)
	p := pattern{glob: glob, flat: flatten(text), plain: plain, start: plain[0], end: plain[len(plain)-1]}
	if !strings.Contains(text, "/") && !strings.HasPrefix(text, "*") {
		p.start = ""
		p.flat = flatten("{,*/}" + text)
	}
	return p
}

func (p *pattern) matches(path string) bool {
	if !strings.HasPrefix(path, p.start) || !strings.HasSuffix(path, p.end) {
		return false
	}
	for _, text := range p.plain {
		if !strings.Contains(path, text) {
			return false
		}
	}
	return doublestar.MatchUnvalidated(p.flat, flatten(path))
}

// flatten hides the slashes from the library, so that * crosses folders.
func flatten(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
