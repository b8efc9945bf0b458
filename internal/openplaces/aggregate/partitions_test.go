package aggregate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/store"
	"scrubber/internal/testenv/tables"
)

func TestPartitions_ByYearKeepsOriginalsByDefault(t *testing.T) {
	p := newProject(t, tables.Monthly)
	p.put(p.key("202102"), rows("v:int,late", "1,x"))
	p.put(p.key("202101"), rows("v:int", "3", "2"))
	p.put(p.key("202201"), rows("v:int,_join_id:int", "4,7"))
	before := p.contents()

	plan := p.requireSuccess(p.Partitions(t.Context(), aggregate.PartitionOptions{}))

	assert.Equal(t, []string{"v,late", "3,-", "2,-", "1,x"}, tables.ReadFile(t, p.Store, p.key("2021")).Lines())
	assert.Equal(t, []string{"v,_join_id", "4,1"}, tables.ReadFile(t, p.Store, p.key("2022")).Lines())
	assert.JSONEq(t, `["202101", "202102"]`, p.coverage(p.key("2021")))
	assert.Len(t, plan.With(finding.WouldDelete), 3)
	assert.Subset(t, p.contents(), before)
}

func TestPartitions_YearsIntoYearsIsRefused(t *testing.T) {
	p := newProject(t, tables.Yearly)
	p.AutoPurge = true
	p.put(p.key("2021"), rows("v:int", "1"))
	assert.Contains(t, p.requireStop(func() (*finding.Plan, error) {
		return p.Partitions(t.Context(), aggregate.PartitionOptions{ByYear: true})
	}), "both an input and the output")
}

func TestPartitions_SingleFileIsWhatReadersOpen(t *testing.T) {
	p := newProject(t, tables.Yearly)
	p.AutoPurge = true
	p.put(p.key("2021"), rows("v:int,geometry:square", "1,10"))
	p.put(p.key("2022"), rows("v:int,geometry:square", "2,20"))

	plan := p.requireSuccess(p.Partitions(t.Context(), aggregate.PartitionOptions{}))

	output, err := p.Paths.Output(p.Table, "US-VT")
	require.NoError(t, err)
	p.requireFiles(output, tables.Sidecar(output))
	p.requireTable(output, "v,geometry", "1,10", "2,20")
	assert.Len(t, plan.With(finding.Deleted), 2)
}

func TestPartitions_KeepPartitions(t *testing.T) {
	p := newProject(t, tables.Yearly)
	p.AutoPurge = true
	p.Table.AggregateBy.KeepPartitions = true
	p.put(p.key("2021"), rows("v:int", "1"))
	assert.Contains(t, p.requireSuccess(p.rollUp()).With(finding.Kept)[0].BlockedBy, "keep_partitions")
	p.requireFiles(p.key("2021"), p.key("all"))
}

func TestPartitions_DiscoveryLeavesOtherFilesAlone(t *testing.T) {
	p := newProject(t, tables.Scraped)
	p.AutoPurge = true
	p.put(p.key("batch-1"), rows("v:int,geometry:square", "1,10"))
	rows("_join_id:int,geometry:square", "1,9").Put(t, p.Store, p.key("batch-1_geo_simplified"))
	p.put(p.key("batch-2"), rows("v:int,geometry:square", "2,20"))
	others := []string{p.key("deeds"), p.key(tables.Parcels), p.key("built-height-acme-2026"), p.key("2020")}
	for _, key := range others[:3] {
		p.put(key, rows("v:int", "99"))
	}
	p.put(others[3], tables.Table{Columns: "v:int", Rows: []string{"98"}, Footer: map[string]string{dataroot.CoverageKey: `["202001"]`}})

	p.requireSuccess(p.rollUp())

	p.requireFiles(append(others, p.key("all"), p.key("all_geo"), p.key("all_geo_simplified"))...)
	p.requireTable(p.key("all"), "v,geometry", "1,10", "2,20")
	assert.Equal(t, []string{"_join_id,geometry", "1,9", "2,20"}, tables.ReadFile(t, p.Store, p.key("all_geo_simplified")).Lines())
	assert.JSONEq(t, `["batch-1", "batch-2"]`, p.coverage(p.key("all")))
}

