package merge

import (
	"fmt"
	"slices"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/recipe"
)

// upgradeRemedy is the advice in the errors about values that only openplaces can compute.
const upgradeRemedy = "roll these partitions up with openplaces once, which brings the output up to date"

// upgrade renames a source's legacy columns, as openplaces does.
// It fails if openplaces would also compute values, because the scrubber cannot run a recipe's transformations.
func (m *merger) upgrade(source *source) error {
	name := source.table.Name()
	for _, rename := range m.Upgrade.Renames {
		if !source.schema.Has(rename.Old) || slices.Contains(source.schema.Index, rename.Old) {
			continue
		}
		switch {
		case source.schema.Has(rename.New):
			return fmt.Errorf("%s has both %q and %q, but the recipe's legacy_columns rename one to the other: %s",
				name, rename.Old, rename.New, upgradeRemedy)
		case rename.Old == frame.Geometry || rename.New == frame.Geometry:
			return fmt.Errorf("the recipe's legacy_columns rename the geometry of %s: %s", name, upgradeRemedy)
		case m.Upgrade.Patterns:
			return fmt.Errorf("%s has the legacy column %q, and so needs the recipe's transformation_patterns: %s",
				name, rename.Old, upgradeRemedy)
		}
		source.table.Rename(rename.Old, rename.New)
		source.schema = source.table.Schema
		source.renamed = true
	}
	for _, transformation := range m.Upgrade.Transformations {
		if source.rows > 0 && appliesTo(transformation, source.schema) && !source.schema.Has(transformation.Output) {
			return fmt.Errorf("%s lacks column %q, which the recipe's transformations compute after its legacy_columns: %s",
				name, transformation.Output, upgradeRemedy)
		}
	}
	return nil
}

// appliesTo reports whether openplaces runs a transformation on a table. It skips one if the table has none of its inputs.
func appliesTo(transformation recipe.Transformation, schema frame.Schema) bool {
	return len(transformation.Inputs) == 0 || slices.ContainsFunc(transformation.Inputs, schema.Has)
}

// splitComputedColumns returns the positions of the columns that identify a row, and the positions of the columns
// that openplaces computes from other columns.
func (m *merger) splitComputedColumns() (keys, computed []int) {
	for position, column := range m.schema.Columns {
		if m.isComputed(column.Name) {
			computed = append(computed, position)
		} else {
			keys = append(keys, position)
		}
	}
	return keys, computed
}

// isComputed reports whether the first transformation that writes a column computes it from other columns only.
func (m *merger) isComputed(name string) bool {
	for _, transformation := range m.Upgrade.Transformations {
		if transformation.Output == name && appliesTo(transformation, m.schema) {
			return len(transformation.Inputs) > 0 && !slices.Contains(transformation.Inputs, name)
		}
	}
	return false
}
