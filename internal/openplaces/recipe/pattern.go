package recipe

import (
	"path"
	"slices"
	"strings"
)

// pattern is a pattern of Python's fnmatch, in which a star crosses slashes.
type pattern struct {
	// glob has no slashes, so that path.Match treats them like any other character.
	glob string
	// literal is part of every match. Looking for it first rules out most keys cheaply.
	literal string
}

var toGlob = strings.NewReplacer("/", "\x00", "[!", "[^", "[^", `[\^`)

func parsePattern(text string) (pattern, error) {
	text = strings.ReplaceAll(text, `\`, "/")
	beforeSets, _, _ := strings.Cut(text, "[")
	literals := strings.Split(strings.ReplaceAll(beforeSets, "?", "*"), "*")
	p := pattern{glob: toGlob.Replace(text), literal: slices.MaxFunc(literals, func(a, b string) int { return len(a) - len(b) })}
	_, err := path.Match(p.glob, "")
	return p, err
}

func (p pattern) matches(key string) bool {
	if !strings.Contains(key, p.literal) {
		return false
	}
	matched, _ := path.Match(p.glob, strings.ReplaceAll(key, "/", "\x00")) // parsePattern has checked it.
	return matched
}
