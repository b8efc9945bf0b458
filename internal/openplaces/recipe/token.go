package recipe

import (
	"cmp"
	"regexp"
	"strings"
)

// allFolder separates admin levels from what follows, and stands in for a missing source or version.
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

func (t Token) String() string { return join("-", t.Kind, t.Source, t.Version) }

func (t Token) folder() string {
	folder := strings.ReplaceAll(t.String(), "-", "/") + "/"
	if t.Source == "" || t.Version == "" {
		return folder + allFolder
	}
	return folder
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	present := parts[:0]
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, separator)
}

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_*?-]`)

func sanitize(text string) string { return unsafeInName.ReplaceAllString(text, "~") }

// sanitizePart also hides dashes, which would split a source or version in two.
func sanitizePart(text string) string { return strings.ReplaceAll(sanitize(text), "-", "~") }

var versionRuns = regexp.MustCompile(`\d+|\D+`)

// compareVersions orders digit runs as numbers, above letter runs: v2 < v10 < 2026 < 2026pc.
func compareVersions(a, b string) int {
	left, right := versionRuns.FindAllString(a, -1), versionRuns.FindAllString(b, -1)
	for i := range min(len(left), len(right)) {
		if order := compareRuns(left[i], right[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(left), len(right))
}

func compareRuns(a, b string) int {
	switch aNumber, bNumber := isDigit(a[0]), isDigit(b[0]); {
	case aNumber && bNumber:
		a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	case aNumber:
		return 1
	case bNumber:
		return -1
	}
	return cmp.Compare(a, b)
}
