package recipe

import (
	"path"
	"slices"
	"strings"
)

// fnmatchPattern is a pattern of Python's fnmatch, in which a star also matches slashes.
type fnmatchPattern struct {
	// glob has a zero byte in place of each slash, so that path.Match treats a slash like any other character.
	glob string
	// literal is text that every match contains. Searching for it first rules out most keys cheaply.
	literal string
}

var toGlob = strings.NewReplacer("/", "\x00", "[!", "[^", "[^", `[\^`)

func parseFnmatch(text string) (fnmatchPattern, error) {
	text = strings.ReplaceAll(text, `\`, "/")
	beforeSets, _, _ := strings.Cut(text, "[")
	literals := strings.Split(strings.ReplaceAll(beforeSets, "?", "*"), "*")
	longest := slices.MaxFunc(literals, func(a, b string) int { return len(a) - len(b) })
	pattern := fnmatchPattern{glob: toGlob.Replace(text), literal: longest}
	_, err := path.Match(pattern.glob, "")
	return pattern, err
}

func (p fnmatchPattern) matches(key string) bool {
	if !strings.Contains(key, p.literal) {
		return false
	}
	matched, _ := path.Match(p.glob, strings.ReplaceAll(key, "/", "\x00")) // parseFnmatch has validated the glob.
	return matched
}
