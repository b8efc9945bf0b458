package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// These are the recipes of the sample project. Buildings and footprints are ingested into the cache. The two spines
// in core read them, the heights are derived from images, and the atlas is built from the spines and the heights.
const (
	BuildingsRecipe      = "US_building-survey-2026"
	FootprintsRecipe     = "footprint-openmap-2026"
	FootprintSpineRecipe = "US_footprint-spine-2026"
	ParcelSpineRecipe    = "US_parcel-spine-2026"
	imagesRecipe         = "image-aerial-z19"
	HeightsRecipe        = "US_footprint_built-height-aerial-2026"
	AtlasRecipe          = "US_footprint-atlas-2026"
)

// ParcelStates each have a recipe US-XX_parcel-stategis-2026, which the parcel spine discovers.
var ParcelStates = strings.Fields("AL AZ CO CT DE FL GA IA ID KS MA ME NC NH NY OH OR RI UT VT")

// SampleRecipes returns the text of each sample recipe by its ID.
func SampleRecipes() map[string]string {
	const byCounty = "process_by: {admin_level: 3}\n"
	recipes := map[string]string{
		BuildingsRecipe:  "entity: {entity_type: building, source: survey, version: 2026}\n" + byCounty,
		FootprintsRecipe: "entity: {entity_type: footprint, source: openmap, version: 2026}\n" + byCounty,
		imagesRecipe: "entity: {entity_type: image, source: aerial, version: z19}\n" +
			"save_to: {data_dir: external, admin_level: 4}\n",
		FootprintSpineRecipe: `stage: harmonize
entity: {entity_type: footprint, source: spine, version: 2026}
save_to: {data_dir: core, admin_level: 3}
pipeline:
  - step: resolve_spine
    sources:
      - recipe_id: footprint-openmap-2026
  - step: link_to_reference
    recipe_id: US_building-survey-2026
`,
		ParcelSpineRecipe: `stage: harmonize
entity: {entity_type: parcel, source: spine, version: 2026}
save_to: {data_dir: core, admin_level: 3}
pipeline:
  - step: resolve_spine
    auto_discover: true
  - step: link_by_id
    recipe_id: US_building-survey-2026
`,
		HeightsRecipe: `stage: enrich
entity: {entity_type: footprint}
dataset: {theme: built-height, source: aerial, version: 2026}
image_recipe: image-aerial-z19
` + byCounty,
		AtlasRecipe: `stage: curate
entity: {entity_type: footprint, source: atlas, version: 2026}
entity_recipe: US_footprint-spine-2026
save_to: {data_dir: out, admin_level: 3}
pipeline:
  - step: merge_enrichments
    recipes:
      - recipe_id: US_footprint_built-height-aerial-2026
  - step: link_by_id
    recipe_id: US_parcel-spine-2026
`,
	}
	for _, state := range ParcelStates {
		id := "US-" + state + "_parcel-stategis-2026"
		recipes[id] = "entity: {entity_type: parcel, source: stategis, version: 2026}\n" + byCounty
	}
	return recipes
}

// folderOf returns the folder in which openplaces stores a recipe or a table. The name starts with an optional
// admin ID, followed by the token of its entity.
func folderOf(name string) string {
	parts := strings.Split(name, "_")
	if parts[0] != strings.ToUpper(parts[0]) {
		parts = append([]string{""}, parts...)
	}
	folder := parts[0] + "/_all/" + parts[1] + "/"
	if strings.Count(parts[1], "-") < 2 {
		folder += "_all/"
	}
	return strings.TrimPrefix(strings.ReplaceAll(folder, "-", "/"), "/")
}

// WriteRecipes writes recipes, given by ID, into a recipe tree.
func WriteRecipes(dir string, recipes map[string]string) error {
	var files []DataFile
	for id, text := range recipes {
		files = append(files, DataFile{Key: folderOf(id) + id + ".yaml", Body: []byte(text)})
	}
	return WriteData(dir, files)
}

