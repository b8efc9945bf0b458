package recipe_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/recipe"
)

func TestLiteralEdges(t *testing.T) {
	tree := load(t, recipes{"US_tile-a-1": `
recipe_id: own
entity_recipe: entity
image_recipe: image.yaml
reference_recipe_id: root
download_by: {tile_recipe_id: tile, tile_admin_recipe_id: tile-admin}
create_index: {args: {admin2_recipe_id: index}}
value_map: {1: {recipe_id: under-a-number}}
own_recipe_id: US_tile-a-1
process_by:
  admin_id_crosswalk: {recipe_id: lookup}
  unit_crosswalk: {admin_recipe_id: crosswalk-admin}
pipeline:
  - {step: unheard_of, remap_id: remap, crosswalk_id: walk, recipe_id: step, other_recipe_id: [listed]}
  - {step: off, enabled: false, recipe_id: disabled}
  - {step: lists, sources: [text, {recipe_id: source, entity_type: tile}]}
`})
	inputs := tree.Inputs(get(t, tree, "US_tile-a-1"), "US-VT-AD")
	assert.ElementsMatch(t, []string{"entity", "image", "root", "tile", "tile-admin", "index", "under-a-number", "crosswalk-admin", "step", "source"}, inputs.IDs)
	assert.Empty(t, inputs.Unresolved)
}

func TestDiscovery(t *testing.T) {
	sources := recipes{
		"footprint-world-2030": "", "US_footprint-nation-2030": "",
		"US-NC_footprint-state-v2": "", "US-NC_footprint-state-v10": "", "US-NC_footprint-state-v2_sheds": "",
		"US-NC-WA_footprint-county-2026pc": "", "US-NC-WA_footprint-county-2026": "", "US-NC-WA_footprint-county-v99": "",
		"US-NC_footprint-hidden-1": "exclude_from_auto_discover: true\nstage: ingest",
		"US-NC_footprint-merged-1": "stage: harmonize",
		"US-NC_parcel-state-1":     "", "US-NC-WA_parcel-flat-1": "stacked_units: false",
		"US-NC-WA_property-roll-1": "", "US-NC-WA_property-roll-1_rooms": "supplements: US-NC-WA_property-roll-1",
		"US-NC-WA_property-roll-1_keyed": "supplements: US-NC-WA_property-roll-1\nsupplements_key: id",
		"US-NC_transaction-deeds-2020":   "", "US-NC_transaction-deeds-2021": "",
		"US_parcel-spine-1": "stage: harmonize\npipeline: [{step: resolve_spine, sources: [{recipe_id: named}, {auto_discover: true}]}," +
			" {step: link_by_id, auto_discover: true, entity_type: transaction}]",
	}
	const wake, warren = "US-NC-WA", "US-NC-WAR"
	for _, c := range []struct {
		step string
		unit recipe.AdminID
		// want is nil if the edge cannot be resolved.
		want []string
	}{
		{"step: resolve_spine, auto_discover: true", wake, []string{"US-NC-WA_footprint-county-2026pc", "US-NC_footprint-state-v10", "US-NC_footprint-state-v2_sheds"}},
		{"step: resolve_spine, auto_discover: true", warren, []string{"US-NC_footprint-state-v10", "US-NC_footprint-state-v2_sheds"}},
		{"step: resolve_spine, auto_discover: true", "US-VT", []string{}},
		{"step: resolve_spine, auto_discover: true", recipe.Global, nil},
		{"step: other, auto_discover: true", wake, []string{"US-NC-WA_footprint-county-2026pc"}},
		{"step: other, sources: [{entity_type: footprint}]", "US-VT", []string{"US_footprint-nation-2030"}},
		{"step: other, entity_type: parcel, enabled: false", "US-VT", nil},
		{"step: other, entity_type: property", warren, []string{"US-NC_parcel-state-1"}},
		{"step: union_spine_sources, entity_type: property", wake, []string{"US-NC-WA_property-roll-1", "US-NC_parcel-state-1"}},
		{"step: link_by_id, entity_type: property", wake, []string{"US-NC-WA_property-roll-1", "US-NC-WA_property-roll-1_rooms", "US-NC_parcel-state-1"}},
		{"step: link_by_id, entity_type: property, supplements_only: true", wake,
			[]string{"US-NC-WA_property-roll-1", "US-NC-WA_property-roll-1_keyed", "US-NC-WA_property-roll-1_rooms", "US-NC_parcel-state-1"}},
		{"step: link_to_reference, kept_by: US_parcel-spine-1", wake, []string{"US-NC-WA_parcel-flat-1", "US-NC_parcel-state-1", "named"}},
		{"step: split, lot_values_from: US_parcel-spine-1", wake, []string{"US-NC_transaction-deeds-2020", "US-NC_transaction-deeds-2021"}},
		{"step: split, lot_values_from: US_parcel-gone-1", wake, nil},
	} {
		texts := maps.Clone(sources)
		texts["US_footprint-spine-1"] = "stage: harmonize\npipeline: [{" + c.step + "}]"
		tree := load(t, texts)
		inputs := tree.Inputs(get(t, tree, "US_footprint-spine-1"), c.unit)
		assert.ElementsMatch(t, c.want, inputs.IDs, "%s for %s", c.step, c.unit)
		assert.Equal(t, c.want == nil, len(inputs.Unresolved) > 0, "%s for %s", c.step, c.unit)
	}
}

