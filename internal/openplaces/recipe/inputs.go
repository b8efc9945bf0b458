package recipe

import (
	"cmp"
	"fmt"
	"slices"

	"scrubber/internal/textfile"
)

// Inputs are the recipes that one recipe reads when it builds one unit.
type Inputs struct {
	// IDs are the recipes that are certainly read. They are sorted, and may name recipes that are not in the tree.
	IDs []string
	// Possible are the recipes that may be read, depending on their data.
	Possible []*Recipe
	// Unresolved describes each reference for which no recipe was found. Such a reference may refer to any recipe.
	Unresolved []string
}

// Inputs resolves a recipe's references as the openplaces pipeline does when it builds a unit.
func (t *Tree) Inputs(recipe *Recipe, unit AdminID) Inputs {
	resolver := inputResolver{tree: t, consumer: recipe, unit: unit}
	resolver.IDs = slices.Clone(recipe.references)
	if recipe.Stage == Enrich && recipe.EntityRecipe == "" {
		resolver.require(t.spine(recipe, recipe.Scope), "no "+recipe.entity.Kind+" spine")
		resolver.add(t.spine(recipe, unit))
	}
	for _, step := range resolver.pipeline(recipe) {
		resolver.addStepInputs(step)
	}

	inputs := resolver.Inputs
	slices.Sort(inputs.IDs)
	inputs.IDs = slices.Compact(inputs.IDs)
	slices.Sort(inputs.Unresolved)
	inputs.Unresolved = slices.Compact(inputs.Unresolved)
	// A recipe is never its own input.
	inputs.IDs = slices.DeleteFunc(inputs.IDs, func(id string) bool { return id == recipe.ID })
	inputs.Possible = slices.DeleteFunc(inputs.Possible, func(other *Recipe) bool { return other == recipe })
	return inputs
}

// inputResolver collects the inputs of one recipe, the consumer, for one unit.
type inputResolver struct {
	Inputs
	tree     *Tree
	consumer *Recipe
	unit     AdminID
}

// add adds certain inputs. It ignores nil.
func (r *inputResolver) add(inputs ...*Recipe) {
	for _, input := range inputs {
		if input != nil {
			r.IDs = append(r.IDs, input.ID)
		}
	}
}

func (r *inputResolver) addPossible(inputs []*Recipe) { r.Possible = append(r.Possible, inputs...) }

// addUnresolved records a reference without a target. missing says what was not found, such as "no parcel spine".
func (r *inputResolver) addUnresolved(missing string) {
	r.Unresolved = append(r.Unresolved, fmt.Sprintf("%s finds %s", r.consumer.ID, missing))
}

// require adds a certain input, or records an unresolved reference if input is nil.
func (r *inputResolver) require(input *Recipe, missing string) {
	if input == nil {
		r.addUnresolved(missing)
		return
	}
	r.add(input)
}

// pipeline returns a recipe's pipeline with the unit's patches applied, and adds the recipes that those patches name.
func (r *inputResolver) pipeline(recipe *Recipe) []step {
	pipeline, patchReferences, err := r.tree.patchedPipeline(recipe, r.unit)
	if err != nil {
		r.Unresolved = append(r.Unresolved, err.Error())
	}
	r.IDs = append(r.IDs, patchReferences...)
	return pipeline
}

func (r *inputResolver) addStepInputs(step step) {
	ownType := r.consumer.entity.Kind
	r.IDs = append(r.IDs, step.references...)
	for _, source := range step.sources {
		if source.usesDiscovery() {
			r.discover(step, cmp.Or(source.EntityType, ownType))
		}
	}
	if step.discoversOwnType() {
		r.addPossible(r.standaloneRecipes(ownType))
		r.addPossible(r.parcelRecipesWithLayer(ownType))
	}
	for _, entityType := range step.EntityTypes {
		r.addPossible(r.discoverableRecipes(entityType))
		r.addPossible(r.parcelRecipesWithLayer(entityType))
	}
	if step.KeptBy != "" && step.Name == "link_to_reference" {
		r.addSpineSourcesOf(step.KeptBy)
	}
	if step.LotValuesFrom != "" {
		r.addLinkedSourcesOf(step.LotValuesFrom)
	}
}

// discoversOwnType reports whether a step discovers sources of its recipe's own entity type without being asked to.
// resolve_spine does that, unless one of its sources is just `auto_discover: false`.
func (s step) discoversOwnType() bool {
	if s.Name != "resolve_spine" {
		return false
	}
	listsSources := len(textfile.ResolveAlias(&s.Sources).Content) > 0
	return !listsSources || !slices.Contains(s.sources, source{})
}

