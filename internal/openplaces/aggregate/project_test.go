package aggregate_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/tables"
	"scrubber/internal/usage"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// project is a recipe tree and an empty data root.
type project struct {
	*testing.T
	aggregate.Job
	registry *recipe.Registry
	recipes  string
}

func newProject(t *testing.T, recipeID string) *project {
	recipes, registryFile := tables.WriteRecipes(t, t.TempDir())
	tree, err := recipe.Load(recipes)
	require.NoError(t, err)
	chosen, err := tree.Get(recipeID)
	require.NoError(t, err)
	root, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	config, err := recipe.LoadConfig(recipe.ConfigSources{Recipes: recipes, Root: root.URL()})
	require.NoError(t, err)
	registry, err := recipe.LoadRegistry(registryFile, tree)
	require.NoError(t, err)
	job := aggregate.Job{
		Store:    root,
		Paths:    recipe.Paths{Tree: tree, Config: config},
		Table:    chosen.Main(),
		Progress: func(int64) {},
	}
	return &project{T: t, Job: job, registry: registry, recipes: recipes}
}

// Partitions runs Job.Partitions and then the purge.
func (p *project) Partitions(ctx context.Context, options aggregate.PartitionOptions) (*finding.Plan, error) {
	return p.purge(p.Job.Partitions(ctx, options))
}

// Files runs Job.Files and then the purge.
func (p *project) Files(ctx context.Context, options aggregate.FileOptions) (*finding.Plan, error) {
	return p.purge(p.Job.Files(ctx, options))
}

func (p *project) purge(task purge.Task, err error) (*finding.Plan, error) {
	if err == nil {
		purge.Execute(p.Context(), purge.Options{AutoPurge: p.AutoPurge}, task)
	}
	return task.Plan, err
}

func rows(columns string, lines ...string) tables.Table {
	return tables.Table{Columns: columns, Rows: lines}
}

func (p *project) key(partition string) string { return tables.Partition(p.Table.Recipe.ID, partition) }

// put writes a table, with a sidecar if it has a geometry.
func (p *project) put(key string, table tables.Table) {
	if strings.HasSuffix(table.Columns, ":square") {
		table.PutSplit(p, p.Store, key)
	} else {
		table.Put(p, p.Store, key)
	}
}

// requireTable requires that a table has the given header and rows.
func (p *project) requireTable(key string, lines ...string) {
	p.Helper()
	require.Equal(p, lines, tables.Read(p, p.Store, key))
}

func (p *project) footer(key string) map[string]string {
	return tables.ReadFile(p, p.Store, key).Footer
}

func (p *project) coverage(key string) string { return p.footer(key)[dataroot.CoverageKey] }

// contents returns every data file's content by its key.
func (p *project) contents() map[string]string {
	objects, err := store.All(p.Context(), p.Store, "data/")
	require.NoError(p, err)
	contents := map[string]string{}
	for _, object := range objects {
		body, _, err := p.Store.Read(p.Context(), object.Key, 1<<30)
		require.NoError(p, err)
		contents[object.Key] = string(body)
	}
	return contents
}

// requireFiles requires that the data root has exactly the given files.
func (p *project) requireFiles(keys ...string) {
	p.Helper()
	require.ElementsMatch(p, keys, slices.Collect(maps.Keys(p.contents())))
}

// requireSuccess requires that a run had no error, failure or refusal, and returns its plan.
func (p *project) requireSuccess(plan *finding.Plan, err error) *finding.Plan {
	p.Helper()
	require.NoError(p, err)
	require.Empty(p, plan.Failure)
	require.Empty(p, plan.Refusals)
	return plan
}

// requireStop requires that a run changes no file, and returns its usage error, failure or refusals.
func (p *project) requireStop(run func() (*finding.Plan, error)) string {
	p.Helper()
	before := p.contents()
	plan, err := run()
	require.Equal(p, before, p.contents())
	if err != nil {
		require.ErrorAs(p, err, new(usage.Error))
		return err.Error()
	}
	return plan.Failure + strings.Join(plan.Refusals, "")
}

var singleFile = aggregate.PartitionOptions{SingleFile: true}

func (p *project) rollUp() (*finding.Plan, error) { return p.Partitions(p.Context(), singleFile) }

func (p *project) mergeUnits() (*finding.Plan, error) {
	return p.Files(p.Context(), aggregate.FileOptions{})
}