func TestEnrichReadsTheSpineThatItDoesNotName(t *testing.T) {
	texts := recipes{"US_footprint_built-height-acme-2026": enrich + "image_recipe: image-a-1", "US_footprint-geospine-9": "stage: harmonize"}
	inputs := func() recipe.Inputs {
		tree := load(t, texts)
		return tree.Inputs(get(t, tree, "US_footprint_built-height-acme-2026"), "US-VT-AD")
	}
	assert.Equal(t, []string{"US_footprint_built-height-acme-2026 finds no footprint spine"}, inputs().Unresolved)
	texts["US_footprint-spine-1"] = "stage: harmonize"
	assert.Equal(t, recipe.Inputs{IDs: []string{"US_footprint-spine-1", "image-a-1"}}, inputs())
}

func TestPatches(t *testing.T) {
	for operation, want := range map[string][]string{
		"set: link, occurrence: 2, params: {recipe_id: new}":        {"first", "listed", "new", "state"},
		"extend: merge, key: sources, values: [{recipe_id: new}]":   {"first", "listed", "new", "second", "state"},
		"insert_before: merge, step: {step: extra, recipe_id: new}": {"first", "listed", "new", "second", "state"},
		"replace: merge, step: {step: extra, recipe_id: new}":       {"first", "new", "second", "state"},
		"remove: added":                         {"first", "listed", "second"},
		"remove: link":                          nil,
		"remove: link, occurrence: 3":           nil,
		"extend: added, key: recipe_id":         nil,
		"remove: merge, set: merge, params: {}": nil,
	} {
		tree := load(t, recipes{
			"US_tile-a-1":       "pipeline: [{step: link, recipe_id: first}, {step: merge, sources: [{recipe_id: listed}]}, {step: link, recipe_id: second}]",
			"US-VT_tile-a-1":    "patches: US_tile-a-1\npipeline_patch: [{insert_after: merge, step: {step: added, recipe_id: state}}]",
			"US-VT-AD_tile-a-1": "patches: US_tile-a-1\npipeline_patch: [{" + operation + "}]",
		})
		patched := get(t, tree, "US_tile-a-1")
		if inputs := tree.Inputs(patched, "US-VT-AD"); want == nil {
			require.Len(t, inputs.Unresolved, 1, operation)
			assert.Contains(t, inputs.Unresolved[0], "US-VT-AD_tile-a-1")
		} else {
			assert.Equal(t, recipe.Inputs{IDs: want}, inputs, operation)
		}
		assert.Equal(t, []string{"first", "listed", "second"}, tree.Inputs(patched, "US-NH-BE").IDs)
	}
}

func TestConsumersOfAUnitIncludeThoseOfItsSubunits(t *testing.T) {
	tree := load(t, recipes{
		"US-VT_tile-roads-1": "", "tile-grid-1": "",
		"US_tile-a-1":       "pipeline: [{step: link, entity_type: parcel}]",
		"US-VT_parcel-b-1":  "",
		"US-VT-AD_tile-a-1": "patches: US_tile-a-1\npipeline_patch: [{set: link, params: {recipe_id: US-VT_tile-roads-1}}]",
	})
	graph, err := recipe.NewGraph(tree)
	require.NoError(t, err)
	roads := get(t, tree, "US-VT_tile-roads-1")
	assert.Equal(t, recipe.Consumers{Certain: []*recipe.Recipe{get(t, tree, "US_tile-a-1")}}, graph.Consumers(roads, "US-VT"))
	assert.Empty(t, graph.Consumers(roads, "US-VT-BE").Certain)
	assert.Equal(t, []string{"US_tile-a-1 finds no parcel recipe for its step link"}, graph.Consumers(get(t, tree, "tile-grid-1"), recipe.Global).Unresolved)
}

func TestACycleThroughDiscoveryIsNamed(t *testing.T) {
	_, err := recipe.NewGraph(load(t, recipes{
		"US_parcel-spine-1":   "stage: harmonize\npipeline: [{step: resolve_spine, auto_discover: true}]",
		"US-VT_parcel-acme-1": "entity_recipe: US_parcel-spine-1",
	}))
	assert.ErrorContains(t, err, "US-VT_parcel-acme-1 reads US_parcel-spine-1 reads US-VT_parcel-acme-1")
}

func TestAListOfEntityTypesMakesPossibleInputs(t *testing.T) {
	tree := load(t, recipes{"US-VT_parcel-a-1": "", "US_transaction-spine-1": "pipeline: [{step: last_sales, entity_types: [property]}]"})
	assert.Equal(t, recipe.Inputs{Possible: []*recipe.Recipe{get(t, tree, "US-VT_parcel-a-1")}}, tree.Inputs(get(t, tree, "US_transaction-spine-1"), "US-VT-AD"))
}
