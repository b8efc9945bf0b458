package recipe

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"scrubber/internal/textfile"
)

// legacyYAML holds the keys that an Upgrade is built from.
// They are decoded only for a roll-up, so that a mistake in them does not stop other commands.
type legacyYAML struct {
	Columns         yaml.Node `yaml:"legacy_columns"`
	Transformations yaml.Node `yaml:"transformations"`
	Patterns        yaml.Node `yaml:"transformation_patterns"`
}

// Upgrade describes how openplaces updates the old columns of a partition before it adds the partition to a roll-up.
// The zero value changes nothing.
type Upgrade struct {
	// Renames are the legacy_columns, in order.
	Renames []Rename
	// Transformations run again after the renames.
	Transformations []Transformation
	// Patterns is true if transformation_patterns also run again.
	Patterns bool
}

// Rename gives a column its current name.
type Rename struct{ Old, New string }

// Transformation computes a column. A transformation that names no inputs may read any column.
type Transformation struct {
	Output string
	Inputs []string
}

// UnmarshalYAML accepts both `input` and `inputs`.
func (t *Transformation) UnmarshalYAML(node *yaml.Node) error {
	var keys struct {
		Output string   `yaml:"output"`
		Input  string   `yaml:"input"`
		Inputs []string `yaml:"inputs"`
	}
	err := node.Decode(&keys)
	t.Output = keys.Output
	t.Inputs = keys.Inputs
	if keys.Inputs == nil && keys.Input != "" {
		t.Inputs = []string{keys.Input}
	}
	return err
}

// Upgrade reads the table's legacy_columns, and the transformations that must run again after the renames.
func (t *Table) Upgrade() (upgrade Upgrade, err error) {
	columns := textfile.ResolveAlias(&t.legacy.Columns)
	var newNames map[string]string
	if !isNull(columns) {
		err = columns.Decode(&newNames)
	}
	for old := range mapEntries(columns) {
		if newNames[old] == "" && err == nil {
			err = fmt.Errorf("%q has no new name", old)
		}
		upgrade.Renames = append(upgrade.Renames, Rename{Old: old, New: newNames[old]})
	}
	if len(upgrade.Renames) > 0 && !isNull(&t.legacy.Transformations) {
		err = errors.Join(err, t.legacy.Transformations.Decode(&upgrade.Transformations))
		upgrade.Patterns = len(upgrade.Transformations) > 0 && len(textfile.ResolveAlias(&t.legacy.Patterns).Content) > 0
	}
	if err != nil {
		return Upgrade{}, fmt.Errorf("%s: legacy_columns must be lines of `old: new`, "+
			"and transformations a list of steps: %w",
			t.Recipe.File, err)
	}
	return upgrade, nil
}
