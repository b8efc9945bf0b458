package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxProblems is how many broken recipes one error lists.
const maxProblems = 10

// Graph says who reads what. It is safe for concurrent use.
//
// Edges differ between units only where different recipes cover them,
// so they are resolved once for each scope in the tree.
type Graph struct {
	tree    *Tree
	regions map[AdminID]*region
	// below holds, for each unit, the regions strictly within it.
	below map[AdminID][]*region
	// Absent maps each ID that is read, but that the tree lacks, to one of its readers.
	Absent map[string]string
}

// region holds the edges of the units whose deepest scope in the tree is the same.
type region struct {
	inputs   map[*Recipe][]*Recipe
	readers  map[*Recipe][]*Recipe
	possible map[*Recipe][]*Recipe
	// unresolved are the gaps of all recipes that cover the region, and ownUnresolved of those scoped to it.
	unresolved, ownUnresolved []string
}

// NewGraph fails if a recipe did not load or if recipes read each other in a circle:
// either would make live data look unused.
func NewGraph(t *Tree) (*Graph, error) {
	if err := t.problems(); err != nil {
		return nil, err
	}
	g := &Graph{tree: t, regions: map[AdminID]*region{}, below: map[AdminID][]*region{}, Absent: map[string]string{}}
	scopes := []AdminID{Global}
	for _, r := range t.Recipes {
		scopes = append(scopes, r.Scope)
	}
	for _, scope := range slices.Compact(slices.Sorted(slices.Values(scopes))) {
		edges := g.resolve(scope)
		if circle := edges.circle(t.Recipes); circle != nil {
			return nil, fmt.Errorf("recipes read each other in a cycle: %s: remove one of these references", strings.Join(circle, " reads "))
		}
		g.regions[scope] = edges
		for level := range scope.Level() {
			g.below[scope.Truncate(level)] = append(g.below[scope.Truncate(level)], edges)
		}
	}
	return g, nil
}

func (t *Tree) problems() error {
	if len(t.broken) == 0 {
		return nil
	}
	var problems []error
	for _, place := range slices.Sorted(maps.Keys(t.broken))[:min(len(t.broken), maxProblems)] {
		problems = append(problems, t.broken[place])
	}
	return fmt.Errorf("%d of the recipes did not load, so nothing can be judged until they are fixed:\n%w", len(t.broken), errors.Join(problems...))
}

func (g *Graph) resolve(scope AdminID) *region {
	edges := &region{inputs: map[*Recipe][]*Recipe{}, readers: map[*Recipe][]*Recipe{}, possible: map[*Recipe][]*Recipe{}}
	for _, r := range g.tree.Recipes {
		if r.patches != "" || !r.Scope.Covers(scope) {
			continue
		}
		inputs := g.tree.Inputs(r, scope)
		edges.unresolved = append(edges.unresolved, inputs.Unresolved...)
		if r.Scope == scope {
			edges.ownUnresolved = append(edges.ownUnresolved, inputs.Unresolved...)
		}
		for _, input := range inputs.Possible {
			edges.possible[input] = append(edges.possible[input], r)
		}
		for _, id := range inputs.IDs {
			if input := g.tree.byID[id]; input == nil {
				g.Absent[id] = cmp.Or(g.Absent[id], r.ID)
			} else if input.patches == "" {
				edges.inputs[r] = append(edges.inputs[r], input)
				edges.readers[input] = append(edges.readers[input], r)
			}
		}
	}
	return edges
}

// circle returns the IDs along one cycle, the first again at the end, or nil.
func (e *region) circle(recipes []*Recipe) []string {
	cleared := map[*Recipe]bool{}
	var trail []string
	var closes func(r *Recipe) bool
	closes = func(r *Recipe) bool {
		if cleared[r] || len(e.inputs[r]) == 0 {
			return false
		}
		start := slices.Index(trail, r.ID)
		if trail = append(trail, r.ID); start >= 0 {
			trail = trail[start:]
			return true
		}
		if slices.ContainsFunc(e.inputs[r], closes) {
			return true
		}
		trail, cleared[r] = trail[:len(trail)-1], true
		return false
	}
	if slices.ContainsFunc(recipes, closes) {
		return trail
	}
	return nil
}

func (g *Graph) regionOf(unit AdminID) *region {
	for level := unit.Level(); level > 0; level-- {
		if edges := g.regions[unit.Truncate(level)]; edges != nil {
			return edges
		}
	}
	return g.regions[Global]
}

// Readers are the recipes that depend on one output, ordered by ID.
type Readers struct {
	Sure []*Recipe
	// Possible readers hold an output back until they are built, but are no proof that it was ever used.
	Possible []*Recipe
	// Unresolved describes the references that might mean this output, or any other.
	Unresolved []string
}

// Readers returns who reads r's output for a unit.
func (g *Graph) Readers(r *Recipe, unit AdminID) Readers {
	own := g.regionOf(unit)
	sure, possible, unresolved := slices.Clone(own.readers[r]), slices.Clone(own.possible[r]), slices.Clip(own.unresolved)
	// A state's file may be read by a recipe, or through a patch, that exists for one county only.
	for _, part := range g.below[unit] {
		sure, possible = append(sure, part.readers[r]...), append(possible, part.possible[r]...)
		unresolved = append(unresolved, part.ownUnresolved...)
	}
	// A recipe that builds a whole state at once picks its inputs for the state.
	for level := range unit.Level() {
		for _, reader := range g.regionOf(unit.Truncate(level)).readers[r] {
			if reader.Main().SaveLevel <= level {
				possible = append(possible, reader)
			}
		}
	}
	sure = byID(sure)
	possible = slices.DeleteFunc(byID(possible), func(reader *Recipe) bool { return slices.Contains(sure, reader) })
	return Readers{Sure: sure, Possible: possible, Unresolved: unresolved}
}

func byID(recipes []*Recipe) []*Recipe {
	slices.SortFunc(recipes, func(a, b *Recipe) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(recipes)
}

// Upstream returns the recipes that r reads for a unit or any part of it, and unless direct is set, all that those read.
func (g *Graph) Upstream(r *Recipe, unit AdminID, direct bool) []*Recipe {
	found, seen := []*Recipe{r}, map[*Recipe]bool{r: true}
	regions := append([]*region{g.regionOf(unit)}, g.below[unit]...)
	for next := 0; next < len(found) && (next == 0 || !direct); next++ {
		for _, edges := range regions {
			for _, input := range edges.inputs[found[next]] {
				if !seen[input] && input.Scope.Overlaps(unit) {
					found, seen[input] = append(found, input), true
				}
			}
		}
	}
	return found[1:]
}
