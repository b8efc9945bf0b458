package merge

import (
	"fmt"
	"slices"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/recipe"
)

// upgradeRemedy ends the refusals of what only openplaces can compute.
const upgradeRemedy = "roll these partitions up with openplaces once, which brings the output up to date"

// upgrade renames a source's legacy columns. It fails where openplaces would go on to compute values.
func (r *run) upgrade(s *source) error {
	for _, rename := range r.Upgrade.Renames {
		if !s.schema.Has(rename.Old) || slices.Contains(s.schema.Index, rename.Old) {
			continue
		}
		switch {
		case s.schema.Has(rename.New):
			return fmt.Errorf("%s has both %q and %q, which the recipe's legacy_columns make one: %s", s.table.Name(), rename.Old, rename.New, upgradeRemedy)
		case rename.Old == frame.Geometry || rename.New == frame.Geometry:
			return fmt.Errorf("the recipe's legacy_columns rename the geometry of %s: %s", s.table.Name(), upgradeRemedy)
		case r.Upgrade.Patterns:
			return fmt.Errorf("%s has the legacy column %q, and so needs the recipe's transformation_patterns: %s", s.table.Name(), rename.Old, upgradeRemedy)
		}
		s.table.Rename(rename.Old, rename.New)
		s.schema, s.renamed = s.table.Schema, true
	}
	for _, step := range r.Upgrade.Transformations {
		if s.rows > 0 && applies(step, s.schema) && !s.schema.Has(step.Output) {
			return fmt.Errorf("%s lacks column %q, which the recipe's transformations compute after its legacy_columns: %s", s.table.Name(), step.Output, upgradeRemedy)
		}
	}
	return nil
}

// applies is false for a transformation that openplaces skips, since the table has none of its inputs.
func applies(step recipe.Transformation, schema frame.Schema) bool {
	return len(step.Inputs) == 0 || slices.ContainsFunc(step.Inputs, schema.Has)
}

// identifying returns the positions of the columns that tell rows apart, and of those that openplaces computes from them again.
func (r *run) identifying() (own, computed []int) {
	for i, column := range r.schema.Columns {
		first := slices.IndexFunc(r.Upgrade.Transformations, func(step recipe.Transformation) bool {
			return step.Output == column.Name && applies(step, r.schema)
		})
		if first >= 0 && len(r.Upgrade.Transformations[first].Inputs) > 0 && !slices.Contains(r.Upgrade.Transformations[first].Inputs, column.Name) {
			computed = append(computed, i)
		} else {
			own = append(own, i)
		}
	}
	return own, computed
}
