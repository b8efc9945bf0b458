package recipe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Graph records which recipes read the outputs of which. It is safe for concurrent use.
//
// The edges of two admin units differ only if different recipes cover them,
// so the edges are resolved once for each scope that occurs in the tree.
type Graph struct {
	// Absent maps each recipe ID that is read, but is not in the tree, to one of the recipes that read it.
	Absent map[string]string

	tree    *Tree
	byScope map[AdminID]*scopeEdges
	// within holds, for each unit, the edges of the scopes strictly inside it.
	within map[AdminID][]*scopeEdges
}

// scopeEdges holds the edges for one scope. They apply to each unit in that scope that no narrower scope covers.
type scopeEdges struct {
	inputs            map[*Recipe][]*Recipe
	consumers         map[*Recipe][]*Recipe
	possibleConsumers map[*Recipe][]*Recipe
	// unresolved describes the unresolved references of all recipes that cover the scope.
	unresolved []string
	// ownUnresolved is the part of unresolved that comes from recipes with exactly this scope.
	ownUnresolved []string
}

// NewGraph builds the graph of a tree. It fails if a recipe did not load or if the recipes form a cycle,
// since either would make live data look unused.
func NewGraph(tree *Tree) (*Graph, error) {
	if err := tree.checkLoaded(); err != nil {
		return nil, err
	}
	g := &Graph{
		Absent:  map[string]string{},
		tree:    tree,
		byScope: map[AdminID]*scopeEdges{},
		within:  map[AdminID][]*scopeEdges{},
	}
	scopes := []AdminID{Global}
	for _, recipe := range tree.Recipes {
		scopes = append(scopes, recipe.Scope)
	}
	slices.Sort(scopes)
	for _, scope := range slices.Compact(scopes) {
		edges := g.resolveScope(scope)
		if cycle := edges.findCycle(tree.Recipes); cycle != nil {
			return nil, fmt.Errorf("recipes read each other in a cycle: %s: remove one of these references",
				strings.Join(cycle, " reads "))
		}
		g.byScope[scope] = edges
		for level := range scope.Level() {
			ancestor := scope.Truncate(level)
			g.within[ancestor] = append(g.within[ancestor], edges)
		}
	}
	return g, nil
}

func (g *Graph) resolveScope(scope AdminID) *scopeEdges {
	edges := &scopeEdges{
		inputs:            map[*Recipe][]*Recipe{},
		consumers:         map[*Recipe][]*Recipe{},
		possibleConsumers: map[*Recipe][]*Recipe{},
	}
	for _, recipe := range g.tree.Recipes {
		if recipe.isPatch() || !recipe.Scope.Covers(scope) {
			continue
		}
		inputs := g.tree.Inputs(recipe, scope)
		edges.unresolved = append(edges.unresolved, inputs.Unresolved...)
		if recipe.Scope == scope {
			edges.ownUnresolved = append(edges.ownUnresolved, inputs.Unresolved...)
		}
		for _, input := range inputs.Possible {
			edges.possibleConsumers[input] = append(edges.possibleConsumers[input], recipe)
		}
		for _, id := range inputs.IDs {
			input := g.tree.byID[id]
			if input == nil {
				g.Absent[id] = cmp.Or(g.Absent[id], recipe.ID)
			} else if !input.isPatch() {
				edges.inputs[recipe] = append(edges.inputs[recipe], input)
				edges.consumers[input] = append(edges.consumers[input], recipe)
			}
		}
	}
	return edges
}

