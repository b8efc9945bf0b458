package aggregate

import (
	"context"
	"fmt"
	"path"
	"strings"

	"scrubber/finding"
	"scrubber/internal/openplaces/aggregate/group"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// rowsResultKey is the footer entry that marks a file as a result of Rows, which a rerun can overwrite.
// Its value is the version of the entry's format.
const rowsResultKey = "scrubber:aggregate_rows"

// Rows describes a group-by of one table.
type Rows struct {
	Input, Output table.Files
	// Registry decides which columns the result has, and the default function of each.
	Registry *recipe.Registry
	// By names the key columns.
	By []string
	// Function, if set, replaces the registry's function for every column.
	Function group.Function
	// Functions replaces the function of single columns. It takes precedence over Function.
	Functions map[string]group.Function
	// SortBy names the column whose largest value comes first in a group.
	SortBy string
	// List names the columns for which the result also has a list of each group's values.
	List []string
	// AutoPurge is set if the purge will execute the task that Run returns.
	AutoPurge bool
}

// RowsResult describes the outcome of Rows.
type RowsResult struct {
	// Output is the location of the result. It is empty if nothing was written.
	Output string `json:"output,omitempty"`
	// Rows is the number of rows in the input, and Groups the number in the result.
	Rows   int64 `json:"rows"`
	Groups int64 `json:"groups"`
	// Columns lists the aggregated columns of the result, in order.
	Columns []ColumnRule `json:"columns"`
	// LeftOut names the input columns that were not aggregated.
	LeftOut  []string `json:"left_out,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Journal is the location of the purge's journal, if the result overwrote an unrelated file.
	Journal string `json:"journal,omitempty"`
	// Refusal is why that file was kept instead. No result was written then.
	Refusal string `json:"refusal,omitempty"`
}

func (r *RowsResult) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// ColumnRule names a column of the result and the function that computed it.
type ColumnRule struct {
	Name     string         `json:"name"`
	Function group.Function `json:"function"`
}

// Run writes the output and fills in result. It returns a nil task, unless the output would overwrite a file that is not
// an earlier result. In that case it writes nothing yet: the purge does, when it executes the returned task.
func (r Rows) Run(ctx context.Context, result *RowsResult) (*purge.Task, error) {
	inputTable, err := r.Input.Open(ctx)
	if err != nil {
		return nil, err
	}
	*result = RowsResult{Rows: inputTable.Rows, Columns: []ColumnRule{}}
	grouping, err := r.newGrouping(inputTable, result)
	if err != nil {
		return nil, err
	}
	if len(grouping.Rules) == 0 {
		result.warnf("nothing was written: the registry has no function for any column of %s. "+
			"Check --registry, or use --list", inputTable.Name())
		return nil, nil
	}
	if err := r.checkOutput(); err != nil {
		return nil, err
	}
	if !r.Output.Exists() || r.outputIsEarlierResult(ctx) {
		return nil, r.write(ctx, grouping, result)
	}
	if !r.AutoPurge {
		return nil, usage.Errorf("--output %s exists, and is not an earlier result: "+
			"name another file, or pass --auto-purge to overwrite it", r.Output.Name())
	}
	return r.overwriteTask(func(ctx context.Context) error { return r.write(ctx, grouping, result) }), nil
}

// overwriteTask returns the task in which the purge calls write to overwrite the existing output.
func (r Rows) overwriteTask(write func(context.Context) error) *purge.Task {
	found := newFinding(Overwritten, "it is the --output, and is not an earlier result", []store.Object{r.Output.Main})
	found.Action = finding.WouldDelete
	task := &purge.Task{
		Plan: &finding.Plan{
			Kind:     finding.Recipes,
			Stage:    RowsStage,
			Root:     r.Output.Store.URL(),
			Findings: []finding.Finding{found},
		},
		Store:    r.Output.Store,
		Surveyor: surveyor{},
		Scope:    purge.SpanScope([]string{found.Path}),
	}
	overwrites{found.Path: write}.addTo(task)
	return task
}

func (r Rows) write(ctx context.Context, grouping group.Grouping, result *RowsResult) error {
	r.Output.SweepDrafts()
	draft, err := grouping.Draft(ctx, r.Output, map[string]string{rowsResultKey: "1"})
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
		result.warnf("%d row(s) have a null key in %s and are dropped", draft.NullKeys, strings.Join(r.By, " or "))
	}
	result.Output = r.Output.Name()
	result.Groups = draft.Rows()
	return nil
}

// checkOutput rejects an output that is the input, that is a sidecar, or that has a sidecar.
func (r Rows) checkOutput() error {
	// Different paths can lead to the same file, so the file names and the ETags are compared.
	if r.Input.Main.ETag == r.Output.Main.ETag && strings.EqualFold(path.Base(r.Input.Key), path.Base(r.Output.Key)) {
		return usage.Errorf("--output %s is the input: name another file", r.Output.Name())
	}
	if isSidecar(r.Output.Key) {
		return usage.Errorf("--output %s would be read as the geometry of another table: "+
			"choose a name that does not end in _geo", r.Output.Name())
	}
	if sidecars := r.Output.Sidecars(); len(sidecars) > 0 {
		return usage.Errorf("--output %s has the sidecar %s, and readers would join its geometry to the result: "+
			"name another file", r.Output.Name(), path.Base(sidecars[0].Key))
	}
	return nil
}

func (r Rows) outputIsEarlierResult(ctx context.Context) bool {
	footer, err := dataroot.ReadFooter(ctx, r.Output.Store, r.Output.Main)
	return err == nil && footer.Value(rowsResultKey) != ""
}
