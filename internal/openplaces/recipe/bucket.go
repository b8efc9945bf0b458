package recipe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Bucket is one of the named folders of an openplaces data root. It is not an S3 bucket.
type Bucket string

// The buckets that have rules of their own.
const (
	Cache    Bucket = "cache"
	Heap     Bucket = "heap"
	Logs     Bucket = "logs"
	Core     Bucket = "core"
	Out      Bucket = "out"
	External Bucket = "external"
	Raw      Bucket = "raw"
	Share    Bucket = "share"
)

// standardBuckets holds the default folder of each bucket. The folders of heap and logs are relative to the cache.
var standardBuckets = map[Bucket]string{
	Cache:     "data/cache",
	Heap:      "_heap",
	Logs:      "_logs",
	Core:      "data/core",
	Out:       "data/out",
	External:  "data/external",
	Raw:       "data/raw",
	Share:     "data/share",
	"rasters": "data/external/rasters",
	"models":  "models",
	"reports": "reports",
}

// deletableBuckets are the only buckets that files are ever deleted from, the least protected first.
// The rasters bucket is not one of them: recipes refer to rasters by path, so every raster would look like an orphan.
var deletableBuckets = []Bucket{Heap, Cache, Core, Out, External}

// ReportOnly reports whether nothing in the bucket may ever be deleted.
func (b Bucket) ReportOnly() bool { return !slices.Contains(deletableBuckets, b) }

// protection ranks buckets by how strictly their files are kept. If two buckets have one folder, the higher rank applies.
func (b Bucket) protection() int {
	if b.ReportOnly() {
		return len(deletableBuckets)
	}
	return slices.Index(deletableBuckets, b)
}

func bucketNames() string {
	return strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(standardBuckets))), "[]")
}

// Retention says how long an output is kept.
type Retention string

// The retention classes.
const (
	Keep          Retention = "keep"
	UntilConsumed Retention = "until_consumed"
	Transient     Retention = "transient"
)

func (b Bucket) defaultRetention() Retention {
	switch b {
	case Cache:
		return UntilConsumed
	case Heap:
		return Transient
	default:
		return Keep
	}
}

// UnmarshalYAML rejects an unknown retention class.
func (r *Retention) UnmarshalYAML(node *yaml.Node) error {
	*r = Retention(node.Value)
	if *r != Keep && *r != UntilConsumed && *r != Transient {
		return fmt.Errorf("line %d: retention %q is unknown: use keep, until_consumed or transient", node.Line, node.Value)
	}
	return nil
}
