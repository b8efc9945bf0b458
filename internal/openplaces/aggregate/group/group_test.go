package group

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/store"
	"scrubber/internal/testenv/tables"
)

// The rows span several batches, with ties in the lead and gaps in every column.
func TestOnePassAndSortingAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	sometimes := func(below int) string {
		if random.IntN(5) == 0 {
			return tables.Null
		}
		return fmt.Sprint(random.IntN(below) - 2)
	}
	input := tables.Table{Columns: "key,lead:float,number:int,text"}
	for row := range 140_000 {
		input.Rows = append(input.Rows, fmt.Sprint(sometimes(row/8+1), ",", sometimes(row/20_000+2), ",", sometimes(1000), ",", sometimes(1000)))
	}
	root, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	input.Put(t, root, "in.parquet")
	opened, err := table.Open(t.Context(), root, "in.parquet")
	require.NoError(t, err)

	columns := opened.Schema.Columns
	g := Grouping{Table: opened, By: columns[:1]}
	for _, function := range []Function{First, Last, Min, Max, Sum, Mean, Count} {
		g.Rules = append(g.Rules, Rule{Name: string(function), From: columns[2], Function: function})
	}
	g.Rules = append(g.Rules, Rule{Name: "text", From: columns[3], Function: First})
	run := func(key string, budget int) []string {
		defer func(standard int) { runningBytes = standard }(runningBytes)
		runningBytes = budget
		result, err := g.Draft(t.Context(), table.Files{Store: root, Key: key}, nil)
		require.NoError(t, err)
		defer result.Discard()
		_, err = result.Commit(t.Context())
		require.NoError(t, err)
		return append(tables.Read(t, root, key), fmt.Sprint(result.NullKeys))
	}
	for i, lead := range []*frame.Column{nil, &columns[1]} {
		g.Lead = lead
		streamed := run(fmt.Sprint("streamed", i), runningBytes)
		assert.Greater(t, len(streamed), 10_000)
		assert.Equal(t, run(fmt.Sprint("sorted", i), 0), streamed)
	}
}

func TestKeyIndex_EqualHashesAreNoProof(t *testing.T) {
	var keys spill.Keys
	for _, key := range "abacb" {
		keys.Add([]byte{byte(key)})
	}
	var index keyIndex
	for range 2 {
		assert.Equal(t, []int32{0, 1, 0, 2, 1}, index.number(keys, make([]uint32, keys.Len())))
	}
}
