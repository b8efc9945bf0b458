package retention_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/sandbox"
)

func TestCleanupIsADryRunUntilAllowed(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.putConsumed()
		survey := p.cleanup(retention.Cleanup{})
		p.execute(survey, false)
		assert.Equal(p, finding.WouldDelete, p.findingAt(survey.Plan, input).Action)
		assert.Len(p, p.keys(), 3)

		plan := p.purge(survey, input)
		assert.Equal(p, finding.Deleted, p.findingAt(plan, input).Action)
		assert.EqualValues(p, recipe.UntilConsumed, p.findingAt(plan, input).Class)
		assert.Equal(p, finding.Kept, p.findingAt(plan, parcelSpine).Action)
		p.purge(p.cleanup(retention.Cleanup{}))
	})
}

func TestCleanupOfACorruptInputRecordsNoPartitions(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.putConsumed()
		p.put(truncated, input)
		p.purge(p.cleanup(retention.Cleanup{}), input)
		assert.Equal(p, []string{}, p.receiptStatus().Receipt.Partitions)
	})
}

func TestCleanupStaysWithinItsRequest(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.putConsumed()
		other := sandbox.DataKey("cache", "US-VT-BE_building-survey-2026")
		p.put(plain, other, sandbox.DataKey("core", "US-VT-BE_footprint-spine-2026"), sandbox.DataKey("core", "US-VT-BE_parcel-spine-2026"))
		doomed := func(id string, request retention.Cleanup) (paths []string) {
			plan := p.cleanupOf(id, request).Plan
			require.Empty(p, plan.Failure)
			for _, f := range plan.With(finding.WouldDelete) {
				paths = append(paths, f.Path)
			}
			return paths
		}
		discover := retention.Cleanup{Units: []recipe.AdminID{}}
		assert.Empty(p, doomed(sandbox.AtlasRecipe, retention.Cleanup{Stages: []recipe.Stage{recipe.Harmonize}}))
		assert.Empty(p, doomed(sandbox.AtlasRecipe, retention.Cleanup{DirectInputs: true}))
		assert.Empty(p, doomed(sandbox.AtlasRecipe, discover))
		assert.Equal(p, []string{input}, doomed(sandbox.ParcelSpineRecipe, retention.Cleanup{DirectInputs: true}))
		assert.Equal(p, []string{input, other}, doomed(sandbox.AtlasRecipe, retention.Cleanup{Units: []recipe.AdminID{"US-VT"}}))
		assert.Equal(p, []string{input, other}, doomed(sandbox.ParcelSpineRecipe, discover))
		p.put(plain, atlas)
		assert.Equal(p, []string{input}, doomed(sandbox.AtlasRecipe, discover))

		p.config = "retention: {cleanup: {enabled: false}}"
		assert.Empty(p, doomed(sandbox.ParcelSpineRecipe, retention.Cleanup{DirectInputs: true}))
		assert.Equal(p, []string{input}, doomed(sandbox.ParcelSpineRecipe, retention.Cleanup{}))
	})
}

func TestCleanupFindsFinerInputsAndLayers(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.recipes[sandbox.BuildingsRecipe] += "save_to: {admin_level: 4}"
		town := sandbox.DataKey("cache", "US-VT-AD-MI_building-survey-2026")
		layer := sandbox.DataKey("cache", "US-VT-AD_property-stategis-2026")
		p.put(plain, town, layer, sandbox.DataKey("cache", "US-VT-BE-AR_building-survey-2026"), footprintSpine, parcelSpine)
		plan := p.purge(p.cleanup(retention.Cleanup{}), town, layer)
		assert.Equal(p, "US-VT-AD-MI", p.findingAt(plan, town).AdminID)
		assert.Equal(p, "US-VT_parcel-stategis-2026", p.findingAt(plan, layer).ID)
	})
}

func TestAggressiveCleanup(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(p *project)
		toDelete []string
	}{
		"takes core, but never evidence": {func(*project) {}, []string{input, footprintSpine, parcelSpine}},
		"waits for the curated output":   {func(p *project) { p.remove(atlas) }, []string{input}},
		"spares a pin in the config":     {func(p *project) { p.config = "retention: {recipes: {US_parcel-spine-2026: keep}}" }, []string{input, footprintSpine}},
		"spares a pin in the recipe": {func(p *project) {
			p.recipes[sandbox.ParcelSpineRecipe] += "save_to: {data_dir: core, admin_level: 3, retention: keep}"
		}, []string{input, footprintSpine}},
		"keeps evidence even if told not to": {func(p *project) {
			p.config = "retention: {recipes: {" + sandbox.HeightsRecipe + ": until_consumed}}"
		}, []string{input, footprintSpine, parcelSpine}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(p *project) {
				p.putConsumed()
				p.put(plain, heights, atlas)
				c.change(p)
				plan := p.purge(p.cleanup(retention.Cleanup{Aggressive: true}), c.toDelete...)
				assert.EqualValues(p, recipe.Keep, p.findingAt(plan, heights).Class)
				assert.Equal(p, finding.Kept, p.findingAt(plan, heights).Action)
				assert.True(p, p.receiptStatus().Skip, "the receipts must cascade")
			})
		})
	}
}

