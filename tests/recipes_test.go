package tests

import (
	"encoding/csv"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/sandbox"
	"scrubber/internal/store"
	"scrubber/internal/testenv"
)

// recipeProject is the sample project in a shell, with its data on the disk or in a bucket.
type recipeProject struct {
	*shell
	bucket *testenv.Bucket
	// flags name the root and the recipes.
	flags []string
}

func newRecipeProject(t *testing.T) *recipeProject {
	p := &recipeProject{shell: newShell(t), flags: []string{"--recipes", "recipes", "--root", "root"}}
	_, _, err := sandbox.WriteRecipeProject(p.Dir)
	require.NoError(t, err)
	return p
}

func newRecipeProjectOnS3(t *testing.T) *recipeProject {
	p := newRecipeProject(t)
	p.bucket = testenv.NewBucket(t)
	for _, file := range sandbox.SampleData() {
		// Only footers are read, and sending the rest would take most of the tests' time.
		p.bucket.Put(file.Key, string(file.Body[len(file.Body)-2000:]), file.Age)
	}
	p.flags = []string{"--recipes", "recipes", "--root", p.bucket.URL(), "--s3-endpoint", p.bucket.Endpoint}
	return p
}

func onBothRoots(t *testing.T, test func(t *testing.T, p *recipeProject)) {
	t.Run("disk", func(t *testing.T) { test(t, newRecipeProject(t)) })
	t.Run("s3", func(t *testing.T) { test(t, newRecipeProjectOnS3(t)) })
}

// expectLine runs a command line, split at spaces, on the project, and requires the exit code.
func (p *recipeProject) expectLine(code int, commandLine string) result {
	p.t.Helper()
	return p.Expect(code, append(strings.Fields(commandLine), p.flags...)...)
}

// files lists the root without the scrubber's own folder.
func (p *recipeProject) files() (keys []string) {
	if p.bucket != nil {
		keys = p.bucket.Keys()
	} else {
		require.NoError(p.t, fs.WalkDir(os.DirFS(filepath.Join(p.Dir, "root")), ".", func(key string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				keys = append(keys, key)
			}
			return err
		}))
	}
	return slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, store.Housekeeping) })
}

func (p *recipeProject) report(out string) string {
	folders, err := filepath.Glob(filepath.Join(p.Dir, out, "*-recipes"))
	require.NoError(p.t, err)
	require.Len(p.t, folders, 1)
	return folders[0]
}

// pathsWith returns the paths of a report's rows that have an action.
func (p *recipeProject) pathsWith(out, action string) (paths []string) {
	name := filepath.Base(p.report(out))
	rows, err := csv.NewReader(strings.NewReader(p.Read(filepath.Join(out, name, name+".csv")))).ReadAll()
	require.NoError(p.t, err)
	require.Equal(p.t, "path,bucket,class,action,size_mb,recipe_id,admin_id,blocked_by", strings.Join(rows[0], ","))
	for _, row := range rows {
		if row[3] == action {
			paths = append(paths, row[0])
		}
	}
	return paths
}

func cachedTables(stems ...string) (keys []string) {
	for _, stem := range stems {
		keys = append(keys, sandbox.DataKey("cache", stem))
	}
	return keys
}

var (
	finishedInputs = cachedTables("US-VT-AD_building-survey-2026", "US-VT-AD_footprint-openmap-2026", "US-VT-AD_parcel-stategis-2026")
	consumedInputs = append(cachedTables("US-VT-BE_footprint-openmap-2026", "US-VT-CA_footprint-openmap-2026"), finishedInputs...)
	retiredTable   = sandbox.DataKey("cache", "US-VT-AD_building-survey-2019")
	oldScratch     = "data/cache/_heap/US/VT/_all/parcel/stategis/2026/statewide.gpkg"
)

