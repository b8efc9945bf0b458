package exclude

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"scrubber/internal/hysds"
)

// Set is globs compiled for the keys of one root. A nil Set matches nothing.
type Set struct {
	spellings []*spelling
	// everything says that a glob names the root, or a folder above it.
	everything bool
}

// spelling is one way to write the path of a key, with the globs that may be written that way.
type spelling struct {
	// The path is the key with add in place of cut at its start.
	cut, add string
	// literals has the globs as plain text, so that a key with brackets can be pasted as it is.
	literals map[string][]*Glob
	patterns []pattern
}

// Compile lets a glob name a file or folder by its name, by its URL or absolute path, or by its path from the root,
// from a folder below the root, from the top of the bucket, or from the working folder.
// The root is s3://BUCKET, s3://BUCKET/PREFIX or an absolute folder. knownAs are other names of the bucket in URLs.
func Compile(globs []*Glob, root, folder string, knownAs ...string) *Set {
	if len(globs) == 0 {
		return nil
	}
	full, onS3 := strings.CutPrefix(root, "s3://")
	full = strings.Trim(full, "/")
	bucket, fromTop := "", full
	if onS3 {
		bucket, fromTop, _ = strings.Cut(full, "/")
	}
	own, above := &spelling{}, &spelling{}
	others := []*spelling{{add: asPrefix(full)}, {add: asPrefix(fromTop)}, {cut: asPrefix(folder)}}
	if !onS3 {
		others = append(others, fromWorkingFolder(root))
	}
	others = slices.DeleteFunc(others, func(s *spelling) bool { return s.cut == "" && s.add == "" })

	for _, glob := range globs {
		for _, reading := range glob.Variants() {
			for _, text := range pathsOf(reading.Text, bucket, knownAs) {
				own.include(reading, text)
				above.include(reading, text)
				for _, other := range others {
					other.include(reading, text)
				}
			}
		}
	}
	set := &Set{spellings: slices.DeleteFunc(append(others, own), func(s *spelling) bool { return len(s.literals)+len(s.patterns) == 0 })}
	set.everything = above.matchFolders(asPrefix(fromTop))
	return set
}

func asPrefix(folder string) string {
	return strings.TrimLeft(strings.TrimSuffix(folder, "/")+"/", "/")
}

func fromWorkingFolder(root string) *spelling {
	here, _ := os.Getwd() // without one, Rel fails too
	if below, err := filepath.Rel(root, here); err == nil && below != "." && filepath.IsLocal(below) {
		return &spelling{cut: asPrefix(below)}
	}
	if relative, err := filepath.Rel(here, root); err == nil && relative != "." {
		return &spelling{add: asPrefix(relative)}
	}
	return &spelling{}
}

// pathsOf turns a URL into the paths that it may name.
func pathsOf(item, bucket string, knownAs []string) []string {
	_, rest, isURL := strings.Cut(item, "://")
	if !isURL {
		return []string{strings.TrimPrefix(item, "file:")}
	}
	if bucket == "" {
		return []string{path.Clean(strings.TrimPrefix(rest, "localhost"))}
	}
	var paths []string
	for _, key := range hysds.AppendKeys(nil, item, append([]string{bucket}, knownAs...)...) {
		paths = append(paths, bucket+"/"+cmp.Or(key, "*"))
	}
	return paths
}

// include adds a glob's text, unless no path in this spelling can match it.
func (s *spelling) include(glob *Glob, text string) {
	text = cmp.Or(strings.Trim(strings.TrimPrefix(text, "./"), "/"), "*")
	isOwn := s.cut == "" && s.add == ""
	fits := func(text, start string) bool {
		return isOwn || strings.Contains(text, "/") && (strings.HasPrefix(start, s.add) || strings.HasPrefix(s.add, start))
	}
	if fits(text, text) {
		if s.literals == nil {
			s.literals = map[string][]*Glob{}
		}
		s.literals[text] = append(s.literals[text], glob)
	}
	if !strings.ContainsAny(text, `*?[{\`) || !doublestar.ValidatePattern(text) {
		return
	}
	for _, alternative := range alternatives(text) {
		if p := newPattern(glob, alternative); fits(text, p.start) {
			s.patterns = append(s.patterns, p)
		}
	}
}

// matchFolders tries a folder, which ends in a slash, and those above it.
func (s *spelling) matchFolders(folder string) (matched bool) {
	for end := range len(folder) {
		if folder[end] == '/' && s.match(folder[:end]) {
			matched = true
		}
	}
	return matched
}

// match tries every glob, so that each that fits counts as used.
func (s *spelling) match(path string) (matched bool) {
	for _, text := range []string{path, path[strings.LastIndexByte(path, '/')+1:]} {
		for _, glob := range s.literals[text] {
			matched = true
			glob.MarkUsed()
		}
	}
	for i := range s.patterns {
		if p := &s.patterns[i]; p.matches(path) {
			matched = true
			p.glob.MarkUsed()
		}
	}
	return matched
}

// Matcher matches keys, fastest if those of one folder follow each other. It is not safe for concurrent use.
type Matcher struct {
	set *Set

	seen       bool
	lastFolder string
	lastResult bool
}

// Matcher is cheap to call.
func (s *Set) Matcher() *Matcher { return &Matcher{set: s} }

// Match reports whether a glob matches the key or a folder above it.
func (m *Matcher) Match(key string) bool {
	if m.set == nil {
		return false
	}
	folder := key[:strings.LastIndexByte(key, '/')+1]
	isNew := !m.seen || folder != m.lastFolder
	if isNew {
		m.seen = true
		m.lastFolder = strings.Clone(folder)
		m.lastResult = m.set.everything
	}
	matched := false
	for _, s := range m.set.spellings {
		rest, inside := strings.CutPrefix(key, s.cut)
		if !inside {
			continue
		}
		spelled := s.add + rest
		if isNew && s.matchFolders(spelled) {
			m.lastResult = true
		}
		matched = s.match(spelled) || matched
	}
	// Writers of Iceberg tables double slashes, which no operator repeats.
	if strings.Contains(key, "//") {
		matched = m.set.Matcher().Match(path.Clean(key)) || matched
	}
	return matched || m.lastResult
}

// MatchAny reports whether a glob matches one of the keys. It tries them all.
func (m *Matcher) MatchAny(keys ...string) (matched bool) {
	for _, key := range keys {
		matched = key != "" && m.Match(key) || matched
	}
	return matched
}