// findCycle returns the IDs along one cycle, with the first ID repeated at the end, or nil if there is no cycle.
func (e *scopeEdges) findCycle(recipes []*Recipe) []string {
	acyclic := map[*Recipe]bool{}
	var path []string
	var reachesCycle func(*Recipe) bool
	reachesCycle = func(recipe *Recipe) bool {
		if acyclic[recipe] || len(e.inputs[recipe]) == 0 {
			return false
		}
		start := slices.Index(path, recipe.ID)
		path = append(path, recipe.ID)
		if start >= 0 {
			path = path[start:]
			return true
		}
		if slices.ContainsFunc(e.inputs[recipe], reachesCycle) {
			return true
		}
		path = path[:len(path)-1]
		acyclic[recipe] = true
		return false
	}
	if slices.ContainsFunc(recipes, reachesCycle) {
		return path
	}
	return nil
}

// edgesFor returns the edges of the narrowest scope that covers a unit.
func (g *Graph) edgesFor(unit AdminID) *scopeEdges {
	for level := unit.Level(); level > 0; level-- {
		if edges := g.byScope[unit.Truncate(level)]; edges != nil {
			return edges
		}
	}
	return g.byScope[Global]
}

// Consumers are the recipes that read one output, ordered by ID.
type Consumers struct {
	// Certain consumers are known to read the output.
	Certain []*Recipe
	// Possible consumers may read the output. It is kept until they are built, but they do not prove that it was used.
	Possible []*Recipe
	// Unresolved describes the references that could not be resolved. Each may refer to this output.
	Unresolved []string
}

// Consumers returns the recipes that read a recipe's output for a unit.
func (g *Graph) Consumers(producer *Recipe, unit AdminID) Consumers {
	edges := g.edgesFor(unit)
	certain := slices.Clone(edges.consumers[producer])
	possible := slices.Clone(edges.possibleConsumers[producer])
	unresolved := slices.Clip(edges.unresolved)
	// A state's file may be read by a recipe, or through a patch, that exists for one county only.
	for _, narrower := range g.within[unit] {
		certain = append(certain, narrower.consumers[producer]...)
		possible = append(possible, narrower.possibleConsumers[producer]...)
		unresolved = append(unresolved, narrower.ownUnresolved...)
	}
	// A recipe that writes one file for a whole state chooses its inputs for the state, not for each county.
	for level := range unit.Level() {
		for _, consumer := range g.edgesFor(unit.Truncate(level)).consumers[producer] {
			if consumer.Main().SaveLevel <= level {
				possible = append(possible, consumer)
			}
		}
	}
	certain = sortedUnique(certain)
	possible = sortedUnique(possible)
	possible = slices.DeleteFunc(possible, func(consumer *Recipe) bool { return slices.Contains(certain, consumer) })
	return Consumers{Certain: certain, Possible: possible, Unresolved: unresolved}
}

func sortedUnique(recipes []*Recipe) []*Recipe {
	slices.SortFunc(recipes, compareIDs)
	return slices.Compact(recipes)
}

// DirectInputs returns the recipes that a recipe reads for a unit or for any part of that unit.
func (g *Graph) DirectInputs(recipe *Recipe, unit AdminID) []*Recipe {
	return g.appendInputs(nil, recipe, unit, map[*Recipe]bool{recipe: true})
}

// Upstream returns the direct inputs of a recipe, then their inputs, and so on.
func (g *Graph) Upstream(recipe *Recipe, unit AdminID) []*Recipe {
	seen := map[*Recipe]bool{recipe: true}
	upstream := g.appendInputs(nil, recipe, unit, seen)
	for i := 0; i < len(upstream); i++ {
		upstream = g.appendInputs(upstream, upstream[i], unit, seen)
	}
	return upstream
}

// appendInputs appends the direct inputs of a recipe that are not in seen, and adds them to seen.
func (g *Graph) appendInputs(inputs []*Recipe, recipe *Recipe, unit AdminID, seen map[*Recipe]bool) []*Recipe {
	for _, edges := range append([]*scopeEdges{g.edgesFor(unit)}, g.within[unit]...) {
		for _, input := range edges.inputs[recipe] {
			if !seen[input] && input.Scope.Overlaps(unit) {
				seen[input] = true
				inputs = append(inputs, input)
			}
		}
	}
	return inputs
}
