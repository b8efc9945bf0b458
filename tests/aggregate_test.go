package tests

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/store"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/tables"
	"scrubber/s3scan"
)

// rollUpShell is a shell with a recipe tree and a data root.
type rollUpShell struct {
	*shell
	store store.Store
	// flags name the root and the recipes.
	flags []string
}

func newRollUpShell(t *testing.T, root, endpoint string) *rollUpShell {
	r := &rollUpShell{shell: newShell(t)}
	recipes, _ := tables.WriteRecipes(t, r.Dir)
	var err error
	r.store, err = store.Open(t.Context(), &store.Connection{Connection: s3scan.Connection{Endpoint: endpoint}}, root)
	require.NoError(t, err)
	r.flags = []string{"--root", root, "--recipes", recipes}
	r.Env = []string{"AWS_ENDPOINT_URL=" + endpoint}
	return r
}

func onDiskAndS3(t *testing.T, test func(*testing.T, *rollUpShell)) {
	t.Run("disk", func(t *testing.T) { test(t, newRollUpShell(t, t.TempDir(), "")) })
	t.Run("s3", func(t *testing.T) {
		bucket := testenv.NewBucket(t)
		test(t, newRollUpShell(t, bucket.URL()+"/places", bucket.Endpoint))
	})
}

// with adds the flags for the root and the recipes to a command.
func (r *rollUpShell) with(args ...string) []string { return slices.Concat(args, r.flags) }

func (r *rollUpShell) keys() (keys []string) {
	objects, err := store.All(r.t.Context(), r.store, "data/")
	require.NoError(r.t, err)
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

func (r *rollUpShell) putMonth(month string, rows ...string) string {
	key := tables.Partition(tables.Monthly, month)
	tables.Table{Columns: "buyer,geometry:square", Rows: rows}.PutSplit(r.t, r.store, key)
	return key
}

var allMonths = tables.Partition(tables.Monthly, "all")

func TestAggregatePartitions(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, r *rollUpShell) {
		command := r.with("aggregate", "partitions", tables.Monthly, "--single-file")
		january := r.putMonth("202101", "x,1", "y,2")
		r.putMonth("202102", "z,3")

		summary := r.Expect(0, command...).Stdout
		assert.Contains(t, summary, "wrote "+allMonths+": 3 rows after merging 2 inputs")
		assert.Contains(t, summary, "The outputs are in place, and nothing was deleted")
		assert.NotRegexp(t, "(?i)dry run", summary)
		assert.Contains(t, r.Expect(0, append(command, "--json")...).Stdout, `"dry_run": false`)
		assert.Len(t, r.keys(), 6)

		refused := r.Expect(3, append(command, "--how", "replace", "--partition", "202102")...)
		assert.Regexp(t, "alone holds partitions 202101.*--auto-purge", refused.Stdout)

		r.putMonth("202103", "secret,4", "secret,4")
		failed := r.Expect(1, append(command, "--auto-purge")...)
		assert.Contains(t, failed.Stdout, "1 duplicate row")
		assert.NotContains(t, failed.String(), "secret")
		assert.Contains(t, r.keys(), january)

		r.putMonth("202103", "w,4")
		r.Expect(0, append(command, "--auto-purge")...)
		assert.Equal(t, []string{allMonths, tables.Sidecar(allMonths)}, r.keys())
		assert.Equal(t, []string{"buyer,geometry", "x,1", "y,2", "z,3", "w,4"}, tables.Read(t, r.store, allMonths))

		location := r.store.URL() + "/" + allMonths
		assert.Regexp(t, `(?s)Rows +4\nCoverage +202101, 202102, 202103\n.*geometry in EPSG:4326`, r.Expect(0, "aggregate", "inspect", location).Stdout)
		var inspected struct{ Metadata map[string]string }
		require.NoError(t, json.Unmarshal([]byte(r.Expect(0, "aggregate", "inspect", location, "--json").Stdout), &inspected))
		assert.Equal(t, tables.ReadFile(t, r.store, allMonths).Footer, inspected.Metadata)
	})
}

func TestAggregatePartitions_ApplyRemovesOnlyTheReviewedOriginals(t *testing.T) {
	r := newRollUpShell(t, t.TempDir(), "")
	r.putMonth("202101", "x,1")
	r.Expect(0, r.with("aggregate", "partitions", tables.Monthly, "--single-file", "--out", "review")...)
	later := r.putMonth("202102", "y,2")
	reports, err := filepath.Glob(filepath.Join(r.Dir, "review", "*"))
	require.NoError(t, err)

	r.Expect(0, "apply", reports[0], "--auto-purge")

	assert.Equal(t, []string{later, tables.Sidecar(later), allMonths, tables.Sidecar(allMonths)}, r.keys())
}

func TestAggregatePartitions_ApplySparesWhatIsExcluded(t *testing.T) {
	r := newRollUpShell(t, t.TempDir(), "")
	january := r.putMonth("202101", "x,1")
	r.putMonth("202102", "y,2")
	r.Expect(0, r.with("aggregate", "partitions", tables.Monthly, "--single-file", "--how", "replace", "--out", "review")...)
	reports, err := filepath.Glob(filepath.Join(r.Dir, "review", "*"))
	require.NoError(t, err)

	r.Expect(3, "apply", reports[0], "--auto-purge", "--exclude", "*_20211.parquet")
	r.Expect(0, "apply", reports[0], "--auto-purge", "--min-age", "48h")
	assert.Len(t, r.keys(), 6)
	for range 2 {
		r.Expect(0, "apply", reports[0], "--auto-purge", "--exclude", "*_202101.parquet")
		assert.Equal(t, []string{january, tables.Sidecar(january), allMonths, tables.Sidecar(allMonths)}, r.keys())
		assert.Equal(t, []string{"buyer,geometry", "x,1", "y,2"}, tables.Read(t, r.store, allMonths))
	}
}

