package hysds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxDepth is far above the deepest public location, which has 7 segments.
const maxDepth = 32

// Location is one key template of the scanned bucket, such as datasets/slc/{version}/{id}.
type Location struct {
	// Template has the entry's own type and level filled in.
	Template string
	entry    *Entry
	browse   bool
	// prefix is the folders before the first variable: empty, or ending in a slash.
	prefix   string
	segments []segment // those after prefix
	// documentVersion says that the path's version is the one in the dataset's document.
	documentVersion bool
	// whole is the entry's match_pattern.
	whole *regexp.Regexp
}

// segment is one folder level of a template.
type segment struct {
	// text is the level as the template spells it.
	text      string
	variables []string
	// pattern has a group for each variable. It is nil where the level is fixed, or one variable that takes anything.
	pattern *regexp.Regexp
}

// variable is Python's {name}, {met[Key]} or {dataset[key]}, or a stray brace.
var variable = regexp.MustCompile(`\{(\w+(?:\[[^\[\]{}/]+\])*)\}|[{}]`)

// newLocation compiles a key template. Even with an error, the location's prefix is set.
func newLocation(entry *Entry, template string, browse bool) (*Location, error) {
	groups, err := entry.groups()
	for name, value := range map[string]string{"type": entry.Type, "level": entry.Level} {
		if _, isGroup := groups[name]; !isGroup && err == nil && value != "" {
			template = strings.ReplaceAll(template, "{"+name+"}", value)
		}
	}
	template = strings.Trim(template, "/")
	fixed, _, _ := strings.Cut(template, "{")
	l := &Location{Template: template, entry: entry, browse: browse, prefix: fixed[:strings.LastIndex(fixed, "/")+1]}

	levels := strings.Split(template[len(l.prefix):], "/")
	switch {
	case err != nil:
		return l, err
	case strings.Contains(template, "{{"):
		return l, errors.New("its key holds a {{ }} variable: give the rendered file")
	case len(levels) > maxDepth:
		return l, fmt.Errorf("it is deeper than the limit of %d folders", maxDepth)
	case fixed == template:
		l.prefix = strings.TrimPrefix(template+"/", "/")
		return l, errors.New("it has no variable, so it names one folder for all datasets")
	}
	for _, level := range levels {
		compiled, err := compileSegment(level, groups)
		if err != nil {
			return l, err
		}
		l.segments = append(l.segments, compiled)
	}
	_, versionIsGroup := groups["version"]
	l.documentVersion = !versionIsGroup
	l.whole, err = regexp.Compile(entry.MatchPattern)
	return l, err
}

// outranks settles a tie with an earlier location of the same prefix. A folder can fit the groups of an entry
// whose whole pattern HySDS would not have matched, so the entry that does match its name goes first.
func (l *Location) outranks(earlier *Location, folder string) bool {
	name := "/" + path.Base(folder)
	return !l.browse && l.prefix == earlier.prefix && l.whole.MatchString(name) && !earlier.whole.MatchString(name)
}

// groups returns the entry's named groups. Those of the alternative pattern win, as they do in HySDS.
func (e *Entry) groups() (map[string]string, error) {
	if e.Problem != "" {
		return nil, errors.New(e.Problem)
	}
	if e.MatchPattern == "" || e.Type == "" {
		return nil, errors.New("it lacks a match_pattern or a type")
	}
	groups, err := groupsOf(e.MatchPattern)
	if err != nil {
		return nil, fmt.Errorf("match_pattern: %w", err)
	}
	alternative, err := groupsOf(e.AltMatchPattern)
	if err != nil {
		return nil, fmt.Errorf("alt_match_pattern: %w", err)
	}
	maps.Copy(groups, alternative)
	return groups, nil
}

const anything = `(?s:.+)`

func compileSegment(text string, groups map[string]string) (segment, error) {
	compiled, expression, done := segment{text: text}, "", 0
	for _, at := range variable.FindAllStringSubmatchIndex(text, -1) {
		if at[2] < 0 {
			return compiled, fmt.Errorf("%q holds a brace that is no plain {variable}", text)
		}
		name := text[at[2]:at[3]]
		group, isGroup := groups[name]
		if !isGroup && !isFreeVariable(name) {
			return compiled, fmt.Errorf("{%s} is no group of its match_pattern", name)
		}
		expression += regexp.QuoteMeta(text[done:at[0]]) + "(" + cmp.Or(group, anything) + ")"
		compiled.variables, done = append(compiled.variables, name), at[1]
	}
	expression += regexp.QuoteMeta(text[done:])
	if len(compiled.variables) == 0 || expression == "("+anything+")" || expression == "((?-s:.+))" {
		return compiled, nil
	}
	var err error
	compiled.pattern, err = regexp.Compile("^" + expression + "$")
	return compiled, err
}

func isFreeVariable(name string) bool {
	return name == "version" || name == "hostname" || strings.HasPrefix(name, "met[") || strings.HasPrefix(name, "dataset[")
}

func (s *segment) fits(name string) bool {
	switch {
	case s.pattern != nil:
		return s.pattern.MatchString(name)
	case len(s.variables) == 0:
		return name == s.text
	}
	return name != ""
}

// follow walks dir, which ends in a slash, along the template. It returns the length of the folders that fit,
// and whether they are the whole template.
func (l *Location) follow(dir string) (length int, whole bool) {
	if !strings.HasPrefix(dir, l.prefix) {
		return 0, false
	}
	length = len(l.prefix)
	for i := range l.segments {
		end := strings.IndexByte(dir[length:], '/')
		if end < 0 || !l.segments[i].fits(dir[length:length+end]) {
			return length, false
		}
		length += end + 1
	}
	return length, true
}

// value returns what a variable stands for in a folder that fits, or "" if the template lacks it.
func (l *Location) value(folder, name string) string {
	rest := folder[len(l.prefix):]
	for i := range l.segments {
		var level string
		level, rest, _ = strings.Cut(rest, "/")
		if s := &l.segments[i]; slices.Contains(s.variables, name) {
			if s.pattern == nil {
				return level
			}
			return s.pattern.FindStringSubmatch(level)[1+slices.Index(s.variables, name)]
		}
	}
	return ""
}

// typeOf returns the dataset type of a folder that fits. An entry may take it from a group.
func (l *Location) typeOf(folder string) string {
	switch {
	case l.entry.Type == "{type}":
		return cmp.Or(l.value(folder, "type"), l.entry.Type)
	case !l.typeVaries():
		return l.entry.Type
	}
	return variable.ReplaceAllStringFunc(l.entry.Type, func(name string) string {
		return cmp.Or(l.value(folder, strings.Trim(name, "{}")), name)
	})
}

func (l *Location) typeVaries() bool { return strings.Contains(l.entry.Type, "{") }

// Prefix returns the longest folder that holds every dataset of a type and a version. Either may be empty, for any.
func (l *Location) Prefix(datasetType, version string) string {
	var prefix strings.Builder
	prefix.WriteString(l.prefix)
	for _, s := range l.segments[:len(l.segments)-1] {
		level := ""
		switch {
		case len(s.variables) == 0:
			level = s.text
		case s.text == "{type}" && l.entry.Type == "{type}":
			level = datasetType
		case s.text == "{version}":
			level = version
		}
		if level == "" {
			break
		}
		prefix.WriteString(level + "/")
	}
	return prefix.String()
}
