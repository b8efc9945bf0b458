package iceberg_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/iceberg"
	"scrubber/internal/policy"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
	"scrubber/s3scan"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var orders = iceberg.Name{"shop", "orders"}

// scene is a warehouse with the table shop.orders in the folder t, and the settings to reach it.
type scene struct {
	*icebergenv.Warehouse
	t        *testing.T
	table    *icebergenv.Table
	catalog  iceberg.Catalog
	endpoint string
	options  iceberg.Options
}

func newScene(t *testing.T, w *icebergenv.Warehouse, formatVersion, commits int) *scene {
	s := &scene{Warehouse: w, t: t, options: iceberg.Options{MinAge: iceberg.DefaultMinAge}}
	s.table, s.catalog = w.NewTable("shop.orders", "t", formatVersion, commits), iceberg.Catalog{URI: w.SQLite(), Name: "default"}
	if w.Bucket != nil {
		s.endpoint = w.Bucket.Endpoint
	}
	return s
}

func onS3(t *testing.T) *scene   { return newScene(t, icebergenv.OnS3(t), 2, 3) }
func onDisk(t *testing.T) *scene { return newScene(t, icebergenv.OnDisk(t), 2, 3) }

// through switches to another kind of catalog. The hook, if any, sees the requests to it.
func (s *scene) through(kind string, hook func(*testenv.Call)) {
	proxied := func(url string) string {
		if hook == nil {
			return url
		}
		return testenv.NewProxy(s.t, url, hook).URL
	}
	switch kind {
	case "rest":
		s.catalog = iceberg.Catalog{URI: proxied(s.ServeREST()), Token: icebergenv.Token}
	case "glue":
		s.t.Setenv("AWS_ENDPOINT_URL_GLUE", proxied(s.ServeGlue()))
		s.catalog = iceberg.Catalog{URI: "glue"}
	}
}

func forEachCatalog(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range []string{"sqlite", "rest", "glue"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func (s *scene) watchS3(hook func(*testenv.Call)) {
	s.endpoint = testenv.NewProxy(s.t, s.Bucket.Endpoint, hook).URL
}

func (s *scene) opener(ctx context.Context, location string) (store.Store, error) {
	return store.Open(ctx, &store.Connection{Connection: s3scan.Connection{Endpoint: s.endpoint}}, location)
}

func (s *scene) open() *iceberg.Maintainer {
	opened, err := iceberg.Open(s.t.Context(), s.catalog, s.opener)
	require.NoError(s.t, err)
	s.t.Cleanup(opened.Close)
	return opened
}

func (s *scene) orphans() iceberg.Task { return s.open().Orphans(s.t.Context(), orders, s.options) }
func (s *scene) drop() iceberg.Task    { return s.open().Drop(s.t.Context(), orders, s.options) }
func (s *scene) rewrite() iceberg.Task {
	return s.open().RewriteManifests(s.t.Context(), orders, 0, s.options)
}

func (s *scene) exclude(glob string) {
	var err error
	s.options.Policy, err = policy.New(policy.Settings{Exclusions: []policy.Exclusion{{Text: glob}}})
	require.NoError(s.t, err)
}

// stray writes old files that nothing names.
func (s *scene) stray(keys ...string) {
	for _, key := range keys {
		s.Put(key, "stray", icebergenv.Old)
	}
}

func carryOut(ctx context.Context, task iceberg.Task, allowed bool) {
	options := purge.Options{AutoPurge: allowed}
	purge.Inspect(ctx, options, task.Task)
	purge.Execute(ctx, options, task.Task)
	if allowed && task.Rewrite != nil {
		task.Rewrite(ctx)
	}
}

// execute carries a task out and returns the files that went.
func (s *scene) execute(task iceberg.Task) []string {
	before := s.Keys()
	s.options.Policy.Exclude(task.Plan)
	carryOut(s.t.Context(), task, true)
	return s.Gone(before)
}

// expectGone demands a clean run that deletes these files and no other.
func (s *scene) expectGone(task iceberg.Task, keys ...string) *finding.Plan {
	s.t.Helper()
	gone := s.execute(task)
	require.Empty(s.t, task.Plan.Failure)
	require.Empty(s.t, task.Plan.Refusals)
	require.ElementsMatch(s.t, keys, gone)
	return task.Plan
}

func (s *scene) expectRefusal(task iceberg.Task, words string) {
	s.t.Helper()
	pointer := s.Pointer("shop.orders")
	require.Empty(s.t, s.execute(task))
	require.Empty(s.t, task.Plan.Failure)
	require.Contains(s.t, strings.Join(task.Plan.Refusals, "\n"), words)
	require.Equal(s.t, pointer, s.Pointer("shop.orders"))
}

func (s *scene) expectFailure(task iceberg.Task, words string) {
	s.t.Helper()
	require.Empty(s.t, s.execute(task))
	require.Contains(s.t, task.Plan.Failure, words)
}

func rowOf(t *testing.T, plan *finding.Plan, path string) finding.Finding {
	t.Helper()
	for _, row := range plan.Findings {
		if row.Path == path {
			return row
		}
	}
	require.Failf(t, "no such row", "%s is not in %v", path, plan.Findings)
	return finding.Finding{}
}

func TestParseName(t *testing.T) {
	for _, good := range []string{"a.b", "a.b.c", "a.*", " a.b "} {
		name, err := iceberg.ParseName(good)
		require.NoError(t, err)
		assert.Equal(t, strings.TrimSpace(good), name.String())
	}
	for _, bad := range []string{"", "a", "*", "a.", ".b", "a..b", "*.b", "a.b*", "*.*"} {
		_, err := iceberg.ParseName(bad)
		assert.ErrorContains(t, err, "NAMESPACE.TABLE", bad)
	}
}