// sampleWithout is the sample root after some consumed inputs and some garbage were deleted.
func sampleWithout(consumed []string, garbage ...string) (keys []string) {
	for _, file := range sandbox.SampleData() {
		if main, _ := dataroot.MainKey(file.Key); !slices.Contains(consumed, main) && !slices.Contains(garbage, main) {
			keys = append(keys, file.Key)
		}
	}
	for _, key := range consumed {
		keys = append(keys, dataroot.ReceiptKey(key))
	}
	return keys
}

func TestCleanupThenStatusAndReceiptOfTheInput(t *testing.T) {
	onBothRoots(t, func(t *testing.T, p *recipeProject) {
		const input = " " + sandbox.BuildingsRecipe + " --admin US-VT-AD"
		assert.Contains(t, p.expectLine(0, "cleanup --out dry "+sandbox.AtlasRecipe).Stdout, "openplaces.yaml")
		assert.ElementsMatch(t, finishedInputs, p.pathsWith("dry", "would_delete"))
		require.ElementsMatch(t, sampleWithout(nil), p.files())
		p.expectLine(0, "status"+input)
		p.expectLine(4, "receipt check"+input)

		p.expectLine(0, "cleanup --auto-purge --out real "+sandbox.AtlasRecipe)
		assert.ElementsMatch(t, finishedInputs, p.pathsWith("real", "deleted"))
		require.ElementsMatch(t, sampleWithout(finishedInputs), p.files())

		var statuses []struct{ State, Path string }
		require.NoError(t, json.Unmarshal([]byte(p.expectLine(5, "status --json"+input).Stdout), &statuses))
		assert.Equal(t, []struct{ State, Path string }{{"consumed", finishedInputs[0]}}, statuses)
		assert.Contains(t, p.expectLine(0, "receipt show"+input).Stdout, sandbox.ParcelSpineRecipe)
		p.expectLine(0, "receipt check"+input)
		p.expectLine(0, "receipt discard --inputs --admin US-VT-AD "+sandbox.ParcelSpineRecipe)
		p.expectLine(4, "receipt show"+input)
		assert.Contains(t, p.expectLine(4, "status"+input).Stdout, "not built yet")
	})
}

func TestCompactNeedsBothDeleteAndAutoPurge(t *testing.T) {
	onBothRoots(t, func(t *testing.T, p *recipeProject) {
		p.expectLine(0, "compact --delete consumed,heap,orphans")
		assert.Contains(t, p.expectLine(0, "compact --auto-purge").Stdout, "--delete")
		require.ElementsMatch(t, sampleWithout(nil), p.files())
		p.expectLine(0, "compact --delete consumed,heap,orphans --auto-purge")
		require.ElementsMatch(t, sampleWithout(consumedInputs, retiredTable, oldScratch), p.files())
	})
}

func TestRunDoesBothRecipeStagesAndApplyKeepsToTheReview(t *testing.T) {
	p := newRecipeProject(t)
	p.Write("scrubber.yaml", "recipes: {root: root, recipes: recipes}\ncleanup: {recipe: "+sandbox.AtlasRecipe+"}\ncompact: {delete: [consumed, orphans]}\n")
	p.Expect(0, "run", "--config", "scrubber.yaml", "--out", "dry")
	assert.ElementsMatch(t, append([]string{retiredTable}, consumedInputs...), p.pathsWith("dry", "would_delete"), "each is listed once")

	// Since the review, one input was pinned and another county was finished.
	p.Write("openplaces.yaml", "retention: {recipes: {"+sandbox.FootprintsRecipe+": keep}}")
	spine := sandbox.DataKey("core", "US-VT-BE_parcel-spine-2026")
	p.Write(filepath.Join("root", spine), string(sandbox.Table{Rows: 1, Numbers: []string{"n"}}.Parquet()))
	p.Expect(0, "apply", p.report("dry"), "--auto-purge")
	assert.ElementsMatch(t, append(sampleWithout([]string{finishedInputs[0], finishedInputs[2]}, retiredTable), spine), p.files())
}