func TestPartitions_Union(t *testing.T) {
	p := newProject(t, tables.Monthly)
	p.AutoPurge = true
	p.put(p.key("202101"), rows("v:float,geometry:square", "0,1", "NaN,2"))
	p.requireSuccess(p.rollUp())

	p.AutoPurge = false
	p.put(p.key("202102"), rows("v:float,geometry:square", "-,2", "0,7", "-0,1"))
	p.requireSuccess(p.rollUp())
	p.requireTable(p.key("all"), "v,geometry", "0,1", "NaN,2", "0,7")
	assert.JSONEq(t, `["202101", "202102"]`, p.coverage(p.key("all")))

	before, err := p.Store.Stat(t.Context(), p.key("all"))
	require.NoError(t, err)
	assert.Contains(t, p.requireSuccess(p.rollUp()).Notes[0], "up to date")
	after, err := p.Store.Stat(t.Context(), p.key("all"))
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestPartitions_DuplicatesAreAnErrorWithoutTheirValues(t *testing.T) {
	for _, alsoInOutput := range []bool{false, true} {
		p := newProject(t, tables.Monthly)
		p.AutoPurge = true
		if alsoInOutput {
			p.put(p.key("all"), rows("grantor", "private"))
		}
		p.put(p.key("202101"), rows("grantor,_join_id:int", "private,1"))
		p.put(p.key("202102"), rows("grantor,_join_id:int", "other,1", "private,2"))
		message := p.requireStop(p.rollUp)
		assert.Regexp(t, `1 duplicate row.*row 1 of \S+202102.*row 0 of \S+202101`, message)
		assert.NotContains(t, message, "private")
	}
}

func TestPartitions_IndexIsPartOfARow(t *testing.T) {
	p := newProject(t, tables.Monthly)
	p.put(p.key("202101"), tables.Table{Columns: "v:int,id", Index: "id", Rows: []string{"1,b"}})
	p.put(p.key("202102"), tables.Table{Columns: "v:int,id", Index: "id", Rows: []string{"1,a"}})
	p.requireSuccess(p.rollUp())
	p.requireTable(p.key("all"), "v,id", "1,a", "1,b")

	p.put(p.key("all"), tables.Table{Columns: "v:int", Rows: []string{"1"}, Footer: map[string]string{dataroot.CoverageKey: `["202101"]`}})
	assert.Contains(t, p.requireStop(p.rollUp), "lacks their index")
}

func TestPartitions_Replace(t *testing.T) {
	p := newProject(t, tables.Monthly)
	p.put(p.key("202101"), rows("v:int,geometry:square", "1,10"))
	p.put(p.key("202102"), rows("v:int,geometry:square", "2,20"))
	p.requireSuccess(p.rollUp())
	replace := func(partitions ...string) func() (*finding.Plan, error) {
		return func() (*finding.Plan, error) {
			return p.Partitions(t.Context(), aggregate.PartitionOptions{SingleFile: true, How: aggregate.Replace, Partitions: partitions})
		}
	}

	p.put(p.key("202102"), rows("v:int,geometry:square", "3,30"))
	p.requireSuccess(replace()())
	p.requireTable(p.key("all"), "v,geometry", "1,10", "3,30")

	p.put(p.key("202103"), rows("v:int,_join_id:int", "4,1"))
	assert.Regexp(t, "alone holds partitions 202101, 202102.*--auto-purge", p.requireStop(replace("202103")))
	p.AutoPurge = true
	p.requireSuccess(replace("202103")())
	p.requireTable(p.key("all"), "v,geometry", "4,-")
	assert.JSONEq(t, `["202103"]`, p.coverage(p.key("all")))

	p.AutoPurge = false
	p.put(p.key("all"), rows("v:int,geometry:square", "5,1"))
	assert.Contains(t, p.requireStop(replace()), "does not record")
}

func TestPartitions_Incompatible(t *testing.T) {
	for name, c := range map[string]struct {
		first, second tables.Table
		want          string
	}{
		"text and number": {rows("book:int", "1"), rows("book", "A"), `"book" is int64 in \S+202101.parquet but string in \S+202102.parquet.*--mixed-as-text`},
		"CRS": {rows("v:int,geometry:square", "1,1"), tables.Table{Columns: "v:int,geometry:square", Rows: []string{"2,2"}, EPSG: 3857},
			`"geometry" is geometry in EPSG:4326 in \S+202101.parquet but geometry in EPSG:3857 in \S+202102.parquet`},
		"index": {tables.Table{Columns: "a,b", Rows: []string{"1,1"}, Index: "a"}, tables.Table{Columns: "a,b", Rows: []string{"2,2"}, Index: "b"},
			`index is "a" in \S+202101.parquet but "b" in \S+202102.parquet`},
		"rounding": {rows("id:int", "9007199254740993"), rows("id:float", "0.5"), `"id" of \S+202101.parquet: its int64 values do not all fit float64`},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, tables.Monthly)
			p.AutoPurge = true
			p.put(p.key("202101"), c.first)
			p.put(p.key("202102"), c.second)
			assert.Regexp(t, c.want, p.requireStop(p.rollUp))
		})
	}
}

