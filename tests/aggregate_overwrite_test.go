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

func TestAggregateRows_OverwritesThroughThePurge(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, r *rollUps) {
		tables.Table{Columns: "lot,value:int", Rows: []string{"a,1", "a,2"}}.Put(t, r.store, "data/in.parquet")
		tables.Table{Columns: "precious", Rows: []string{"x"}}.Put(t, r.store, "data/out.parquet")
		root := r.store.URL() + "/"
		command := []string{"aggregate", "rows", root + "data/in.parquet", "--by", "lot", "--output", root + "data/out.parquet", "--recipes", "recipes"}

		r.Expect(2, command...)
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
