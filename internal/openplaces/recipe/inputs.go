package recipe

import (
	"cmp"
	"fmt"
	"slices"
)

// Inputs is what one recipe reads in one unit.
type Inputs struct {
	// IDs are sorted, and may name recipes that the tree lacks.
	IDs []string
	// Possible are recipes that may be read instead, depending on their data.
	Possible []*Recipe
	// Unresolved describes each reference for which no recipe could be found. It might mean any.
	Unresolved []string
}

// Inputs resolves a recipe's references as the pipeline would when it builds a unit.
func (t *Tree) Inputs(r *Recipe, unit AdminID) Inputs {
	found := resolver{tree: t, reader: r, unit: unit}
	found.IDs = slices.Clone(r.references)
	if r.Stage == Enrich && r.EntityRecipe == "" {
		found.need(t.spine(r, r.Scope), "no "+r.entity.Kind+" spine")
		found.add(t.spine(r, unit))
	}
	for _, s := range found.pipeline(r) {
		found.step(s)
	}
	slices.Sort(found.IDs)
	slices.Sort(found.Unresolved)
	found.IDs = slices.DeleteFunc(slices.Compact(found.IDs), func(id string) bool { return id == r.ID })
	found.Possible = slices.DeleteFunc(found.Possible, func(other *Recipe) bool { return other == r })
	found.Unresolved = slices.Compact(found.Unresolved)
	return found.Inputs
}

type resolver struct {
	Inputs
	tree   *Tree
	reader *Recipe
	unit   AdminID
}

func (v *resolver) add(recipes ...*Recipe) {
	for _, r := range recipes {
		if r != nil {
			v.IDs = append(v.IDs, r.ID)
		}
	}
}

func (v *resolver) need(r *Recipe, lack string) {
	if v.add(r); r == nil {
		v.Unresolved = append(v.Unresolved, fmt.Sprintf("%s finds %s", v.reader.ID, lack))
	}
}

func (v *resolver) pipeline(r *Recipe) []step {
	pipeline, named, err := v.tree.patched(r, v.unit)
	if err != nil {
		v.Unresolved = append(v.Unresolved, err.Error())
	}
	v.IDs = append(v.IDs, named...)
	return pipeline
}

func (v *resolver) step(s step) {
	v.IDs = append(v.IDs, s.references...)
	for _, from := range s.sources {
		if from.discovers() {
			v.discover(s, cmp.Or(from.EntityType, v.reader.entity.Kind))
		}
	}
	// This step also discovers sources of the recipe's own type unasked, unless one entry is just `auto_discover: false`.
	if listed := dealias(&s.Sources).Content; s.Name == "resolve_spine" && (len(listed) == 0 || !slices.Contains(s.sources, source{})) {
		v.Possible = slices.Concat(v.Possible, v.standalone(v.reader.entity.Kind), v.hosts(v.reader.entity.Kind))
	}
	for _, entityType := range s.EntityTypes {
		v.Possible = slices.Concat(v.Possible, v.newest(entityType), v.hosts(entityType))
	}
	if s.KeptBy != "" && s.Name == "link_to_reference" {
		v.spineSourcesOf(s.KeptBy)
	}
	if s.LotValuesFrom != "" {
		v.linkedSourcesOf(s.LotValuesFrom)
	}
}

// borrow returns another recipe whose inputs, but not whose output, the reader shares.
func (v *resolver) borrow(id string) (*Recipe, []step) {
	other := v.tree.byID[recipeID(id)]
	if other == nil {
		v.need(nil, "no recipe "+id)
		return nil, nil
	}
	return other, v.pipeline(other)
}

func (v *resolver) spineSourcesOf(id string) {
	other, pipeline := v.borrow(id)
	first := slices.IndexFunc(pipeline, func(s step) bool { return s.Name == "resolve_spine" })
	if first < 0 {
		return
	}
	for _, from := range pipeline[first].sources {
		if from.discovers() {
			v.discover(pipeline[first], cmp.Or(from.EntityType, other.entity.Kind))
		} else if from.RecipeID != "" {
			v.IDs = append(v.IDs, recipeID(from.RecipeID))
		}
	}
}

func (v *resolver) linkedSourcesOf(id string) {
	_, pipeline := v.borrow(id)
	for _, s := range pipeline {
		if s.Name == "link_by_id" && s.AutoDiscover {
			v.discover(s, cmp.Or(s.EntityType, "parcel"))
		}
	}
}

func (v *resolver) discover(s step, entityType string) {
	lack := fmt.Sprintf("no %s recipe for its step %s", cmp.Or(entityType, "typed"), s.Name)
	if entityType == "" || !v.reader.Scope.Covers(v.unit) {
		v.need(nil, lack)
		return
	}
	hosts := v.hosts(entityType)
	switch s.Name {
	case "resolve_spine", "union_spine_sources", "link_by_id":
		v.add(hosts...)
		v.add(slices.DeleteFunc(v.newest(entityType), func(r *Recipe) bool {
			return r.Scope == v.reader.Scope || r.supplement && s.Name != "link_by_id" || r.keyedSupplement && !s.SupplementOnly
		})...)
		return
	}
	// link_to_reference passes over recipes whose files turn out to have no geometry, and other steps
	// have rules of their own. So any candidate may be one that is read.
	v.Possible = append(v.Possible, v.standalone(entityType)...)
	best := v.tree.best(entityType, Ingest, v.unit, func(*Recipe) bool { return true })
	if best == nil && len(hosts) > 0 {
		slices.SortStableFunc(hosts, func(a, b *Recipe) int { return compareVersions(a.entity.Version, b.entity.Version) })
		best = hosts[len(hosts)-1]
	}
	v.need(best, lack)
}

// standalone returns the discoverable recipes of a type that supplement no other.
func (v *resolver) standalone(entityType string) []*Recipe {
	return slices.DeleteFunc(v.newest(entityType), func(r *Recipe) bool { return r.supplement })
}

// hosts returns the parcel recipes that bring a layer of a type.
func (v *resolver) hosts(entityType string) []*Recipe {
	return slices.DeleteFunc(v.newest("parcel"), func(host *Recipe) bool {
		return !slices.ContainsFunc(host.Tables[1:], func(layer *Table) bool { return layer.Entity.Kind == entityType })
	})
}

// newest returns the discoverable ingest recipes that cover the unit, each in its latest version.
// Versions of a transaction source cover different years, so all of them count.
func (v *resolver) newest(entityType string) []*Recipe {
	var found []*Recipe
	for _, r := range v.tree.byType[entityType] {
		if r.Stage != Ingest || r.hidden || r.Scope == Global || !r.Scope.Covers(v.unit) {
			continue
		}
		if entityType != "transaction" {
			found = slices.DeleteFunc(found, func(older *Recipe) bool {
				return older.Scope == r.Scope && older.entity.Source == r.entity.Source && older.suffix == r.suffix
			})
		}
		found = append(found, r)
	}
	return found
}
