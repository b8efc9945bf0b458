package recipe

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// Attribute is the registry's entry for a column.
type Attribute struct {
	Name string
	// Type is float, int, string, categorical, bool or datetime.
	Type string
	// Aggregation names the function that merges rows, such as first, sum or join_nonnull. Empty means none.
	Aggregation string
}

// Numeric reports whether the attribute's column must hold numbers.
func (a Attribute) Numeric() bool { return a.Type == "float" || a.Type == "int" }

// Registry is the attribute registry. A nil Registry has no attributes.
type Registry struct {
	File       string
	attributes map[string]Attribute
	// suffixes are the endings of column names that identify the source of a column.
	suffixes map[string]bool
}

// FindRegistry returns the path of the registry that openplaces keeps beside its recipes, or "" if there is none.
func FindRegistry(recipes string) (string, error) {
	return firstExisting(filepath.Join(recipes, "..", "core", "attribute_registry.csv"))
}

// singleWord rejects spaces, invisible characters and trailing punctuation. With such a typo a name would match no column,
// and that column's type would not be checked.
var singleWord = regexp.MustCompile(`^[[:graph:]]*[\w\]})*]$`)

// LoadRegistry reads a registry. The tree supplies the sources that column names may end in, and may be nil.
func LoadRegistry(file string, tree *Tree) (*Registry, error) {
	rows, err := readColumns(file, "name", "data_type", "aggregation")
	if err != nil {
		return nil, fmt.Errorf("attribute registry: %w", err)
	}
	registry := &Registry{File: file, attributes: map[string]Attribute{}, suffixes: map[string]bool{}}
	for _, row := range rows {
		name := row[0]
		dataType := row[1]
		if name == "" && dataType == "" {
			continue
		}
		if !singleWord.MatchString(name) || dataType != "" && !singleWord.MatchString(dataType) {
			return nil, fmt.Errorf("attribute registry: %s: the name %q or its data_type %q is not one plain word: "+
				"correct that row", file, name, dataType)
		}
		registry.attributes[name] = Attribute{
			Name:        name,
			Type:        strings.ToLower(dataType),
			Aggregation: strings.ToLower(row[2]),
		}
	}
	if tree != nil {
		for _, recipe := range tree.Recipes {
			registry.addSuffixes(recipe)
		}
	}
	return registry, nil
}

// addSuffixes adds the suffixes that openplaces gives to the columns that come from a recipe.
func (r *Registry) addSuffixes(recipe *Recipe) {
	if recipe.entity.Kind == "" {
		return
	}
	_, rest := cutAdminID(recipe.ID)
	tokens := strings.Split(rest, "_")
	entity := parseToken(tokens[0])
	if entity.Source == "" && len(tokens) > 1 {
		entity.Source = parseToken(tokens[1]).Source
	}
	// A version that is only digits is not a suffix, since unrelated columns also end in a year.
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

// Resolve returns a column's name without its longest source suffix. A registered name is returned unchanged.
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

// Lookup returns the attribute of a column, ignoring any source suffix.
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