func TestImageCaches(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.put(plain, atlas)
		assert.Empty(p, p.purge(p.cleanup(retention.Cleanup{IncludeImages: true})).Failure)

		const cache = "data/external/US/VT/AD/MI/_all/image/aerial/z19"
		toDelete := []string{cache + "/1.jpg", cache + "/depth/1.png", "data/external/US/VT/AD/VE/_all/image/aerial/z19/1.jpg"}
		p.put(rubbish, toDelete...)
		p.put(rubbish, cache+"0/1.jpg", "data/external/US/VT/AD/MI/_all/image/street/z19/1.jpg", "data/external/US/VT/BE/AR/_all/image/aerial/z19/1.jpg")

		plan := p.purge(p.cleanup(retention.Cleanup{}))
		assert.Len(p, plan.Findings, 2)
		assert.Equal(p, retention.Leftover, p.findingAt(plan, cache).Class)
		assert.Contains(p, p.findingAt(plan, cache).BlockedBy, "--include-images")
		for _, config := range []string{"{recipes: {image-aerial-z19: keep}}", "{cleanup: {exclude_patterns: ['*.jpg']}}"} {
			p.config = "retention: " + config
			p.purge(p.cleanup(retention.Cleanup{IncludeImages: true}))
		}
		p.config = "retention: {external: until_consumed}"
		p.purge(p.compact(retention.Compact{Delete: everything}))

		p.config = "retention: {cleanup: {include_images: true}}"
		p.purge(p.cleanup(retention.Cleanup{}), toDelete...)
		assert.Contains(p, p.keys(), cache+dataroot.ReceiptSuffix)
		assert.NoDirExists(p, filepath.Join(p.store.URL(), cache))
	})
}

func TestChangesAfterTheSurveyKeepTheInput(t *testing.T) {
	for why, change := range map[string]func(p *project){
		"not built yet": func(p *project) { p.remove(parcelSpine) },
		"no readable":   func(p *project) { p.put(truncated, parcelSpine) },
		"it changed":    func(p *project) { p.put(joined, input) },
		"run again":     func(p *project) { p.put(plain, dataroot.GeoKey(input)) },
	} {
		t.Run(why, func(t *testing.T) {
			onBothStores(t, func(p *project) {
				p.putConsumed()
				surveys := []*retention.Survey{p.cleanup(retention.Cleanup{}), p.compact(retention.Compact{Delete: everything})}
				change(p)
				for _, survey := range surveys {
					assert.Contains(p, p.findingAt(p.purge(survey), input).BlockedBy, why)
				}
				assert.Nil(p, p.receiptStatus().Receipt)
			})
		})
	}
}

func TestALockedCountyStopsOnlyItself(t *testing.T) {
	onBothStores(t, func(p *project) {
		p.putConsumed()
		other := sandbox.DataKey("cache", "US-VT-BE_building-survey-2026")
		p.put(plain, other, sandbox.DataKey("core", "US-VT-BE_footprint-spine-2026"), sandbox.DataKey("core", "US-VT-BE_parcel-spine-2026"))
		p.putAged(".openplaces.US-VT-AD.lock", []byte("41@node:0123456789ab 2026-01-31T12:00:00Z"), 0)

		assert.NotEmpty(p, p.purge(p.compact(retention.Compact{Delete: everything})).Refusals)
		plan := p.purge(p.cleanup(retention.Cleanup{Units: []recipe.AdminID{county, "US-VT-BE"}}), other)
		assert.Equal(p, finding.Locked, p.findingAt(plan, input).Action)
		assert.Contains(p, p.findingAt(plan, input).BlockedBy, "41@node")
	})
}

func TestClusterGuard(t *testing.T) {
	for script, refused := range map[string]bool{"exit 0": false, `echo "7 running $2"`: true, "exit 2": true} {
		p := onDisk(t)
		bin := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(bin, "qstat"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
		t.Setenv("PATH", bin)
		p.putConsumed()
		assert.Empty(t, p.cleanupOf(sandbox.ParcelSpineRecipe, retention.Cleanup{DirectInputs: true}).Plan.Refusals)
		if refused {
			assert.Contains(t, p.purge(p.cleanup(retention.Cleanup{})).Refusals[0], "--force")
			assert.Contains(t, p.purge(p.compact(retention.Compact{Delete: everything})).Refusals[0], "--force")
		}
		p.purge(p.cleanup(retention.Cleanup{Force: refused}), input)
	}
}

func TestNoReceiptNoDelete(t *testing.T) {
	p := onDisk(t)
	p.putConsumed()
	require.NoError(t, os.Mkdir(filepath.Join(p.store.URL(), dataroot.ReceiptKey(input)), 0o755))
	row := p.findingAt(p.purge(p.cleanup(retention.Cleanup{})), input)
	assert.Equal(t, finding.Failed, row.Action)
	assert.Contains(t, row.BlockedBy, "receipt could not be written")
}
