package recipe

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// Attribute is what the registry knows about a column.
type Attribute struct {
	Name string
	// Type is float, int, string, categorical, bool or datetime.
	Type string
	// Aggregation names the function that merges rows, such as first, sum or join_nonnull. Empty means none.
	Aggregation string
}

// Numeric reports whether the attribute's column must hold numbers.
func (a Attribute) Numeric() bool { return a.Type == "float" || a.Type == "int" }

// Registry is the attribute registry. A nil one knows no column.
type Registry struct {
	File       string
	attributes map[string]Attribute
	// suffixes are the endings that say which source a column came from.
	suffixes map[string]bool
}

// FindRegistry returns the registry that openplaces keeps beside its recipes, or "" if there is none.
func FindRegistry(recipes string) (string, error) {
	return firstExisting(filepath.Join(recipes, "..", "core", "attribute_registry.csv"))
}

// plainWord rules out what typing or exporting adds unseen, and would switch a check off.
var plainWord = regexp.MustCompile(`^[[:graph:]]*[\w\]})*]$`)

// LoadRegistry reads a registry. The tree supplies the sources that column names may end in, and may be nil.
func LoadRegistry(file string, tree *Tree) (*Registry, error) {
	rows, err := readColumns(file, "name", "data_type", "aggregation")
	if err != nil {
		return nil, fmt.Errorf("attribute registry: %w", err)
	}
	r := &Registry{File: file, attributes: map[string]Attribute{}, suffixes: map[string]bool{}}
	for _, row := range rows {
		if row[0] == "" && row[1] == "" {
			continue
		}
		if !plainWord.MatchString(row[0]) || row[1] != "" && !plainWord.MatchString(row[1]) {
			return nil, fmt.Errorf("attribute registry: %s: the name %q or its data_type %q is not one plain word: correct that row", file, row[0], row[1])
		}
		r.attributes[row[0]] = Attribute{Name: row[0], Type: strings.ToLower(row[1]), Aggregation: strings.ToLower(row[2])}
	}
	if tree != nil {
		for _, recipe := range tree.Recipes {
			r.learnSuffixes(recipe)
		}
	}
	return r, nil
}

func (r *Registry) learnSuffixes(recipe *Recipe) {
	if recipe.entity.Kind == "" {
		return
	}
	_, rest := cutAdminID(recipe.ID)
	tokens := strings.Split(rest, "_")
	entity := parseToken(tokens[0])
	if entity.Source == "" && len(tokens) > 1 {
		entity.Source = parseToken(tokens[1]).Source
	}
	// A bare year is no suffix: unrelated columns end in one.
	if strings.Trim(entity.Version, "0123456789") != "" {
		r.suffixes["_"+entity.Version] = true
	}
	switch {
	case entity.Source == "":
	case entity.Kind == "parcel":
		r.suffixes["_parcel"] = true
	default:
		r.suffixes["_"+entity.Kind+"_"+entity.Source] = true
		r.suffixes["_"+entity.Source] = true
	}
}

// Resolve returns a column's name without its longest source suffix. A registered name stays whole.
func (r *Registry) Resolve(column string) string {
	if r == nil || r.attributes[column].Name != "" {
		return column
	}
	for i := range len(column) {
		if column[i] == '_' && r.suffixes[column[i:]] {
			return column[:i]
		}
	}
	return column
}

// Lookup returns the attribute behind a column, whatever source suffix it has.
func (r *Registry) Lookup(column string) (Attribute, bool) {
	if r == nil {
		return Attribute{}, false
	}
	name := r.Resolve(column)
	if attribute, found := r.attributes[name]; found {
		return attribute, true
	}
	if base, found := strings.CutSuffix(name, "_source"); found && r.attributes[base].Name != "" {
		return Attribute{Name: name, Type: "categorical", Aggregation: "first"}, true
	}
	return Attribute{}, false
}
