package hysds

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
)

const maxPatternLength = 16 << 10

// readDifferently finds what Go's engine accepts but understands otherwise than Python's: {,n} and [[:name:]].
var readDifferently = regexp.MustCompile(`\{,\d*\}|\[:\^?[a-z]+:\]`)

// groupsOf returns the expression of each named group of a Python pattern, without its inner captures.
func groupsOf(pattern string) (map[string]string, error) {
	if len(pattern) > maxPatternLength {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", maxPatternLength)
	}
	if construct := readDifferently.FindString(pattern); construct != "" {
		return nil, fmt.Errorf("%s means one thing to Python and another to Go: spell it out", construct)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w: write it without look-around, back references and other constructs that RE2 lacks", err)
	}
	groups := map[string]string{}
	return groups, collectGroups(tree, groups)
}

func collectGroups(node *syntax.Regexp, groups map[string]string) error {
	for _, sub := range node.Sub {
		if err := collectGroups(sub, groups); err != nil {
			return err
		}
	}
	if node.Op != syntax.OpCapture {
		return nil
	}
	name := node.Name
	*node = *node.Sub[0]
	if _, twice := groups[name]; twice {
		return errors.New("two groups are named " + name)
	}
	if name != "" {
		groups[name] = node.String()
	}
	return nil
}