func TestAggregateFiles_CleanupHonoursTheCoverage(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, r *rollUpShell) {
		const consumer = "US_footprint-merged-1"
		r.Write("recipes/US/_all/footprint/merged/1/"+consumer+".yaml", "stage: harmonize\nentity: {entity_type: footprint, source: merged, version: 1}\n"+
			"entity_recipe: US_building-raw-1\nprocess_by: {admin_level: 3}\nsave_to: {admin_level: 2, data_dir: core}\n")
		r.Write("recipes/US/_all/building/raw/1/US_building-raw-1.yaml", "entity: {entity_type: building, source: raw, version: 1}\nsave_to: {admin_level: 3}\n")
		var inputs []string
		for _, county := range []string{"AD", "ES"} {
			table := tables.Table{Columns: "id,geometry:square", Rows: []string{county + ",1"}}
			inputs = append(inputs, fmt.Sprintf("data/cache/US/VT/%[1]s/_all/building/raw/1/US-VT-%[1]s_building-raw-1.parquet", county))
			table.PutSplit(t, r.store, inputs[len(inputs)-1])
			table.PutSplit(t, r.store, fmt.Sprintf("data/core/US/VT/%[1]s/_all/footprint/merged/1/US-VT-%[1]s_footprint-merged-1.parquet", county))
		}

		r.Expect(0, r.with("aggregate", "files", consumer, "--admin", "US-VT", "--from-admin", "US-VT-AD", "--auto-purge")...)
		r.Expect(0, r.with("cleanup", consumer, "--admin", "US-VT-AD,US-VT-ES", "--auto-purge")...)

		assert.NotContains(t, r.keys(), inputs[0])
		assert.Contains(t, r.keys(), inputs[1])
	})
}

func TestAggregateFiles_WaitsForTheDataLock(t *testing.T) {
	r := newRollUpShell(t, t.TempDir(), "")
	county := tables.Unit("US-VT-AD")
	tables.Table{Columns: "id", Rows: []string{"a"}}.Put(t, r.store, county)
	_, err := r.store.Write(t.Context(), ".openplaces.US-VT-AD.lock", strings.NewReader("1@elsewhere:0123456789ab"), store.Condition{})
	require.NoError(t, err)

	assert.Contains(t, r.Expect(3, r.with("aggregate", "files", tables.Parcels, "--lease-wait", "50ms")...).Stdout, "elsewhere")
	assert.Equal(t, []string{county}, r.keys())
}

func TestAggregateRows(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, r *rollUpShell) {
		tables.Table{
			Columns: "lot,value:int,year_built:int,use_group,geometry:square", Rows: []string{"b,1,1900,x,1", "b,2,2000,y,2", "a,3,-,-,1", "-,4,1,z,1"},
		}.PutSplit(t, r.store, "data/in.parquet")
		root := r.store.URL() + "/data/"

		outcome := r.Expect(0, "aggregate", "rows", root+"in.parquet", "--by", "lot", "--output", root+"out.parquet",
			"--recipes", "recipes", "--function", "value=MAX", "--list", "value")

		assert.Contains(t, outcome.Stderr, "1 row(s) have a null key")
		assert.Equal(t, []string{"value,year_built,use_group,value_list,lot", "3,-,-,[3],a", "2,2000,y + x,[2,1],b"}, tables.Read(t, r.store, "data/out.parquet"))
	})
}

func TestAggregate_WrongUsage(t *testing.T) {
	r := newRollUpShell(t, t.TempDir(), "")
	input := r.store.URL() + "/" + r.putMonth("202101", "x,1")
	tables.Table{Columns: "v"}.Put(t, r.store, tables.Partition(tables.Yearly, "2021"))
	before := r.keys()
	rows := []string{"aggregate", "rows", input, "--by", "buyer", "--output", "out.parquet"}
	for want, args := range map[string][]string{
		"unknown command":              {"aggregate", "partition"},
		"not both":                     r.with("aggregate", "partitions", tables.Monthly, "--by", "year", "--single-file"),
		`--by cannot be "month"`:       r.with("aggregate", "partitions", tables.Monthly, "--by", "month"),
		"union or replace":             r.with("aggregate", "partitions", tables.Monthly, "--how", "append"),
		"it is empty":                  r.with("aggregate", "partitions", tables.Monthly, "--partition", ""),
		"name US-VT":                   r.with("aggregate", "partitions", tables.Monthly, "--admin", "US-VT-AD"),
		"both an input and the output": r.with("aggregate", "partitions", tables.Yearly, "--by", "year", "--auto-purge"),
		"must be from 1 to 3":          r.with("aggregate", "files", tables.Parcels, "--admin-level", "0"),
		"give --registry":              rows,
		`function "avg" is unknown`:    append(slices.Clone(rows), "--function", "avg"),
		"there is no file":             {"aggregate", "inspect", "absent.parquet"},
		"is no file":                   {"aggregate", "inspect", "recipes"},
	} {
		assert.Contains(t, r.Expect(2, args...).Stderr, want)
	}
	assert.Equal(t, before, r.keys())
	assert.Contains(t, r.Expect(1, "aggregate", "inspect", r.Write("notes.parquet", "some text, not a table")).Stderr, "no readable Parquet footer")
}
