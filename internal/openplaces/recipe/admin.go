package recipe

import (
	"fmt"
	"strings"
)

// AdminID names an administrative unit by its levels, such as US-NC-BRU.
type AdminID string

// Global is the whole world: level 0.
const Global AdminID = ""

// ParseAdminID validates an admin ID. Every level must start with two capitals or digits.
func ParseAdminID(text string) (AdminID, error) {
	if !isAdminID(text) {
		return Global, fmt.Errorf("%q is not an admin ID: "+
			"write levels of capitals or digits joined by dashes, such as US-NC-BRU", text)
	}
	return AdminID(text), nil
}

func isAdminID(text string) bool {
	for level := range strings.SplitSeq(text, "-") {
		if len(level) < 2 || !isCapitalOrDigit(level[0]) || !isCapitalOrDigit(level[1]) {
			return false
		}
	}
	return !strings.ContainsAny(text, "/\\_., \t\r\n")
}

func isCapitalOrDigit(c byte) bool { return 'A' <= c && c <= 'Z' || isDigit(c) }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// cutAdminID splits the leading admin ID, if there is one, off a recipe ID or a file name.
func cutAdminID(name string) (AdminID, string) {
	if first, rest, found := strings.Cut(name, "_"); found && isAdminID(first) {
		return AdminID(first), rest
	}
	return Global, name
}

// Level returns 0 for the world, 1 for a country, 2 for a state, 3 for a county and 4 for a town.
func (a AdminID) Level() int {
	if a == Global {
		return 0
	}
	return strings.Count(string(a), "-") + 1
}

// Covers reports whether other is this unit or is inside it. US-NC-WA does not cover US-NC-WAR.
func (a AdminID) Covers(other AdminID) bool {
	rest, found := strings.CutPrefix(string(other), string(a))
	return found && (a == Global || rest == "" || rest[0] == '-')
}

// Overlaps reports whether either unit covers the other.
func (a AdminID) Overlaps(other AdminID) bool { return a.Covers(other) || other.Covers(a) }

// Truncate returns the unit's ancestor at a level, or the unit itself if it is no deeper.
func (a AdminID) Truncate(level int) AdminID {
	if level <= 0 {
		return Global
	}
	for i := range len(a) {
		if a[i] == '-' {
			level--
			if level == 0 {
				return a[:i]
			}
		}
	}
	return a
}

// Folder returns the folder, within a bucket, of this unit and the units inside it. It is empty or ends in a slash.
func (a AdminID) Folder() string {
	if a == Global {
		return ""
	}
	return strings.ReplaceAll(string(a), "-", "/") + "/"
}

// Name returns the ID for use in a message.
func (a AdminID) Name() string {
	if a == Global {
		return "the whole world"
	}
	return string(a)
}
