//go:build services

package tests

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox"
	"scrubber/internal/testenv"
)

const writeCountyTables = `
import datetime, decimal, pathlib, sys
import geopandas, pyarrow as pa, pyarrow.parquet as pq, shapely

def path(county, tail=""):
    found = pathlib.Path(sys.argv[1].replace("XX", county).replace(".parquet", tail + ".parquet"))
    found.parent.mkdir(parents=True, exist_ok=True)
    return found

columns = {
    "OK1": pa.array([1.5]), "OK2": pa.array([1], pa.uint8()), "OK3": pa.array([decimal.Decimal("1.25")]), "OK4": pa.nulls(1),
    "OK5": pa.array([1.5]).cast(pa.float16()),
    "NO1": pa.array(["1"]), "NO2": pa.array([True]), "NO3": pa.array([datetime.datetime(2020, 1, 1)]), "NO4": pa.array([[1]]),
    "NO5": pa.array(["a"]).dictionary_encode(), "NO6": pa.array([datetime.date(2020, 1, 1)]),
}
for county, column in columns.items():
    pq.write_table(pa.table({"improvement_value": column}), path(county))

for county, cut in {"OK6": None, "NO7": "", "NO8": "_geo"}.items():
    pq.write_table(pa.table({"_join_id": range(5000)}), path(county), row_group_size=5)
    geopandas.GeoDataFrame({"_join_id": [1]}, geometry=[shapely.Point(0, 0)]).to_parquet(path(county, "_geo"), write_covering_bbox=True)
    if cut is not None:
        path(county, cut).write_bytes(path(county, cut).read_bytes()[:-9])
`

func TestStatusOfTablesThatPyarrowWrote(t *testing.T) {
	p := newRecipeProject(t)
	template := filepath.Join(p.Dir, "root", sandbox.DataKey("cache", "US-NH-XX_building-survey-2026"))
	output, err := exec.CommandContext(t.Context(), testenv.Python(t), "-c", writeCountyTables, template).CombinedOutput()
	require.NoError(t, err, string(output))

	statuses := p.expectLine(4, "status --admin US-NH "+sandbox.BuildingsRecipe).Stdout
	assert.Regexp(t, `^(missing .*/NO[1-6]/.*not numeric.*\n){6}(missing .*/NO[78]/.*no readable Parquet footer\n){2}(complete .*/OK\d/.*\n){6}$`, statuses)
}
