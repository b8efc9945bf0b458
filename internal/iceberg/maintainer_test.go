package iceberg_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/config"
	"scrubber/finding"
	"scrubber/internal/iceberg"
	"scrubber/internal/policy"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
	"scrubber/s3scan"
)

var defaultMinAge = config.Default().Iceberg.MinAge

func TestMain(m *testing.M) { testenv.Main(m) }

var orders = iceberg.Name{"shop", "orders"}

// scenario is a warehouse with the table shop.orders in the folder t, and the settings to reach it.
type scenario struct {
	*icebergenv.Warehouse
	t        *testing.T
	table    *icebergenv.Table
	catalog  iceberg.Catalog
	endpoint string
	options  iceberg.Options
}

func newScenario(t *testing.T, w *icebergenv.Warehouse, formatVersion, commits int) *scenario {
	s := &scenario{Warehouse: w, t: t, options: iceberg.Options{MinAge: defaultMinAge}}
	s.table = w.NewTable("shop.orders", "t", formatVersion, commits)
	s.catalog = iceberg.Catalog{URI: w.SQLite(), Name: "default"}
	if w.Bucket != nil {
		s.endpoint = w.Bucket.Endpoint
	}
	return s
}

func onS3(t *testing.T) *scenario   { return newScenario(t, icebergenv.OnS3(t), 2, 3) }
func onDisk(t *testing.T) *scenario { return newScenario(t, icebergenv.OnDisk(t), 2, 3) }

// useCatalog switches to another kind of catalog. The hook, if not nil, is called for each request to the catalog.
func (s *scenario) useCatalog(kind string, hook func(*testenv.Call)) {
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

func (s *scenario) proxyS3(hook func(*testenv.Call)) {
	s.endpoint = testenv.NewProxy(s.t, s.Bucket.Endpoint, hook).URL
}

func (s *scenario) opener(ctx context.Context, location string) (store.Store, error) {
	return store.Open(ctx, &store.Connection{Connection: s3scan.Connection{Endpoint: s.endpoint}}, location)
}

func (s *scenario) open() *iceberg.Maintainer {
	opened, err := iceberg.Open(s.t.Context(), s.catalog, s.opener)
	require.NoError(s.t, err)
	s.t.Cleanup(opened.Close)
	return opened
}

func (s *scenario) orphans() iceberg.Task { return s.open().Orphans(s.t.Context(), orders, s.options) }
func (s *scenario) drop() iceberg.Task    { return s.open().Drop(s.t.Context(), orders, s.options) }
func (s *scenario) rewrite() iceberg.Task {
	return s.open().RewriteManifests(s.t.Context(), orders, 0, s.options)
}

func (s *scenario) exclude(glob string) {
	var err error
	s.options.Policy, err = policy.New(policy.Settings{Exclusions: []policy.Exclusion{{Text: glob}}})
	require.NoError(s.t, err)
}

// putUnreferenced writes old files that no metadata references.
func (s *scenario) putUnreferenced(keys ...string) {
	for _, key := range keys {
		s.Put(key, "stray", icebergenv.Old)
	}
}

var (
	dryRun    = purge.Options{}
	autoPurge = purge.Options{AutoPurge: true}
)

func runTask(ctx context.Context, task iceberg.Task, options purge.Options) {
	purge.Inspect(ctx, options, task.Task)
	purge.Execute(ctx, options, task.Task)
	if options.AutoPurge && task.Rewrite != nil {
		task.Rewrite(ctx)
	}
}

// execute executes a task and returns the keys of the files that were deleted.
func (s *scenario) execute(task iceberg.Task) []string {
	before := s.Keys()
	s.options.Policy.Exclude(task.Plan)
	runTask(s.t.Context(), task, autoPurge)
	return s.Gone(before)
}

// expectDeleted executes a task, and requires that it succeeds and deletes exactly these files.
func (s *scenario) expectDeleted(task iceberg.Task, keys ...string) *finding.Plan {
	s.t.Helper()
	deleted := s.execute(task)
	require.Empty(s.t, task.Plan.Failure)
	require.Empty(s.t, task.Plan.Refusals)
	require.ElementsMatch(s.t, keys, deleted)
	return task.Plan
}

func (s *scenario) expectRefusal(task iceberg.Task, message string) {
	s.t.Helper()
	pointer := s.Pointer("shop.orders")
	require.Empty(s.t, s.execute(task))
	require.Empty(s.t, task.Plan.Failure)
	require.Contains(s.t, strings.Join(task.Plan.Refusals, "\n"), message)
	require.Equal(s.t, pointer, s.Pointer("shop.orders"))
}

func (s *scenario) expectFailure(task iceberg.Task, message string) {
	s.t.Helper()
	require.Empty(s.t, s.execute(task))
	require.Contains(s.t, task.Plan.Failure, message)
}

func findingAt(t *testing.T, plan *finding.Plan, path string) finding.Finding {
	t.Helper()
	for _, f := range plan.Findings {
		if f.Path == path {
			return f
		}
	}
	require.Failf(t, "no such finding", "%s is not in %v", path, plan.Findings)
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
