package recipe_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/recipe"
)

func write(t *testing.T, file, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func tryConfig(t *testing.T, text string) (*recipe.Config, error) {
	return recipe.LoadConfig(recipe.ConfigSources{Project: write(t, filepath.Join(t.TempDir(), "project.yaml"), text), Root: "/root"})
}

func configOf(t *testing.T, text string) *recipe.Config {
	t.Helper()
	config, err := tryConfig(t, text)
	require.NoError(t, err)
	return config
}

func TestConfigFilesLayer(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(dir, "settings"))
	settings, err := os.UserConfigDir()
	require.NoError(t, err)
	sources := recipe.ConfigSources{Recipes: filepath.Dir(write(t, filepath.Join(dir, "src", "recipes", "README"), ""))}
	project := write(t, filepath.Join(dir, ".openplaces.yaml"),
		"directories: {data_root: null, core: kept}\nretention: {recipes: {a: keep}, cleanup: {enabled: false, exclude_patterns: ['*.a']}}\ncrs: x")
	user := write(t, filepath.Join(settings, "openplaces", "config.yaml"),
		"_note: x\ndirectories: {data_root: /data}\nretention: {recipes: {b: keep}, cleanup: {include_images: yes, exclude_patterns: ['*.b']}}")

	config, err := recipe.LoadConfig(sources)
	require.NoError(t, err)
	assert.Equal(t, []string{project, user}, config.Files)
	assert.Equal(t, "/data", config.Root)
	assert.Equal(t, []string{"a", "b"}, config.Pins())
	assert.True(t, !config.HookEnabled && config.IncludeImages && config.HonorReceipts && config.Excludes("x.a") && config.Excludes("x.b"))

	other := filepath.Join(dir, "other.yaml")
	t.Setenv("OPENPLACES_CONFIG", other)
	_, err = recipe.LoadConfig(sources)
	require.ErrorContains(t, err, other)
	write(t, other, "")
	config, err = recipe.LoadConfig(sources)
	require.NoError(t, err)
	assert.Equal(t, []string{project, other}, config.Files)
	assert.Equal(t, []string{"a"}, config.Pins())
}

func TestHeapAndLogsMoveWithTheCache(t *testing.T) {
	for directories, want := range map[string]string{
		"{}":                                     "data/cache/_heap/",
		"{cache: fast}":                          "fast/_heap/",
		"{cache: fast/, heap: data/cache/_heap}": "fast/_heap/",
		"{cache: fast, heap: data/someone/cache/_heap}": "fast/_heap/",
		`{cache: 'fast\disk', heap: unzipped}`:          "fast/disk/unzipped/",
		"{cache: fast, heap: /root/scratch}":            "scratch/",
		"{data_root: /origin, cache: /origin/fast}":     "fast/_heap/",
		"{heap: /rootless/scratch}":                     "",
		"{cache: ../beside}":                            "",
		"{heap: ../..}":                                 "",
	} {
		folder, err := configOf(t, "directories: "+directories).Folder(recipe.Heap)
		assert.Equal(t, want, folder, directories)
		assert.Equal(t, want == "", err != nil, directories)
	}
	bucket, rest := configOf(t, "directories: {cache: fast, logs: data/cache/_logs}").BucketOf("fast/_logs/run.log")
	assert.Equal(t, recipe.Logs, bucket)
	assert.Equal(t, "run.log", rest)
}

func TestRetentionPrecedence(t *testing.T) {
	tree := load(t, recipes{"tile-plain-1": "", "tile-own-1": "save_to: {retention: transient}"})
	for _, c := range []struct {
		id, retention string
		bucket        recipe.Bucket
		want          recipe.Retention
	}{
		{"tile-plain-1", "{}", recipe.Cache, recipe.UntilConsumed},
		{"tile-plain-1", "{cache: keep}", recipe.Cache, recipe.Keep},
		{"tile-own-1", "{cache: keep}", recipe.Cache, recipe.Transient},
		{"tile-own-1", "{}", recipe.External, recipe.Keep},
		{"tile-own-1", "{cache: keep, recipes: {tile-own-1: until_consumed}}", recipe.Cache, recipe.UntilConsumed},
		{"tile-own-1", "{recipes: {tile-own-1: until_consumed}}", recipe.Share, recipe.Keep},
	} {
		class, _, _ := configOf(t, "retention: "+c.retention).Retention(get(t, tree, c.id).Main(), c.bucket)
		assert.Equal(t, c.want, class, "%+v", c)
	}
}