func TestPartitions_CompatibleTypes(t *testing.T) {
	p := newProject(t, tables.Monthly)
	p.MixedAsText = true
	p.put(p.key("202101"), rows("n:int8,blank:float,book:float,kind:category", "1,-,12,b"))
	p.put(p.key("202102"), rows("n:float,blank,book,kind:category", "0.5,x,A,a"))
	p.put(p.key("202103"), rows("n,unused:int"))
	p.requireSuccess(p.rollUp())
	p.requireTable(p.key("all"), "n,blank,book,kind,unused", "1,-,12.0,b,-", "0.5,x,A,a,-")
}

func TestPartitions_DamagedInputStopsEverything(t *testing.T) {
	for _, damaged := range []string{"202102", "202102_geo"} {
		p := newProject(t, tables.Monthly)
		p.AutoPurge = true
		p.put(p.key("202101"), rows("v:int,geometry:square", "1,1"))
		p.put(p.key("202102"), rows("v:int,geometry:square", "2,2"))
		intact := p.contents()[p.key(damaged)]
		for _, content := range []string{"", intact[:len(intact)/2], "PAR1" + strings.Repeat("\xff", 60) + intact[64:]} {
			_, err := p.Store.Write(t.Context(), p.key(damaged), strings.NewReader(content), store.Condition{})
			require.NoError(t, err)
			assert.Contains(t, p.requireStop(p.rollUp), p.key(damaged))
		}
	}
}

func TestPartitions_Combined(t *testing.T) {
	p := newProject(t, tables.Monthly)
	p.put(p.key("202101"), rows("v:int,geometry:square", "1,10"))
	p.requireSuccess(p.rollUp())
	p.Combined = true
	p.AutoPurge = true
	p.requireSuccess(p.rollUp())
	p.requireFiles(p.key("all"))
	assert.Equal(t, []string{"v,geometry", "1,10"}, tables.ReadFile(t, p.Store, p.key("all")).Lines())
	assert.JSONEq(t, `["202101"]`, p.coverage(p.key("all")))
}

func TestPartitions_GeoID(t *testing.T) {
	for side, want := range map[string][]string{
		"10": {"geo_id,geometry", "a,10", "b,20"},
		"11": {"_join_id,geometry", "1,10", "2,20", "3,10", "4,11"},
	} {
		p := newProject(t, tables.Monthly)
		rows("v:int,geo_id", "1,a", "2,b", "3,a").Put(t, p.Store, p.key("202101"))
		rows("geo_id,geometry:square", "b,20", "unused,5", "a,10").Put(t, p.Store, p.key("202101_geo"))
		rows("v:int,geo_id,geometry:square", "4,a,"+side).Put(t, p.Store, p.key("202102"))
		p.requireSuccess(p.rollUp())
		p.requireTable(p.key("all"), "v,geo_id,geometry", "1,a,10", "2,b,20", "3,a,10", "4,a,"+side)
		assert.Equal(t, want, tables.ReadFile(t, p.Store, p.key("all_geo")).Lines())
	}
}

func TestPartitions_AmbiguousSidecar(t *testing.T) {
	p := newProject(t, tables.Monthly)
	rows("geo_id", "a").Put(t, p.Store, p.key("202101"))
	rows("geo_id,geometry:square", "a,1", "a,2").Put(t, p.Store, p.key("202101_geo"))
	assert.Contains(t, p.requireStop(p.rollUp), "several rows for one geo_id")
}

// The tables span several batches, runs and row groups, and share geometries across all of them.
func TestPartitions_LargeUnionMatchesAModel(t *testing.T) {
	p := newProject(t, tables.Monthly)
	random := rand.New(rand.NewPCG(5, 5))
	const size = 100_000
	var want []string
	partition := func(name string, from, to int) {
		main := tables.Table{Columns: "geo_id:int,id", Index: "id"}
		sidecar := rows("geo_id:int,geometry:square")
		for _, i := range random.Perm(to - from) {
			i += from
			main.Rows = append(main.Rows, fmt.Sprintf("%d,p%06d", i%size*7%60_000+1, i))
		}
		for _, i := range random.Perm(60_000) {
			sidecar.Rows = append(sidecar.Rows, fmt.Sprintf("%d,%d", i+1, i+1))
		}
		main.Put(t, p.Store, p.key(name))
		sidecar.Put(t, p.Store, tables.Sidecar(p.key(name)))
		for _, row := range main.Rows {
			side, _, _ := strings.Cut(row, ",")
			want = append(want, row+","+side)
		}
	}
	p.AutoPurge = true
	partition("202101", 0, size)
	p.requireSuccess(p.rollUp())
	partition("202102", size/2, size+size/2)
	p.requireSuccess(p.rollUp())

	slices.SortFunc(want, func(a, b string) int {
		return strings.Compare(a[strings.IndexByte(a, 'p'):], b[strings.IndexByte(b, 'p'):])
	})
	got := tables.Read(t, p.Store, p.key("all"))
	require.Len(t, got, 1+size+size/2)
	assert.True(t, slices.Equal(slices.Compact(want), got[1:]))
}
