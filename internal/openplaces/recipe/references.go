package recipe

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// recipeID reads a reference, which may be spelled as a file name.
func recipeID(reference string) string {
	return strings.TrimSuffix(strings.TrimSpace(reference), ".yaml")
}

// rootReferences returns the recipes that a recipe names outside its pipeline.
func rootReferences(root *yaml.Node, keys *recipeFile) []string {
	search := referenceSearch{seen: map[*yaml.Node]bool{}}
	search.add(keys.EntityRecipe)
	search.add(keys.ImageRecipe)
	for key, value := range entries(root) {
		if key != "recipe_id" && key != "pipeline" && key != "pipeline_patch" {
			search.entry(key, value)
		}
	}
	return search.found
}

// references returns the recipes that are named at any depth of a node.
func references(node *yaml.Node) []string {
	search := referenceSearch{seen: map[*yaml.Node]bool{}}
	search.walk(node)
	return search.found
}

type referenceSearch struct {
	found []string
	// seen keeps aliases from multiplying the work.
	seen map[*yaml.Node]bool
}

func (s *referenceSearch) add(reference string) {
	if id := recipeID(reference); id != "" {
		s.found = append(s.found, id)
	}
}

func (s *referenceSearch) walk(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode || s.seen[node] || isDisabledStep(node) {
		return
	}
	s.seen[node] = true
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			s.walk(dealias(item))
		}
	}
	for key, value := range entries(node) {
		s.entry(key, value)
	}
}

func (s *referenceSearch) entry(key string, value *yaml.Node) {
	switch {
	case strings.HasSuffix(key, "crosswalk") && isNull(child(value, "admin_recipe_id")):
		// A crosswalk is a lookup table beside the recipe, not an output.
	case value.ShortTag() == "!!str" && (key == "recipe_id" || strings.HasSuffix(key, "_recipe_id")):
		s.add(value.Value)
	default:
		s.walk(value)
	}
}

func isDisabledStep(node *yaml.Node) bool {
	enabled, flag := true, child(node, "enabled")
	return !isNull(flag) && !isNull(child(node, "step")) && flag.Decode(&enabled) == nil && !enabled
}
