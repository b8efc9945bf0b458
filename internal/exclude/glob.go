// Package exclude matches the operator's globs of what must stay. A match too many only keeps data, so it reads them generously.
package exclude

import (
	"cmp"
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
		globs = append(globs, &Glob{Text: line})
	}
	return globs, nil
}

// Used reports whether the glob has matched anything.
func (g *Glob) Used() bool { return g.used.Load() }

// MarkUsed records a match.
func (g *Glob) MarkUsed() { g.used.Store(true) }

// listItem is the text between commas that stand outside braces and brackets.
var listItem = regexp.MustCompile(`(?:\{[^}]*\}|\[[^\]]*\]|[^,])+`)

// items reads the glob as a whole, and as a list with commas.
func (g *Glob) items() []string {
	return slices.Compact(append([]string{g.Text}, listItem.FindAllString(g.Text, -1)...))
}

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
	// start, longest and end are plain text that any match has, which rules out most keys cheaply.
	start, longest, end string
}

var wildcard = regexp.MustCompile(`(?s)\\.|\[(?:\\.|[^\]])*\]|[*?]`)

// newPattern takes a text that matches from the start of a path, or with anyDepth from the start of any name in it.
func newPattern(glob *Glob, text string, anyDepth bool) pattern {
	plain := wildcard.Split(text, -1)
	p := pattern{glob: glob, flat: flatten(text), start: plain[0], end: plain[len(plain)-1]}
	p.longest = slices.MaxFunc(plain, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	if anyDepth {
		p.start = ""
		p.flat = flatten("{,*/}" + text)
	}
	return p
}

func (p *pattern) matches(path string) bool {
	return strings.HasPrefix(path, p.start) && strings.HasSuffix(path, p.end) && strings.Contains(path, p.longest) &&
		doublestar.MatchUnvalidated(p.flat, flatten(path))
}

// flatten hides the slashes from the library, so that * crosses folders.
func flatten(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
