package tables

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The IDs of the recipes that WriteRecipes writes.
const (
	// Monthly has a partition for each month of 2021 and 2022.
	Monthly = "US-VT_transaction-monthly-1"
	// Yearly has a partition for each of those years, and sets aggregate_by.single_file.
	Yearly = "US-VT_transaction-yearly-1"
	// Scraped does not list its partitions.
	Scraped = "US-VT_transaction-scraped-1"
	// Parcels is processed by county and saved by state.
	Parcels = "US_parcel-county-1"
)

const registryCSV = `name,description,unit,data_type,aggregation
parcel_id,,,string,first
value,,,float,sum
height,,,float,mean
n_stories,,,float,max
year_built,,,float,first
use_group,,,categorical,join_nonnull
address,,,string,join_nonnull
note,,,string,
`

// WriteRecipes writes a recipe tree and an attribute registry below a folder, and returns their paths.
func WriteRecipes(t testing.TB, dir string) (recipes, registryFile string) {
	t.Helper()
	recipes = filepath.Join(dir, "recipes")
	registryFile = filepath.Join(dir, "core", "attribute_registry.csv")
	write := func(path, text string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	write(registryFile, registryCSV)
	for id, settings := range map[string]string{
		Monthly:            "download_by: {partition: year_month, first: 202101, last: 202212}",
		Yearly:             "download_by: {partition: year, first: 2021, last: 2022}\naggregate_by: {single_file: true}",
		Scraped:            "",
		Scraped + "_deeds": "save_to: {filename: deeds}",
		Parcels:            "process_by: {admin_level: 3}\nsave_to: {admin_level: 2}",
	} {
		// An ID is UNIT_TYPE-SOURCE-VERSION, with an optional suffix.
		parts := strings.Split(id, "_")
		entity := strings.Split(parts[1], "-")
		text := fmt.Sprintf("entity: {entity_type: %s, source: %s, version: %s}\n%s\n",
			entity[0], entity[1], entity[2], settings)
		write(filepath.Join(recipes, folder(parts[0], parts[1]), id+".yaml"), text)
	}
	return recipes, registryFile
}

func folder(unit, entity string) string {
	return strings.ReplaceAll(unit+"/_all/"+entity, "-", "/")
}

// Partition returns the key of a partition of one of the transaction recipes.
func Partition(recipe, partition string) string {
	unit, entity, _ := strings.Cut(recipe, "_")
	return "data/cache/" + folder(unit, entity) + "/" + recipe + "_" + partition + ".parquet"
}

// Unit returns the key of the file of Parcels for an admin unit.
func Unit(unit string) string {
	return "data/cache/" + folder(unit, "parcel-county-1") + "/" + unit + "_parcel-county-1.parquet"
}