// DataKey is the key of the Parquet file with a given stem in a bucket.
func DataKey(bucket, stem string) string {
	return "data/" + bucket + "/" + folderOf(stem) + stem + ".parquet"
}

// DataFile is one file of a data root.
type DataFile struct {
	Key  string
	Body []byte
	Age  time.Duration
}

// WriteData writes files below a folder, and sets their modification times from their ages.
func WriteData(dir string, files []DataFile) error {
	now := time.Now()
	for _, file := range files {
		name := filepath.Join(dir, file.Key)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, file.Body, 0o644); err != nil {
			return err
		}
		if err := os.Chtimes(name, time.Time{}, now.Add(-file.Age)); err != nil {
			return err
		}
	}
	return nil
}

// SampleData returns a data root for SampleRecipes: one county that is finished, one whose parcel spine
// is not built yet, one whose parcel spine is truncated, and some garbage.
func SampleData() []DataFile {
	table := Table{Rows: 20_000, Numbers: []string{"_join_id", "improvement_value"}, Texts: []string{"address"}}.Parquet()
	geometry := Table{Rows: 20_000, Numbers: []string{"_join_id"}, Texts: []string{"geometry"}}.Parquet()
	var files []DataFile
	add := func(bucket, stem string, body []byte, age time.Duration) {
		key := DataKey(bucket, stem)
		geoKey := strings.TrimSuffix(key, ".parquet") + "_geo.parquet"
		files = append(files, DataFile{key, body, age}, DataFile{geoKey, geometry, age})
	}
	for _, county := range []string{"US-VT-AD", "US-VT-BE", "US-VT-CA"} {
		for _, token := range []string{"building-survey-2026", "footprint-openmap-2026", "parcel-stategis-2026"} {
			add("cache", county+"_"+token, table, 40*day)
		}
		add("core", county+"_footprint-spine-2026", table, 30*day)
	}
	add("core", "US-VT-AD_parcel-spine-2026", table, 30*day)
	add("core", "US-VT-CA_parcel-spine-2026", table[:len(table)/2], 30*day)
	add("core", "US-VT-AD_footprint-spine-2026_built-height-aerial-2026", table, 25*day)
	add("out", "US-VT-AD_footprint-atlas-2026", table, 20*day)
	add("cache", "US-VT-AD_building-survey-2019", table, 400*day)
	for i := range 3 {
		key := fmt.Sprintf("data/external/US/VT/AD/MI/_all/image/aerial/z19/%d.jpg", i)
		files = append(files, DataFile{key, geometry, 35 * day})
	}
	return append(files,
		DataFile{"data/external/US/VT/_all/parcel/stategis/2026/statewide.zip", table, 41 * day},
		DataFile{"data/cache/_heap/US/VT/_all/parcel/stategis/2026/statewide.gpkg", table, 41 * day},
		DataFile{"data/cache/_heap/US/NH/_all/parcel/stategis/2026/statewide.gpkg", table, time.Hour},
		DataFile{"data/out/draft-figure.png", geometry, 2 * day},
	)
}

// WriteRecipeProject writes the sample project into a folder, and returns the values for --recipes and --root.
// Cleanup of AtlasRecipe and compact both find something in it.
func WriteRecipeProject(dir string) (recipes, root string, err error) {
	const registry = "name,data_type,aggregation\nimprovement_value,float,sum\naddress,string,join_nonnull\n"
	recipes = filepath.Join(dir, "recipes")
	root = filepath.Join(dir, "root")
	err = WriteData(dir, []DataFile{
		{Key: "openplaces.yaml", Body: []byte("retention:\n  cleanup:\n    exclude_patterns: ['**/backups/**']\n")},
		{Key: "core/attribute_registry.csv", Body: []byte(registry)},
	})
	if err == nil {
		err = WriteRecipes(recipes, SampleRecipes())
	}
	if err == nil {
		err = WriteData(root, SampleData())
	}
	return recipes, root, err
}
