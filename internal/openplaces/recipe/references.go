package recipe

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"scrubber/internal/textfile"
)

// recipeID returns the ID in a reference to a recipe, which may be written as a file name.
func recipeID(reference string) string {
	return strings.TrimSuffix(strings.TrimSpace(reference), ".yaml")
}

// topLevelReferences returns the recipes that a recipe names outside its pipeline.
func topLevelReferences(root *yaml.Node, fields *recipeYAML) []string {
	search := referenceSearch{seen: map[*yaml.Node]bool{}}
	search.add(fields.EntityRecipe)
	search.add(fields.ImageRecipe)
	for key, value := range mapEntries(root) {
		if key != "recipe_id" && key != "pipeline" && key != "pipeline_patch" {
			search.visitEntry(key, value)
		}
	}
	return search.found
}

// findReferences returns the recipes that are named at any depth of a node.
func findReferences(node *yaml.Node) []string {
	search := referenceSearch{seen: map[*yaml.Node]bool{}}
	search.walk(node)
	return search.found
}

type referenceSearch struct {
	found []string
	// seen holds the visited nodes, so that a node with many aliases is searched only once.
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
			s.walk(textfile.ResolveAlias(item))
		}
	}
	for key, value := range mapEntries(node) {
		s.visitEntry(key, value)
	}
}

func (s *referenceSearch) visitEntry(key string, value *yaml.Node) {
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
	value := child(node, "enabled")
	if isNull(value) || isNull(child(node, "step")) {
		return false
	}
	enabled := true
	err := value.Decode(&enabled)
	return err == nil && !enabled
}