func TestConfigsThatWouldLoseAPin(t *testing.T) {
	for text, why := range map[string]string{
		"retention: {cash: keep}":                          "retention.cash is not a bucket",
		"retention: {cache: forever}":                      `"forever" is unknown`,
		"retention: {raw: transient}":                      "must be keep",
		"retention: {recipes: {a: }}":                      "no class",
		"retention: {cleanup: {exclude_pattern: [a]}}":     "exclude_pattern is unknown",
		"retention: {cleanup: {exclude_patterns: a}}":      "line 1",
		"retention: {cleanup: {exclude_patterns: ['a[']}}": `"a["`,
		"Retention: {cache: keep}":                         "spell it retention",
		"retention: {cache: keep}\nretention: {}":          "already defined",
		"retention:\n\tcache: keep":                        "line 2",
	} {
		_, err := tryConfig(t, text)
		assert.ErrorContains(t, err, why)
		assert.ErrorContains(t, err, "project.yaml")
	}
}

func TestExcludePatternsAreFnmatch(t *testing.T) {
	config := configOf(t, `retention: {cleanup: {exclude_patterns: ['**/backups/**', 'data/*.v[!0]', 'data\out\*']}}`)
	for key, want := range map[string]bool{
		"data/cache/backups/a/b": true, "data/cache/backups.zip": false, "data/a/b.v1": true, "data/a/b.v0": false, "data/out/a/b": true,
	} {
		assert.Equal(t, want, config.Excludes(key), key)
	}
}

func TestRegistry(t *testing.T) {
	tree := load(t, recipes{
		"dwelling-maps-2025": "", "US_footprint-agency-2023": "", "US_parcel-lab-fmv2026": "", "US_footprint_built-height-acme-2026": enrich,
	})
	for _, text := range []string{
		"name,unit,data_type,aggregation\nvalue,,float,sum\npriority_on_parcel,,int\nshort\n",
		"\ufeffName; Unit; Data_Type; Aggregation\r\n\r\nvalue;;Float;sum\r\n;;;\r\npriority_on_parcel;;int\r\n",
	} {
		registry, err := recipe.LoadRegistry(write(t, filepath.Join(t.TempDir(), "registry.csv"), text), tree)
		require.NoError(t, err)
		for column, want := range map[string]string{
			"priority_on_parcel": "priority_on_parcel", "value_parcel": "value", "n_maps": "n", "kind_footprint_agency": "kind",
			"height_fmv2026": "height", "height_acme": "height", "value_lab": "value_lab", "built_2026": "built_2026", "n_maps_maps": "n_maps",
		} {
			assert.Equal(t, want, registry.Resolve(column))
		}
		attribute, _ := registry.Lookup("value_parcel")
		assert.Equal(t, recipe.Attribute{Name: "value", Type: "float", Aggregation: "sum"}, attribute)
		attribute, _ = registry.Lookup("value_source")
		assert.Equal(t, recipe.Attribute{Name: "value_source", Type: "categorical", Aggregation: "first"}, attribute)
		_, found := registry.Lookup("other_source")
		assert.False(t, found)
	}
	for text, why := range map[string]string{
		"name,unit\nvalue,m\n":                       `no column "data_type"`,
		"name,data_type,aggregation\rvalue,float.\r": `"float." is not one plain word`,
	} {
		_, err := recipe.LoadRegistry(write(t, filepath.Join(t.TempDir(), "registry.csv"), text), nil)
		assert.ErrorContains(t, err, why)
	}
}
