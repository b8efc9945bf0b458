package aggregate_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/testenv/tables"
)

const (
	renames  = "legacy_columns: {consideration_raw: price_raw}\n"
	computes = "transformations:\n- {type: unary, operation: parse_currency, input: price_raw, output: price}\n" +
		"- {type: string, operation: concat, inputs: [absent], output: skipped}\n"
)

// newProjectWith appends YAML keys to the monthly recipe, and sets AutoPurge.
func newProjectWith(t *testing.T, keys string) *project {
	p := newProject(t, tables.Monthly)
	file := p.Table.Recipe.File
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, append(text, keys...), 0o644))
	p.Paths.Tree, err = recipe.Load(p.recipes)
	require.NoError(t, err)
	changed, err := p.Paths.Tree.Get(tables.Monthly)
	require.NoError(t, err)
	p.Table = changed.Main()
	p.AutoPurge = true
	return p
}

func (p *project) putJanuaryRollUp(table tables.Table) {
	table.Footer = map[string]string{dataroot.CoverageKey: `["202101"]`}
	p.put(p.key("all"), table)
}

func TestLegacyColumns_AreRenamedBeforeRowsAreCompared(t *testing.T) {
	p := newProjectWith(t, renames+computes)
	p.putJanuaryRollUp(rows("id,consideration_raw,price:int,geometry:square", "a,$10,10,1", "b,$20,20,2"))
	p.put(p.key("202101"), rows("id,price_raw,price:int,geometry:square", "a,$10,10,1", "b,$20,20,2"))
	p.requireSuccess(p.rollUp())
	p.requireTable(p.key("all"), "id,price_raw,price,geometry", "a,$10,10,1", "b,$20,20,2")

	p.put(p.key("202102"), rows("id,consideration_raw,price:int,geometry:square", "c,$5,5,3"))
	p.requireSuccess(p.rollUp())
	p.requireTable(p.key("all"), "id,price_raw,price,geometry", "a,$10,10,1", "b,$20,20,2", "c,$5,5,3")
	p.requireFiles(p.key("all"), p.key("all_geo"))
}

func TestLegacyColumns_WhatOpenplacesWouldComputeIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		keys string
		old  tables.Table
	}{
		`lacks column "price"`:                       {renames + computes, rows("id,consideration_raw", "a,$10")},
		"other values in the columns":                {renames + computes, rows("id,consideration_raw,price:int", "a,$10,-")},
		`both "consideration_raw" and "price_raw"`:   {renames, rows("id,consideration_raw,price_raw", "a,$10,-")},
		"needs the recipe's transformation_patterns": {renames + computes + "transformation_patterns: [{type: unary}]", rows("consideration_raw", "$10")},
		"lines of `old: new`":                        {"legacy_columns: [consideration_raw]", rows("id", "a")},
	} {
		p := newProjectWith(t, c.keys)
		p.putJanuaryRollUp(c.old)
		p.put(p.key("202101"), rows("id,price_raw,price:int", "a,$10,10"))
		assert.Contains(t, p.requireStop(p.rollUp), want)
	}
}

func TestTransformations_RunAgainOnlyWithLegacyColumns(t *testing.T) {
	p := newProjectWith(t, computes)
	p.put(p.key("202101"), rows("price_raw", "$10"))
	p.requireSuccess(p.rollUp())
	p.requireTable(p.key("all"), "price_raw", "$10")
}

func TestPartitions_ThatOpenplacesWouldNotConcatenateAreRefused(t *testing.T) {
	const byTable = "download_by: {partition: table, table_names: [lots, sales]}\n"
	for want, keys := range map[string]string{
		"has join_partitions_by": byTable + "join_partitions_by: {join_key_name: lot}\n",
		"are different tables":   byTable,
	} {
		p := newProjectWith(t, keys)
		p.put(p.key("lots"), rows("area:int", "1"))
		p.put(p.key("sales"), rows("price:int", "2"))
		for _, options := range []aggregate.PartitionOptions{{}, singleFile} {
			message := p.requireStop(func() (*finding.Plan, error) { return p.Partitions(t.Context(), options) })
			assert.Contains(t, message, want)
			assert.NotContains(t, message, "--single-file")
		}
	}

	p := newProjectWith(t, "aggregate_by: {partition: quarter}\n")
	p.put(p.key("202101"), rows("v:int", "1"))
	assert.Contains(t, p.requireStop(func() (*finding.Plan, error) { return p.Partitions(t.Context(), aggregate.PartitionOptions{}) }), `"quarter"`)
}
