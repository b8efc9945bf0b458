package retention_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"scrubber/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/sandbox"
)

func TestWhatBlocksAnInput(t *testing.T) {
	const extra = "US_building-extra-1"
	state := sandbox.DataKey("core", "US-VT_building-extra-1")
	byState := func(then func(p *project)) func(*project) {
		return func(p *project) {
			p.recipes[extra] = extraConsumer("{data_dir: core, admin_level: 2}")
			then(p)
		}
	}
	adding := func(id, text string) func(*project) { return func(p *project) { p.recipes[id] = text } }
	cleanedUp := func(receipt retention.Receipt) func(*project) {
		return func(p *project) {
			p.remove(parcelSpine)
			p.putReceipt(parcelSpine, receipt)
		}
	}
	for name, c := range map[string]struct {
		change func(p *project)
		// why is empty if the input can be deleted.
		why string
	}{
		"nothing":                  {change: func(*project) {}},
		"a missing consumer":       {func(p *project) { p.remove(parcelSpine) }, sandbox.ParcelSpineRecipe + ": not built yet"},
		"a broken consumer":        {func(p *project) { p.put(truncated, parcelSpine) }, "no readable Parquet footer"},
		"an input ingested anew":   {func(p *project) { p.putAged(input, plain, day) }, "older than this input"},
		"a cleaned-up consumer":    {change: cleanedUp(retention.Receipt{})},
		"one cleaned up long ago":  {cleanedUp(retention.Receipt{SourceModified: 1e9}), "older than this input"},
		"one being built anew":     {func(p *project) { p.putReceipt(parcelSpine, retention.Receipt{}); p.put(truncated, parcelSpine) }, "no readable"},
		"a finer consumer":         {adding(extra, extraConsumer("{admin_level: 4}")), "finer units"},
		"a consumer of elsewhere":  {change: adding("US-VT-ADX_building-extra-1", extraConsumer("{admin_level: 3}"))},
		"a consumer of one town":   {adding("US-VT-AD-MI_building-extra-1", extraConsumer("{admin_level: 4}")), "finer units"},
		"an unresolved edge":       {adding(extra, "entity: building-extra-1\npipeline: [{step: x, entity_type: dwelling}]"), "unresolved: " + extra + " finds no dwelling"},
		"one unresolved elsewhere": {change: adding("US-NH_building-extra-1", "entity: building-extra-1\npipeline: [{step: x, entity_type: dwelling}]")},
		"a core out of reach":      {func(p *project) { p.config = "directories: {core: /mnt/elsewhere}" }, "out of reach"},
		"no consumer": {func(p *project) {
			p.recipes[sandbox.AtlasRecipe] += "  - {step: x, recipe_id: US_building-survey-2026}\n"
			p.recipes["US-VT_building-survey-2026"] = p.recipes[sandbox.BuildingsRecipe]
			p.put(plain, atlas)
		}, "no consumers"},

		"a state that covers another county":   {byState(func(p *project) { p.put(covering("US-VT-BE"), state) }), extra + ": its coverage does not include"},
		"a state that covers the county":       {change: byState(func(p *project) { p.put(covering("US-VT-AD", "US-VT-BE"), state) })},
		"a state that covers everything":       {change: byState(func(p *project) { p.put(covering(dataroot.CoverageAll), state) })},
		"an older state without coverage":      {byState(func(p *project) { p.putAged(state, plain, 31*day) }), "records no coverage"},
		"a newer state without coverage":       {change: byState(func(p *project) { p.putAged(state, plain, 29*day) })},
		"a state's receipt without the county": {byState(func(p *project) { p.putReceipt(state, retention.Receipt{}) }), "does not include"},
		"a state's receipt with the county":    {change: byState(func(p *project) { p.putReceipt(state, retention.Receipt{Partitions: []string{"US-VT-AD"}}) })},

		"a recipe that writes the same file and keeps it": {func(p *project) {
			p.recipes["US_building-survey-2026_twin"] = p.recipes[sandbox.BuildingsRecipe] + "save_to: {retention: keep}"
		}, "writes it too"},
		"an output named like a sidecar": {func(p *project) {
			p.recipes["US_building-survey-2026_geo"] = p.recipes[sandbox.BuildingsRecipe] + "save_to: {filename: geo}"
			p.put(plain, dataroot.GeoKey(input))
		}, "named like its sidecar"},
		"an excluded sidecar": {func(p *project) {
			p.config = "retention: {cleanup: {exclude_patterns: ['*_geo.parquet']}}"
			p.put(plain, dataroot.GeoKey(input))
		}, "exclude_patterns"},
		"a consumer that borrows its geometry": {func(p *project) {
			p.recipes[extra] = extraConsumer("{data_dir: core, admin_level: 3, geometry: false}") + "entity_recipe: US_building-survey-2026"
			p.put(plain, sandbox.DataKey("core", "US-VT-AD_building-extra-1"))
		}, "no geometry of its own"},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(p *project) {
				p.putConsumed()
				if c.change(p); c.why == "" {
					p.requireDeletable(input)
				} else {
					p.requireBlocked(input, c.why)
				}
			})
		})
	}
}

