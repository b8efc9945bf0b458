package recipe

import (
	"cmp"
	"regexp"
	"strings"
)

// allFolder ends the admin levels of a path. It also takes the place of a missing source or version.
const allFolder = "_all/"

// Token names an entity (type-source-version) or a dataset (theme-subtheme-source-version).
type Token struct {
	// Kind is the entity type, or the theme with its levels joined by dashes.
	Kind, Source, Version string
}

func parseToken(text string) Token {
	parts := strings.Split(text, "-")
	switch last := len(parts) - 1; last {
	case 0:
		return Token{Kind: text}
	case 1:
		return Token{Kind: parts[0], Source: parts[1]}
	default:
		return Token{Kind: strings.Join(parts[:last-1], "-"), Source: parts[last-1], Version: parts[last]}
	}
}

func (t Token) String() string { return joinNonEmpty("-", t.Kind, t.Source, t.Version) }

func (t Token) folder() string {
	folder := strings.ReplaceAll(t.String(), "-", "/") + "/"
	if t.Source == "" || t.Version == "" {
		return folder + allFolder
	}
	return folder
}

// joinNonEmpty joins the parts that are not empty.
func joinNonEmpty(separator string, parts ...string) string {
	present := parts[:0]
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, separator)
}

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_*?-]`)

// sanitize replaces the characters that openplaces does not allow in a file name.
func sanitize(text string) string { return unsafeInName.ReplaceAllString(text, "~") }

// sanitizePart is sanitize for a source or a version. It also replaces dashes, which separate the parts of a token.
func sanitizePart(text string) string { return strings.ReplaceAll(sanitize(text), "-", "~") }

var versionRuns = regexp.MustCompile(`\d+|\D+`)

// compareVersions compares versions run by run. Runs of digits compare as numbers, and sort after runs of other
// characters: v2 < v10 < 2026 < 2026pc.
func compareVersions(a, b string) int {
	left := versionRuns.FindAllString(a, -1)
	right := versionRuns.FindAllString(b, -1)
	for i := range min(len(left), len(right)) {
		if order := compareRuns(left[i], right[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(left), len(right))
}

func compareRuns(a, b string) int {
	aIsNumber := isDigit(a[0])
	bIsNumber := isDigit(b[0])
	switch {
	case aIsNumber && bIsNumber:
		a = strings.TrimLeft(a, "0")
		b = strings.TrimLeft(b, "0")
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	case aIsNumber:
		return 1
	case bIsNumber:
		return -1
	}
	return cmp.Compare(a, b)
}
