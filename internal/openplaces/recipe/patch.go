package recipe

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"scrubber/internal/textfile"
)

// patchOperation is one entry of a pipeline_patch. Exactly one of the first six keys names the step to change.
type patchOperation struct {
	Set          string `yaml:"set"`
	Extend       string `yaml:"extend"`
	InsertBefore string `yaml:"insert_before"`
	InsertAfter  string `yaml:"insert_after"`
	Replace      string `yaml:"replace"`
	Remove       string `yaml:"remove"`

	Occurrence int       `yaml:"occurrence"`
	Step       yaml.Node `yaml:"step"`
	Params     yaml.Node `yaml:"params"`
	Key        string    `yaml:"key"`
	Values     yaml.Node `yaml:"values"`
}

// patchedPipeline returns a recipe's pipeline with the patches for a unit applied,
// and the recipes that those patches name outside their operations.
func (t *Tree) patchedPipeline(r *Recipe, unit AdminID) (pipeline []step, references []string, err error) {
	pipeline = r.pipeline
	for _, patch := range t.patches[r.ID] {
		if !patch.Scope.Covers(unit) {
			continue
		}
		for _, operation := range patch.patchOperations {
			pipeline, err = operation.apply(slices.Clone(pipeline))
			if err != nil {
				return r.pipeline, references, fmt.Errorf("patch %s does not apply: %w", patch.ID, err)
			}
		}
		references = append(references, patch.references...)
	}
	return pipeline, references, nil
}

func (o patchOperation) apply(pipeline []step) ([]step, error) {
	index, err := o.findStep(pipeline)
	if err != nil {
		return nil, err
	}
	if o.Remove != "" {
		return slices.Delete(pipeline, index, index+1), nil
	}
	node, err := o.newStep(pipeline[index].node)
	if err != nil {
		return nil, err
	}
	changed, err := parseStep(node)
	switch {
	case err != nil:
		return nil, err
	case o.InsertBefore != "":
		return slices.Insert(pipeline, index, changed), nil
	case o.InsertAfter != "":
		return slices.Insert(pipeline, index+1, changed), nil
	}
	pipeline[index] = changed
	return pipeline, nil
}

// findStep returns the index of the step that the operation applies to.
func (o patchOperation) findStep(pipeline []step) (int, error) {
	names := slices.DeleteFunc([]string{o.Set, o.Extend, o.InsertBefore, o.InsertAfter, o.Replace, o.Remove},
		func(name string) bool { return name == "" })
	if len(names) != 1 {
		return 0, errors.New("each entry needs exactly one of set, extend, insert_before, insert_after, replace and remove")
	}
	var indexes []int
	for i := range pipeline {
		if pipeline[i].Name == names[0] {
			indexes = append(indexes, i)
		}
	}
	switch {
	case o.Occurrence == 0 && len(indexes) == 1:
		return indexes[0], nil
	case o.Occurrence >= 1 && o.Occurrence <= len(indexes):
		return indexes[o.Occurrence-1], nil
	}
	return 0, fmt.Errorf("the step %q occurs %d times: check its name and `occurrence`", names[0], len(indexes))
}

// newStep returns the YAML of the step that the operation inserts, or puts in place of old.
func (o patchOperation) newStep(old *yaml.Node) (*yaml.Node, error) {
	switch {
	case o.Set != "":
		for key, value := range mapEntries(textfile.ResolveAlias(&o.Params)) {
			old = withChild(old, key, value)
		}
		return old, nil
	case o.Extend != "":
		list := child(old, o.Key)
		if !isNull(list) && list.Kind != yaml.SequenceNode {
			return nil, fmt.Errorf("%s.%s is not a list", o.Extend, o.Key)
		}
		longer := slices.Concat(list.Content, textfile.ResolveAlias(&o.Values).Content)
		return withChild(old, o.Key, &yaml.Node{Kind: yaml.SequenceNode, Content: longer}), nil
	case textfile.ResolveAlias(&o.Step).Kind != yaml.MappingNode:
		return nil, errors.New("an insertion or replacement needs a `step` map")
	}
	return &o.Step, nil
}
