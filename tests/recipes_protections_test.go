package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/sandbox"
)

const bothRecipeStages = "recipes: {root: root, recipes: recipes}\ncleanup: {recipe: " + sandbox.AtlasRecipe + "}\ncompact: {delete: [consumed, heap, orphans]}\n"

func TestExcludeSparesRecipeFilesInARun(t *testing.T) {
	p := newRecipeProject(t)
	p.Write("scrubber.yaml", bothRecipeStages+"exclude: ['*.gpkg']\n")
	p.Expect(0, "run", "--config", "scrubber.yaml", "--auto-purge",
		"--exclude", sandbox.FootprintsRecipe,
		"--exclude", filepath.Join(p.Dir, "root", retiredTable),
		"--exclude", filepath.Join("root", dataroot.GeoKey(finishedInputs[2])))
	assert.ElementsMatch(t, sampleWithout(finishedInputs[:1]), p.files())
}

func TestExcludeSparesReviewedRecipeRows(t *testing.T) {
	onBothRoots(t, func(t *testing.T, p *recipeProject) {
		assert.Contains(t, p.expectLine(0, "compact --delete consumed,heap,orphans --out refused --exclude typo").Stdout, `"typo" matches nothing`)
		p.Expect(3, "apply", p.report("refused"), "--auto-purge")
		p.expectLine(0, "compact --delete consumed,heap,orphans --out dry")
		assert.Contains(t, p.Expect(3, "apply", p.report("dry"), "--auto-purge", "--exclude", "survey-2019").Stdout, "matches nothing")
		require.ElementsMatch(t, sampleWithout(nil), p.files())

		scratch := oldScratch
		if p.bucket != nil {
			scratch = p.bucket.URL() + "/" + scratch
		}
		p.Expect(0, "apply", p.report("dry"), "--auto-purge", "--exclude", "*survey-2019*", "--exclude", scratch, "--exclude", "data/cache/US/VT/AD")
		assert.ElementsMatch(t, sampleWithout(consumedInputs[:2]), p.files())
	})
}

func TestApplyChecksForClusterJobsEvenIfTheDryRunDidNot(t *testing.T) {
	for _, dryRun := range []string{"compact --delete consumed --force", "cleanup --direct-inputs " + sandbox.ParcelSpineRecipe} {
		p := newRecipeProject(t)
		p.expectLine(0, dryRun+" --out dry")
		qstat := p.Write("bin/qstat", "#!/bin/sh\necho 7 running\n")
		require.NoError(t, os.Chmod(qstat, 0o700))
		p.Env = []string{"PATH=" + filepath.Dir(qstat)}
		p.Expect(3, "apply", p.report("dry"), "--auto-purge")
		require.ElementsMatch(t, sampleWithout(nil), p.files())
		p.Expect(0, "apply", p.report("dry"), "--auto-purge", "--force")
		assert.NotContains(t, p.files(), finishedInputs[0])
	}
}

func TestMinAgeGivenToApplyKeepsYoungerRecipeFiles(t *testing.T) {
	p := newRecipeProject(t)
	p.expectLine(0, "compact --delete consumed,orphans --out dry")
	p.Expect(0, "apply", p.report("dry"), "--auto-purge", "--min-age", "100d")
	assert.ElementsMatch(t, sampleWithout(nil, retiredTable), p.files())
}
