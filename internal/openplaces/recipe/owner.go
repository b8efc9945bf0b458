package recipe

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Owners finds the recipe that a file belongs to. It is safe for concurrent use.
type Owners struct {
	// byToken holds tables by the token that their files' names start with, the most specific name first.
	byToken map[string][]*Table
	// byEvidence holds enrich tables by the dataset that ends their files' names.
	byEvidence map[string][]*Table
}

// NewOwners indexes the tables of some recipes.
func NewOwners(recipes []*Recipe) *Owners {
	o := &Owners{byToken: map[string][]*Table{}, byEvidence: map[string][]*Table{}}
	for _, r := range recipes {
		for _, table := range r.Tables {
			if r.Stage == Enrich {
				o.byEvidence[table.Dataset.String()] = append(o.byEvidence[table.Dataset.String()], table)
			}
			// The ID's token counts too where it differs: downloads and older outputs may carry it.
			_, rest := cutAdminID(r.ID)
			named, _, _ := strings.Cut(rest, "_")
			tokens := []string{cmp.Or(table.Entity, table.Dataset).String()}
			if table == r.Main() && named != tokens[0] {
				tokens = append(tokens, named)
			}
			for _, token := range tokens {
				o.byToken[token] = append(o.byToken[token], table)
			}
		}
	}
	// What a recipe with both an entity and a dataset downloads is filed under the dataset.
	for _, r := range recipes {
		for _, table := range r.Tables {
			if token := table.Dataset.String(); token != "" && !slices.ContainsFunc(o.byToken[token], func(other *Table) bool {
				return other.Recipe.Scope.Covers(r.Scope)
			}) {
				o.byToken[token] = append(o.byToken[token], table)
			}
		}
	}
	for _, tables := range o.byToken {
		slices.SortStableFunc(tables, func(a, b *Table) int {
			return cmp.Or(len(b.name)-len(a.name), b.Recipe.Scope.Level()-a.Recipe.Scope.Level(), len(a.Recipe.ID)-len(b.Recipe.ID))
		})
	}
	return o
}

// Stub stands in for a recipe that is known only by its ID, so that its files can be told from orphans.
func Stub(id string) *Recipe {
	scope, rest := cutAdminID(id)
	first, second, _ := strings.Cut(rest, "_")
	r := &Recipe{ID: id, Scope: scope}
	r.Tables = []*Table{{Recipe: r, Entity: parseToken(first), name: first}}
	if r.Main().Entity.Source == "" && second != "" {
		r.Stage, r.Main().Dataset = Enrich, parseToken(second)
	}
	if r.Main().Entity.Kind == "parcel" && r.Stage != Enrich {
		stacked := *r.Main()
		stacked.Entity.Kind = "property"
		r.Tables = append(r.Tables, &stacked)
	}
	return r
}

// Of returns the table that a file belongs to, by its name or else by its folder, or nil; and the file's unit.
// The place is the file's key within its bucket, and that of the table for a sidecar.
func (o *Owners) Of(place string) (*Table, AdminID) {
	folder, name := path.Split(place)
	unit, rest := cutAdminID(name)
	rest, _, _ = strings.Cut(rest, ".")
	if table := o.named(rest, unit); table != nil {
		return table, unit
	}
	table, folderUnit := o.filed(folder)
	return table, cmp.Or(folderUnit, unit)
}

func (o *Owners) named(stem string, unit AdminID) *Table {
	token, tail, more := strings.Cut(stem, "_")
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
		if tail, found := strings.CutPrefix(stem, table.name); found && (tail == "" || tail[0] == '_') {
			return table
		}
		fallback = table
	}
	return fallback
}

// filed matches downloads and pictures, which keep their own names in a recipe's folder.
func (o *Owners) filed(folder string) (*Table, AdminID) {
	unit, folder := UnitOfFolder(folder)
	token := strings.ReplaceAll(folder, "/", "-")
	for end := strings.LastIndexByte(token, '-'); end > 0; end = strings.LastIndexByte(token[:end], '-') {
		for _, table := range slices.Backward(o.byToken[token[:end]]) {
			// A bare entity type would claim every source's folder.
			if table.Recipe.Scope.Overlaps(unit) && (strings.Contains(token[:end], "-") || strings.HasPrefix(folder[end+1:], allFolder)) {
				return table, unit
			}
		}
	}
	return nil, unit
}

// Rivals returns the tables whose files' names start with the same token as this table's, itself included.
// Only these could write the very same file.
func (o *Owners) Rivals(table *Table) []*Table {
	return o.byToken[cmp.Or(table.Entity, table.Dataset).String()]
}
