package iceberg

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
)

// checkWritable refuses a commit that iceberg-go would get wrong. A REST catalog writes the metadata file itself.
func (r *rewrite) checkWritable() error {
	if err := r.checkCounted(); err != nil || r.maintainer.catalog.CatalogType() == catalog.REST {
		return err
	}
	return cmp.Or(r.version.checkPlainFolder(), r.version.checkDefaults())
}

// checkCounted foresees a -1 for a count that a format 1 list left out. Readers would take that manifest for empty.
func (r *rewrite) checkCounted() error {
	_, kept := r.nextManifests()
	for _, manifest := range kept {
		if r.version.Version() > 1 && liveCount(manifest) == unknown {
			return refusef("%s has no file counts, which format %d requires: raise --target-size so that it is merged, or compact its data",
				manifest.FilePath(), r.version.Version())
		}
	}
	return nil
}

// checkPlainFolder foresees that the location is run through a URL parser to name the next metadata file.
func (v *version) checkPlainFolder() error {
	provider, err := table.LoadLocationProvider(v.Location(), v.Properties())
	if err != nil || addressOf(provider.NewMetadataLocation("next")).parent() != addressOf(v.metadataFolder()) {
		return refusef("%s holds characters that a URL must escape, so this catalog's next metadata file would land in another folder: "+
			"set the table property %s to a plain path", v.metadataFolder(), table.WriteMetadataPathKey)
	}
	return nil
}

// checkDefaults foresees that a column's default passes through a float64. The largest long would come out too large for a long.
func (v *version) checkDefaults() error {
	for _, schema := range v.Schemas() {
		fields, err := iceberg.IndexByID(schema)
		if err != nil {
			return err
		}
		for _, field := range fields {
			isReal := field.Type.Equals(iceberg.PrimitiveTypes.Float32) || field.Type.Equals(iceberg.PrimitiveTypes.Float64)
			if !isReal && (isRounded(field.InitialDefault) || isRounded(field.WriteDefault)) {
				return refusef("a commit through this catalog would round the default of the column %s: rewrite this table's manifests with another engine", field.Name)
			}
		}
	}
	return nil
}

// isRounded takes decoded JSON.
func isRounded(value any) bool {
	switch typed := value.(type) {
	case float64:
		return math.Abs(typed) >= 1<<53
	case []any:
		return slices.ContainsFunc(typed, isRounded)
	case map[string]any:
		return isRounded(slices.Collect(maps.Values(typed)))
	}
	return false
}
