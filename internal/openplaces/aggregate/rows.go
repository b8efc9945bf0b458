package aggregate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/group"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// rowsKey marks a file as a result of Rows, which a rerun may overwrite. Its value is the version of this mark.
const rowsKey = "scrubber:aggregate_rows"

// Rows is a group-by of one table.
type Rows struct {
	Input, Output table.Files
	Registry      *recipe.Registry
	By            []string
	// Function, if set, replaces the registry's for every column, and Functions for some.
	Function  group.Function
	Functions map[string]group.Function
	SortBy    string
	// List names the columns that get a list of each group's values as well.
	List []string
	// AutoPurge says that the task will be carried out.
	AutoPurge bool
}

// RowsResult is what Rows did.
type RowsResult struct {
	// Output is empty if nothing was written.
	Output string `json:"output,omitempty"`
	Rows   int64  `json:"rows"`
	Groups int64  `json:"groups"`
	// Columns holds the function behind each column of the result, in order.
	Columns  []ColumnRule `json:"columns"`
	LeftOut  []string     `json:"left_out,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	// Journal is where the purge recorded that the result took the place of another file.
	Journal string `json:"journal,omitempty"`
	// Refusal is why that file stays, so that there is no result.
	Refusal string `json:"refusal,omitempty"`
}

// ColumnRule says how a column of the result was made.
type ColumnRule struct {
	Name     string         `json:"name"`
	Function group.Function `json:"function"`
}

// Run writes the result and fills in its description. If that destroys a file which is no earlier result,
// it does so only when the purge carries out the task that it returns.
func (r Rows) Run(ctx context.Context, result *RowsResult) (*purge.Task, error) {
	input, err := r.Input.Open(ctx)
	if err != nil {
		return nil, err
	}
	*result = RowsResult{Rows: input.Rows, Columns: []ColumnRule{}}
	grouping, err := r.grouping(input, result)
	if err != nil {
		return nil, err
	}
	if len(grouping.Rules) == 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("nothing was written: the registry has a function for no column of %s. Check --registry, or use --list", input.Name()))
		return nil, nil
	}
	if err := r.checkOutput(); err != nil {
		return nil, err
	}
	if !r.Output.Exists() || r.outputIsEarlierResult(ctx) {
		return nil, r.write(ctx, grouping, result)
	}
	if !r.AutoPurge {
		return nil, usage.Errorf("--output %s exists, and is not an earlier result: name another file, or pass --auto-purge to overwrite it", r.Output.Name())
	}
	row := newFinding(Overwritten, "it is the --output, and no earlier result", []store.Object{r.Output.Main})
	row.Action = finding.WouldDelete
	plan := &finding.Plan{Kind: finding.Recipes, Stage: RowsStage, Root: r.Output.Store.URL(), Findings: []finding.Finding{row}}
	write := overwrites{row.Path: func(held context.Context) error { return r.write(held, grouping, result) }}
	return new(write.addTo(purge.Task{Plan: plan, Store: r.Output.Store, Surveyor: originals{}, Scope: purge.SpanScope([]string{row.Path})})), nil
}

func (r Rows) write(ctx context.Context, grouping group.Grouping, result *RowsResult) error {
	r.Output.SweepDrafts()
	draft, err := grouping.Draft(ctx, r.Output, map[string]string{rowsKey: "1"})
	if err != nil {
		return err
	}
	defer draft.Discard()
	if err := r.Input.CheckUnchanged(ctx); err != nil {
		return err
	}
	if _, err := draft.Commit(ctx); err != nil {
		return err
	}
	if draft.NullKeys > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("%d row(s) have a null key in %s and are dropped", draft.NullKeys, strings.Join(r.By, " or ")))
	}
	result.Output, result.Groups = r.Output.Name(), draft.Rows()
	return nil
}

func (r Rows) checkOutput() error {
	// Two paths may lead to one file, so compare what is stored.
	if r.Input.Main.ETag == r.Output.Main.ETag && strings.EqualFold(path.Base(r.Input.Key), path.Base(r.Output.Key)) {
		return usage.Errorf("--output %s is the input: name another file", r.Output.Name())
	}
	if _, sidecar := dataroot.MainKey(r.Output.Key); sidecar {
		return usage.Errorf("--output %s would be taken for the geometry of another table: choose a name that does not end in _geo", r.Output.Name())
	}
	if sidecars := r.Output.Sidecars(); len(sidecars) > 0 {
		return usage.Errorf("--output %s has the sidecar %s, whose geometry readers would join to the result: name another file", r.Output.Name(), path.Base(sidecars[0].Key))
	}
	return nil
}

func (r Rows) outputIsEarlierResult(ctx context.Context) bool {
	footer, err := dataroot.ReadFooter(ctx, r.Output.Store, r.Output.Main)
	return err == nil && footer.Value(rowsKey) != ""
}

// find takes the name that pandas shows, or the one that is stored.
func find(schema frame.Schema, name string) (frame.Column, bool) {
	if column, found := schema.Column(name); found {
		return column, true
	}
	if i := slices.IndexFunc(schema.Columns, func(c frame.Column) bool { return c.Label() == name }); i >= 0 && name != "" {
		return schema.Columns[i], true
	}
	return frame.Column{}, false
}

func (r Rows) grouping(input *table.Table, result *RowsResult) (g group.Grouping, err error) {
	g.Table = input
	for _, name := range r.By {
		key, found := find(input.Schema, name)
		switch {
		case !found:
			return g, usage.Errorf("--by: %s has no column %q: scrubber aggregate inspect lists them", input.Name(), name)
		case !key.Sortable():
			return g, usage.Errorf("--by: column %q of %s is %s, which cannot be a key", name, input.Name(), key.TypeName())
		case frame.Position(g.By, key.Name) < 0:
			g.By = append(g.By, key)
		}
	}
	if g.SortBy, err = r.lead(input, result); err != nil {
		return g, err
	}
	if g.Rules, err = r.registeredRules(input.Schema, g.By, result); err != nil {
		return g, err
	}
	for _, name := range r.List {
		column, found := find(input.Schema, name)
		rule := group.Rule{Name: name + "_list", From: column, Function: group.List}
		taken := slices.IndexFunc(g.Rules, func(other group.Rule) bool { return other.Name == rule.Name })
		switch {
		case !found:
			result.Warnings = append(result.Warnings, fmt.Sprintf("--list: %s has no column %q", input.Name(), name))
		case taken >= 0 && g.Rules[taken].From.Name != column.Name, frame.Position(g.By, rule.Name) >= 0:
			return g, usage.Errorf("--list %s: the result has a column %q already", name, rule.Name)
		case taken < 0:
			g.Rules = append(g.Rules, rule)
		}
	}
	for _, rule := range g.Rules {
		result.Columns = append(result.Columns, ColumnRule{rule.Name, rule.Function})
	}
	return g, nil
}

// lead returns the column that decides which row of a group is first, if there is one.
func (r Rows) lead(input *table.Table, result *RowsResult) (*frame.Column, error) {
	geometry, hasGeometry := input.Schema.PrimaryGeometry()
	if column, found := find(input.Schema, r.SortBy); found {
		if !column.Sortable() && column.Geo == nil {
			return nil, usage.Errorf("--sort-by: column %q of %s is %s, which has no order", r.SortBy, input.Name(), column.TypeName())
		}
		return &column, nil
	}
	instead, lead := "rows keep the file's order", (*frame.Column)(nil)
	if hasGeometry {
		instead, lead = "the largest geometry comes first", &geometry
	}
	if r.SortBy != "" {
		result.Warnings = append(result.Warnings, fmt.Sprintf("--sort-by: %s has no column %q, so %s", input.Name(), r.SortBy, instead))
	}
	return lead, nil
}

// registeredRules returns a rule for each column that the registry has a function for. An override adds no column.
func (r Rows) registeredRules(schema frame.Schema, keys []frame.Column, result *RowsResult) ([]group.Rule, error) {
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
			if function, err = group.ParseFunction(attribute.Aggregation); err != nil {
				return nil, usage.Errorf("%s, attribute %s: %w, with --function %s=FUNCTION", r.Registry.File, attribute.Name, err, column.Name)
			}
			if function == group.Join && attribute.Name == "address" {
				function = group.JoinAddresses
			}
		}
		rules = append(rules, group.Rule{Name: column.Name, From: column, Function: function})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Functions)) {
		if !slices.ContainsFunc(rules, func(rule group.Rule) bool { return rule.Name == name }) {
			result.Warnings = append(result.Warnings, fmt.Sprintf("--function: %q is no column that the registry aggregates, so the result does not have it", name))
		}
	}
	return rules, nil
}