// otherPipeline returns another recipe and its pipeline, for a step that reads that recipe's inputs but not its output.
// If the recipe is not in the tree, otherPipeline records an unresolved reference and returns nil.
func (r *inputResolver) otherPipeline(id string) (*Recipe, []step) {
	other := r.tree.byID[recipeID(id)]
	if other == nil {
		r.addUnresolved("no recipe " + id)
		return nil, nil
	}
	return other, r.pipeline(other)
}

// addSpineSourcesOf adds the sources of another recipe's first resolve_spine step.
func (r *inputResolver) addSpineSourcesOf(id string) {
	other, pipeline := r.otherPipeline(id)
	first := slices.IndexFunc(pipeline, func(s step) bool { return s.Name == "resolve_spine" })
	if first < 0 {
		return
	}
	for _, source := range pipeline[first].sources {
		if source.usesDiscovery() {
			r.discover(pipeline[first], cmp.Or(source.EntityType, other.entity.Kind))
		} else if source.RecipeID != "" {
			r.IDs = append(r.IDs, recipeID(source.RecipeID))
		}
	}
}

// addLinkedSourcesOf adds the recipes that another recipe's link_by_id steps discover.
func (r *inputResolver) addLinkedSourcesOf(id string) {
	_, pipeline := r.otherPipeline(id)
	for _, step := range pipeline {
		if step.Name == "link_by_id" && step.AutoDiscover {
			r.discover(step, cmp.Or(step.EntityType, "parcel"))
		}
	}
}

// discover adds the recipes of an entity type that a step finds by auto-discovery.
func (r *inputResolver) discover(step step, entityType string) {
	missing := fmt.Sprintf("no %s recipe for its step %s", cmp.Or(entityType, "typed"), step.Name)
	if entityType == "" || !r.consumer.Scope.Covers(r.unit) {
		r.addUnresolved(missing)
		return
	}
	withLayer := r.parcelRecipesWithLayer(entityType)
	switch step.Name {
	case "resolve_spine", "union_spine_sources", "link_by_id":
		// These steps read every recipe that they discover.
		r.add(withLayer...)
		for _, candidate := range r.discoverableRecipes(entityType) {
			if candidate.Scope != r.consumer.Scope && !step.skipsSupplement(candidate) {
				r.add(candidate)
			}
		}
		return
	}
	// The other steps read one recipe, and each has its own rule for choosing. For example, link_to_reference skips
	// recipes whose files have no geometry. So every candidate is a possible input, and the preferred one a certain input.
	r.addPossible(r.standaloneRecipes(entityType))
	best := r.tree.bestRecipe(entityType, Ingest, r.unit, func(*Recipe) bool { return true })
	if best == nil && len(withLayer) > 0 {
		slices.SortStableFunc(withLayer, compareRecipeVersions)
		best = withLayer[len(withLayer)-1]
	}
	r.require(best, missing)
}

// skipsSupplement reports whether a recipe is a kind of supplement that the step does not read.
func (s step) skipsSupplement(recipe *Recipe) bool {
	if recipe.isSupplement && s.Name != "link_by_id" {
		return true
	}
	return recipe.hasSupplementKey && !s.SupplementOnly
}

// standaloneRecipes returns the discoverable recipes of a type that are not supplements.
func (r *inputResolver) standaloneRecipes(entityType string) []*Recipe {
	return slices.DeleteFunc(r.discoverableRecipes(entityType), func(recipe *Recipe) bool { return recipe.isSupplement })
}

// parcelRecipesWithLayer returns the discoverable parcel recipes that have an additional layer of a type.
func (r *inputResolver) parcelRecipesWithLayer(entityType string) []*Recipe {
	var found []*Recipe
	for _, recipe := range r.discoverableRecipes("parcel") {
		if slices.ContainsFunc(recipe.Tables[1:], func(layer *Table) bool { return layer.Entity.Kind == entityType }) {
			found = append(found, recipe)
		}
	}
	return found
}

// discoverableRecipes returns the ingest recipes of a type that auto-discovery finds for the unit, each in its newest
// version. The versions of a transaction source cover different years, so all of those are returned.
func (r *inputResolver) discoverableRecipes(entityType string) []*Recipe {
	var found []*Recipe
	for _, recipe := range r.tree.byType[entityType] {
		if recipe.Stage != Ingest || recipe.excludedFromDiscovery {
			continue
		}
		if recipe.Scope == Global || !recipe.Scope.Covers(r.unit) {
			continue
		}
		if entityType != "transaction" {
			// byType lists older versions first.
			found = slices.DeleteFunc(found, recipe.isVersionOf)
		}
		found = append(found, recipe)
	}
	return found
}

// isVersionOf reports whether two recipes of one entity type differ at most in their version.
func (r *Recipe) isVersionOf(other *Recipe) bool {
	return r.Scope == other.Scope && r.entity.Source == other.entity.Source && r.suffix == other.suffix
}
