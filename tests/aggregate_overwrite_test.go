package tests

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/store"
	"scrubber/internal/testenv/tables"
)

// protectionFlags returns flags with their values, each of which protects a new file with this name.
func protectionFlags(name string) [][2]string {
	return [][2]string{{"--exclude", name}, {"--min-age", "48h"}, {"--max-delete-bytes", "100B"}}
}

func TestAggregatePartitions_ProtectionsPreventReplacingATableWithLess(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, r *rollUpShell) {
		command := r.with("aggregate", "partitions", tables.Monthly, "--single-file", "--how", "replace", "--auto-purge")
		r.putMonth("202101", "x,1")
		r.Expect(0, command...)
		r.putMonth("202102", "y,2")
		before := r.keys()

		for _, protection := range protectionFlags("*_all.parquet") {
			assert.Contains(t, r.Expect(3, append(command, protection[0], protection[1])...).Stdout, protection[0])
			assert.Equal(t, []string{"buyer,geometry", "x,1"}, tables.Read(t, r.store, allMonths))
			assert.Equal(t, before, r.keys())
		}

		assert.Regexp(t, "deleted +overwritten .*_all.parquet", r.Expect(0, command...).Stdout)
		assert.Equal(t, []string{"buyer,geometry", "y,2"}, tables.Read(t, r.store, allMonths))
		assert.Equal(t, []string{allMonths, tables.Sidecar(allMonths)}, r.keys())
	})
}

func TestAggregateRows_OverwritesThroughThePurge(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, r *rollUpShell) {
		tables.Table{Columns: "lot,value:int", Rows: []string{"a,1", "a,2"}}.Put(t, r.store, "data/in.parquet")
		tables.Table{Columns: "precious", Rows: []string{"x"}}.Put(t, r.store, "data/out.parquet")
		root := r.store.URL() + "/"
		command := []string{"aggregate", "rows", root + "data/in.parquet", "--by", "lot", "--output", root + "data/out.parquet", "--recipes", "recipes"}

		r.Expect(2, command...)
		for _, protection := range protectionFlags("out.parquet") {
			assert.Contains(t, r.Expect(3, append(command, "--auto-purge", protection[0], protection[1])...).Stdout, protection[0])
		}
		assert.Equal(t, []string{"precious", "x"}, tables.Read(t, r.store, "data/out.parquet"))

		var result struct{ Journal string }
		require.NoError(t, json.Unmarshal([]byte(r.Expect(0, append(command, "--auto-purge", "--json")...).Stdout), &result))
		assert.Equal(t, []string{"value,lot", "3,a"}, tables.Read(t, r.store, "data/out.parquet"))
		entries, err := store.All(t.Context(), r.store, strings.TrimPrefix(result.Journal, root)+"/")
		require.NoError(t, err)
		require.NotEmpty(t, entries)
		entry, _, err := r.store.Read(t.Context(), entries[0].Key, 1<<20)
		require.NoError(t, err)
		assert.Contains(t, string(entry), "out.parquet")
	})
}