func TestAStaleReceiptDoesNotCountAsAConsumer(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.put(plain, input, footprintSpine)
		p.putReceipt(parcelSpine, retention.Receipt{Consumers: []retention.Consumer{{RecipeID: sandbox.AtlasRecipe, Path: atlas}}})
		assert.Contains(p, p.findingAt(p.purge(p.cleanup(retention.Cleanup{})), input).BlockedBy, "all of its consumers are gone")
	})
}

func TestOnlyTheOutputItselfIsEverConsumed(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.putConsumed()
		stem := strings.TrimSuffix(input, ".parquet")
		others := []string{
			stem + "_2021.parquet", stem + "_all.parquet", stem + "_US_parcel-spine-2026.parquet", input + ".tmp-41", stem + ".csv",
			sandbox.DataKey("cache", "US-VT-AD-MI_building-survey-2026"),
		}
		p.put(plain, append(others, dataroot.GeoKey(others[0]), dataroot.GeoKey(input), dataroot.SimplifiedKey(input))...)

		plan := p.purge(p.compact(retention.Compact{Delete: everything}), input, dataroot.GeoKey(input), dataroot.SimplifiedKey(input))
		assert.EqualValues(p, 3, p.findingAt(plan, input).DeletedObjects)
		for _, key := range others {
			assert.Equal(p, retention.IntermediateNeeded, p.findingAt(plan, key).Class, key)
		}
	})
}

func TestALoneSidecarIsDeletedOnlyWithAReceipt(t *testing.T) {
	onBothStores(t, func(p *project) {
		sidecar := dataroot.GeoKey(input)
		p.put(plain, sidecar, footprintSpine, parcelSpine)
		p.requireBlocked(sidecar, "without its table")

		p.putReceipt(input, retention.Receipt{})
		p.putAged(sidecar, plain, day)
		p.requireBlocked(sidecar, "without its table")

		p.putAged(sidecar, plain, 31*day)
		p.purge(p.cleanup(retention.Cleanup{}), sidecar)
	})
}

// Which of several parcel recipes link_to_reference reads depends on their files.
func TestAPossibleConsumerBlocksButProvesNothing(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.recipes["US-VT-AD_parcel-county-1"] = "entity: parcel-county-1"
		p.recipes[sandbox.FootprintSpineRecipe] += "  - {step: link_to_reference, entity_type: parcel}\n"
		statewide := sandbox.DataKey("cache", "US-VT-AD_parcel-stategis-2026")
		p.put(plain, statewide, parcelSpine)
		p.requireBlocked(statewide, sandbox.FootprintSpineRecipe)
		p.put(plain, footprintSpine)
		p.requireDeletable(statewide)

		delete(p.recipes, sandbox.ParcelSpineRecipe)
		row := p.findingAt(p.compact(retention.Compact{Delete: everything}).Plan, statewide)
		assert.Equal(p, finding.Reported, row.Action)
		assert.Contains(p, row.BlockedBy, "no consumers")
	})
}

func TestATreeThatCannotBeTrustedIsAnError(t *testing.T) {
	for why, change := range map[string]func(p *project){
		"US_building-extra-1.yaml": func(p *project) { p.recipes["US_building-extra-1"] = "entity: [" },
		"cycle":                    func(p *project) { p.recipes[sandbox.BuildingsRecipe] += "entity_recipe: " + sandbox.AtlasRecipe },
		"would pin nothing":        func(p *project) { p.config = "retention: {recipes: {us_building-survey-2026: keep}}" },
	} {
		p := onDisk(t)
		change(p)
		_, err := p.tryOpen()
		assert.ErrorContains(t, err, why)
	}
}

func TestConsumersThatNameNoRecipeIDStillBlockAnInput(t *testing.T) {
	const local, extra = "US-VT_building-local-1", "US_building-extra-1"
	key := sandbox.DataKey("cache", "US-VT-AD_building-local-1")
	for step, holds := range map[string]bool{
		"{step: resolve_spine, sources: [{recipe_id: footprint-openmap-2026}]}":                         true,
		"{step: resolve_spine, sources: [{recipe_id: footprint-openmap-2026}, {auto_discover: false}]}": false,
		"{step: record_link_method, auto_discover: true}":                                               true,
	} {
		p := onDisk(t)
		p.recipes[local] = "entity: building-local-1\nprocess_by: {admin_level: 3}"
		p.recipes["US-VT_building-other-2"] = "entity: building-other-2\nprocess_by: {admin_level: 3}"
		p.recipes[sandbox.ParcelSpineRecipe] += "  - {step: link_by_id, recipe_id: " + local + "}\n"
		p.recipes[extra] = "stage: harmonize\nentity: building-extra-1\nsave_to: {data_dir: core, admin_level: 3}\npipeline: [" + step + "]"
		if p.put(plain, key, parcelSpine); holds {
			p.requireBlocked(key, extra+": not built yet")
			p.put(plain, sandbox.DataKey("core", "US-VT-AD_building-extra-1"))
		}
		p.requireDeletable(key)
	}
}
