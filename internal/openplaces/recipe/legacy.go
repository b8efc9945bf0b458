package recipe

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// legacyFile holds the keys behind an Upgrade. They are decoded only for a roll-up, so that a mistake in them stops nothing else.
type legacyFile struct {
	Columns         yaml.Node `yaml:"legacy_columns"`
	Transformations yaml.Node `yaml:"transformations"`
	Patterns        yaml.Node `yaml:"transformation_patterns"`
}

// Upgrade is what openplaces does to each table that goes into a roll-up of partitions. The zero value does nothing.
type Upgrade struct {
	// Renames are the legacy_columns, in order.
	Renames []Rename
	// Transformations run again after the renames.
	Transformations []Transformation
	// Patterns says that transformation_patterns do too.
	Patterns bool
}

// Rename gives a column its present name.
type Rename struct{ Old, New string }

// Transformation computes a column. One that names no inputs may read any column.
type Transformation struct {
	Output string
	Inputs []string
}

// UnmarshalYAML takes both ways to name the inputs.
func (t *Transformation) UnmarshalYAML(node *yaml.Node) error {
	var keys struct {
		Output string   `yaml:"output"`
		Input  string   `yaml:"input"`
		Inputs []string `yaml:"inputs"`
	}
	err := node.Decode(&keys)
	t.Output, t.Inputs = keys.Output, keys.Inputs
	if keys.Inputs == nil && keys.Input != "" {
		t.Inputs = []string{keys.Input}
	}
	return err
}

// Upgrade reads the table's legacy_columns, and the transformations that they set off.
func (t *Table) Upgrade() (upgrade Upgrade, err error) {
	columns := dealias(&t.legacy.Columns)
	var present map[string]string
	if !isNull(columns) {
		err = columns.Decode(&present)
	}
	for old := range entries(columns) {
		if present[old] == "" && err == nil {
			err = fmt.Errorf("%q has no new name", old)
		}
		upgrade.Renames = append(upgrade.Renames, Rename{old, present[old]})
	}
	if len(upgrade.Renames) > 0 && !isNull(&t.legacy.Transformations) {
		err = errors.Join(err, t.legacy.Transformations.Decode(&upgrade.Transformations))
		upgrade.Patterns = len(upgrade.Transformations) > 0 && len(dealias(&t.legacy.Patterns).Content) > 0
	}
	if err != nil {
		return Upgrade{}, fmt.Errorf("%s: legacy_columns must be lines of `old: new`, and transformations a list of steps: %w", t.Recipe.File, err)
	}
	return upgrade, nil
}
