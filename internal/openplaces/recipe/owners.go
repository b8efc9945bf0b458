package recipe

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Owners finds the table that a file belongs to. It is safe for concurrent use.
type Owners struct {
	// byToken holds tables by the token that their file names start with. The most specific name comes first.
	byToken map[string][]*Table
	// byEvidence holds the tables of enrich recipes by the dataset token that their file names end with.
	byEvidence map[string][]*Table
}

// NewOwners indexes the tables of the given recipes.
func NewOwners(recipes []*Recipe) *Owners {
	o := &Owners{byToken: map[string][]*Table{}, byEvidence: map[string][]*Table{}}
	for _, recipe := range recipes {
		for _, table := range recipe.Tables {
			o.add(table)
		}
	}
	// This is a second pass because it depends on the tokens of all other tables.
	for _, recipe := range recipes {
		for _, table := range recipe.Tables {
			o.addDownloads(table)
		}
	}
	for _, tables := range o.byToken {
		slices.SortStableFunc(tables, func(a, b *Table) int {
			return cmp.Or(
				len(b.name)-len(a.name),
				b.Recipe.Scope.Level()-a.Recipe.Scope.Level(),
				len(a.Recipe.ID)-len(b.Recipe.ID),
			)
		})
	}
	return o
}

func (o *Owners) add(table *Table) {
	recipe := table.Recipe
	if recipe.Stage == Enrich {
		dataset := table.Dataset.String()
		o.byEvidence[dataset] = append(o.byEvidence[dataset], table)
	}
	token := table.token().String()
	o.byToken[token] = append(o.byToken[token], table)

	// The token in the recipe's ID may differ from the table's. Downloads and older outputs may be named after it.
	_, rest := cutAdminID(recipe.ID)
	idToken, _, _ := strings.Cut(rest, "_")
	if table == recipe.Main() && idToken != token {
		o.byToken[idToken] = append(o.byToken[idToken], table)
	}
}

// addDownloads indexes a table under its dataset token, unless a table that covers the same scope has that token.
// A recipe with both an entity and a dataset stores its downloads under the dataset.
func (o *Owners) addDownloads(table *Table) {
	token := table.Dataset.String()
	coversScope := func(other *Table) bool { return other.Recipe.Scope.Covers(table.Recipe.Scope) }
	if token != "" && !slices.ContainsFunc(o.byToken[token], coversScope) {
		o.byToken[token] = append(o.byToken[token], table)
	}
}

// Stub returns a placeholder for a recipe of which only the ID is known. It has enough for Owners to recognize
// the recipe's files, so that they are not taken for orphans.
func Stub(id string) *Recipe {
	scope, rest := cutAdminID(id)
	firstToken, secondToken, _ := strings.Cut(rest, "_")
	recipe := &Recipe{ID: id, Scope: scope}
	main := &Table{Recipe: recipe, Entity: parseToken(firstToken), name: firstToken}
	recipe.Tables = []*Table{main}
	if main.Entity.Source == "" && secondToken != "" {
		recipe.Stage = Enrich
		main.Dataset = parseToken(secondToken)
	}
	if main.Entity.Kind == "parcel" && recipe.Stage != Enrich {
		// A parcel recipe may have an implicit property layer: see readTables.
		properties := *main
		properties.Entity.Kind = "property"
		recipe.Tables = append(recipe.Tables, &properties)
	}
	return recipe
}

// Of returns the table that a file belongs to, or nil, and the file's admin unit. It tries the file's name first,
// and then its folder. keyInBucket is relative to the file's bucket. For a sidecar, pass the key of its main file.
func (o *Owners) Of(keyInBucket string) (*Table, AdminID) {
	folder, name := path.Split(keyInBucket)
	unit, rest := cutAdminID(name)
	stem, _, _ := strings.Cut(rest, ".")
	if table := o.findByName(stem, unit); table != nil {
		return table, unit
	}
	table, folderUnit := o.findByFolder(folder)
	return table, cmp.Or(folderUnit, unit)
}

// findByName returns the table for a file name without its admin ID and extension, or nil.
func (o *Owners) findByName(stem string, unit AdminID) *Table {
	token, tail, more := strings.Cut(stem, "_")
	// Evidence is named after its spine, followed by the dataset of the enrich recipe.
	for more {
		var part string
		part, tail, more = strings.Cut(tail, "_")
		for _, table := range o.byEvidence[part] {
			if table.Recipe.Scope.Overlaps(unit) && strings.HasPrefix(token, table.Entity.Kind) {
				return table
			}
		}
	}
	var fallback *Table
	for _, table := range o.byToken[token] {
		if !table.Recipe.Scope.Covers(unit) {
			continue
		}
		afterName, found := strings.CutPrefix(stem, table.name)
		if found && (afterName == "" || afterName[0] == '_') {
			return table
		}
		fallback = table
	}
	return fallback
}

// findByFolder returns the table that a folder belongs to, or nil, and the folder's admin unit.
// It finds downloads and images, which keep their original names inside a recipe's folder.
func (o *Owners) findByFolder(folder string) (*Table, AdminID) {
	unit, rest := UnitOfFolder(folder)
	dashed := strings.ReplaceAll(rest, "/", "-")
	for end := strings.LastIndexByte(dashed, '-'); end > 0; end = strings.LastIndexByte(dashed[:end], '-') {
		token := dashed[:end]
		// A token that is only an entity type owns just its _all folder. Otherwise it would own the folder of every source.
		if !strings.Contains(token, "-") && !strings.HasPrefix(rest[end+1:], allFolder) {
			continue
		}
		for _, table := range slices.Backward(o.byToken[token]) {
			if table.Recipe.Scope.Overlaps(unit) {
				return table, unit
			}
		}
	}
	return nil, unit
}

// WithSameToken returns the tables whose file names start with the same token as those of table, including table itself.
// No other table can write the same file.
func (o *Owners) WithSameToken(table *Table) []*Table {
	return o.byToken[table.token().String()]
}