func TestRecipeMistakesDeleteNothing(t *testing.T) {
	p := newRecipeProject(t)
	const purge = "compact --delete consumed,heap,orphans --auto-purge "
	for commandLine, why := range map[string]string{
		purge + "--delete everything":                     "use consumed, heap or orphans",
		purge + "--buckets cash":                          `"cash" is unknown`,
		purge + "--admin=":                                "it is empty",
		purge + "--admin us-vt":                           "not an admin ID",
		purge + "--only-recipes building-survey":          "did you mean " + sandbox.BuildingsRecipe,
		purge + "--openplaces-config absent":              "absent",
		"cleanup --stage ingested " + sandbox.AtlasRecipe: "use ingest",
		"cleanup --admin CA-ON " + sandbox.AtlasRecipe:    "outside US",
		"status --admin US-NH " + sandbox.AtlasRecipe:     "level 3",
	} {
		assert.Contains(t, p.expectLine(2, commandLine).Stderr, why)
	}
	assert.Contains(t, p.Expect(2, "compact", "--recipes", "recipes", "--root", "absent").Stderr, "--root")
	assert.Contains(t, p.Expect(1, "compact", "--recipes", "recipes", "--root", "root/data").Stderr, "--root")
	assert.Contains(t, p.Expect(2, "compact", "--recipes", "recipes/US", "--root", "root").Stderr, "top of the tree")

	bin := filepath.Dir(p.Write("bin/qstat", "#!/bin/sh\necho 7 running\n"))
	require.NoError(t, os.Chmod(filepath.Join(bin, "qstat"), 0o700))
	p.Env = []string{"PATH=" + bin}
	assert.Contains(t, p.expectLine(3, purge).Stdout, "--force")

	p.Write("recipes/US/_all/tile/a/1/US_tile-a-1.yaml", "entity: [")
	assert.Contains(t, p.expectLine(2, purge+"--force").Stderr, "US_tile-a-1.yaml")
	assert.ElementsMatch(t, sampleWithout(nil), p.files())
}

// The binary is killed as soon as the store has carried out its first change, then its second, and so on.
func TestAKillLeavesTheFileOrItsReceipt(t *testing.T) {
	const cleanup = "cleanup --auto-purge --direct-inputs --admin US-VT-AD " + sandbox.ParcelSpineRecipe
	inputs := []string{finishedInputs[0], finishedInputs[2]}
	for step := int32(1); ; step++ {
		p := newRecipeProjectOnS3(t)
		var changes atomic.Int32
		killer := newKillSwitch()
		proxy := testenv.NewProxy(t, p.bucket.Endpoint, func(call *testenv.Call) {
			if !strings.HasPrefix(call.Operation(), "Put") && !strings.HasPrefix(call.Operation(), "Delete") {
				return
			}
			count := changes.Add(1)
			if count > step {
				call.Drop()
				return
			}
			killer.forward(call)
			if count == step {
				killer.kill()
			}
		})
		flags := []string{"--recipes", "recipes", "--root", p.bucket.URL(), "--s3-endpoint", proxy.URL}
		outcome := killer.run(p.shell, append(strings.Fields(cleanup), flags...)...)
		if changes.Load() < step {
			require.Zero(t, outcome.Code, outcome)
			require.Greater(t, step, int32(6))
			return
		}
		left := p.files()
		for _, key := range inputs {
			intact := slices.Contains(left, key) && slices.Contains(left, dataroot.GeoKey(key))
			require.True(t, intact || slices.Contains(left, dataroot.ReceiptKey(key)), "step %d lost %s", step, key)
		}
		p.bucket.Delete(".openplaces.US-VT-AD.lock")
		p.expectLine(0, cleanup)
		require.ElementsMatch(t, sampleWithout(inputs), p.files(), "step %d", step)
	}
}
