package aggregate

import (
	"cmp"
	"maps"
	"slices"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/group"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/usage"
)

// newGrouping resolves the column names and functions of a request against its input table.
// It adds the columns of the result, the columns that are left out, and any warnings to result.
func (r Rows) newGrouping(source *table.Table, result *RowsResult) (group.Grouping, error) {
	keys, err := r.keyColumns(source)
	if err != nil {
		return group.Grouping{}, err
	}
	sortBy, err := r.sortColumn(source, result)
	if err != nil {
		return group.Grouping{}, err
	}
	rules, err := r.registryRules(source.Schema, keys, result)
	if err != nil {
		return group.Grouping{}, err
	}
	grouping := group.Grouping{Table: source, By: keys, SortBy: sortBy, Rules: rules}
	if err := r.addListRules(&grouping, result); err != nil {
		return group.Grouping{}, err
	}
	for _, rule := range grouping.Rules {
		result.Columns = append(result.Columns, ColumnRule{Name: rule.Name, Function: rule.Function})
	}
	return grouping, nil
}

// findColumn finds a column by its stored name, or else by the label that pandas shows.
func findColumn(schema frame.Schema, name string) (frame.Column, bool) {
	if column, found := schema.Column(name); found {
		return column, true
	}
	for _, column := range schema.Columns {
		if name != "" && column.Label() == name {
			return column, true
		}
	}
	return frame.Column{}, false
}

// rulePosition returns the position of the rule for the named result column, or -1.
func rulePosition(rules []group.Rule, name string) int {
	return slices.IndexFunc(rules, func(rule group.Rule) bool { return rule.Name == name })
}

// keyColumns returns the distinct columns that --by names.
func (r Rows) keyColumns(source *table.Table) ([]frame.Column, error) {
	var keys []frame.Column
	for _, name := range r.By {
		key, found := findColumn(source.Schema, name)
		switch {
		case !found:
			return nil, usage.Errorf("--by: %s has no column %q: scrubber aggregate inspect lists them", source.Name(), name)
		case !key.Sortable():
			return nil, usage.Errorf("--by: column %q of %s is %s, which cannot be a key",
				name, source.Name(), key.TypeName())
		case frame.Position(keys, key.Name) < 0:
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// sortColumn returns the column that orders the rows within a group: the one that --sort-by names, or else the geometry.
// It returns nil if the table has neither.
func (r Rows) sortColumn(source *table.Table, result *RowsResult) (*frame.Column, error) {
	if column, found := findColumn(source.Schema, r.SortBy); found {
		if !column.Sortable() && column.Geo == nil {
			return nil, usage.Errorf("--sort-by: column %q of %s is %s, which cannot be sorted",
				r.SortBy, source.Name(), column.TypeName())
		}
		return &column, nil
	}
	var fallback *frame.Column
	consequence := "rows keep the file's order"
	if geometry, found := source.Schema.PrimaryGeometry(); found {
		fallback = &geometry
		consequence = "the largest geometry comes first"
	}
	if r.SortBy != "" {
		result.warnf("--sort-by: %s has no column %q, so %s", source.Name(), r.SortBy, consequence)
	}
	return fallback, nil
}

// registryRules returns a rule for each column that the registry has a function for, except the keys and the index.
// --function can change the function of such a column, but does not add a column.
func (r Rows) registryRules(schema frame.Schema, keys []frame.Column, result *RowsResult) ([]group.Rule, error) {
	var rules []group.Rule
	for _, column := range schema.Columns {
		if frame.Position(keys, column.Name) >= 0 {
			continue
		}
		attribute, _ := r.Registry.Lookup(column.Name)
		if attribute.Aggregation == "" || slices.Contains(schema.Index, column.Name) {
			result.LeftOut = append(result.LeftOut, column.Name)
			continue
		}
		function := cmp.Or(r.Functions[column.Name], r.Function)
		if function == "" {
			var err error
			function, err = group.ParseFunction(attribute.Aggregation)
			if err != nil {
				return nil, usage.Errorf("%s, attribute %s: %w, with --function %s=FUNCTION",
					r.Registry.File, attribute.Name, err, column.Name)
			}
			if function == group.Join && attribute.Name == "address" {
				function = group.JoinAddresses
			}
		}
		rules = append(rules, group.Rule{Name: column.Name, From: column, Function: function})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Functions)) {
		if rulePosition(rules, name) < 0 {
			result.warnf("--function: %q is no column that the registry aggregates, so the result does not have it", name)
		}
	}
	return rules, nil
}

// addListRules adds a rule for COLUMN_list for each column that --list names.
func (r Rows) addListRules(grouping *group.Grouping, result *RowsResult) error {
	for _, name := range r.List {
		column, found := findColumn(grouping.Table.Schema, name)
		if !found {
			result.warnf("--list: %s has no column %q", grouping.Table.Name(), name)
			continue
		}
		listName := name + "_list"
		existing := rulePosition(grouping.Rules, listName)
		takenByRule := existing >= 0 && grouping.Rules[existing].From.Name != column.Name
		takenByKey := frame.Position(grouping.By, listName) >= 0
		if takenByRule || takenByKey {
			return usage.Errorf("--list %s: the result already has a column %q", name, listName)
		}
		if existing < 0 {
			grouping.Rules = append(grouping.Rules, group.Rule{Name: listName, From: column, Function: group.List})
		}
	}
	return nil
}
