package recipe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Bucket is one of the named folders of a data root.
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

// standardBuckets holds each bucket's default folder. Those of heap and logs hang off the cache.
var standardBuckets = map[Bucket]string{
	Cache: "data/cache", Heap: "_heap", Logs: "_logs", Core: "data/core", Out: "data/out",
	External: "data/external", "rasters": "data/external/rasters", Raw: "data/raw", Share: "data/share",
	"models": "models", "reports": "reports",
}

// collectable are the only buckets that anything is ever deleted from, the most expendable first.
// Rasters are not among them: recipes name those by path, so all would pass for orphans.
var collectable = []Bucket{Heap, Cache, Core, Out, External}

// ReportOnly reports whether nothing in the bucket may ever be deleted.
func (b Bucket) ReportOnly() bool { return !slices.Contains(collectable, b) }

// protection ranks buckets, so that of two that share a folder the safer one governs it.
func (b Bucket) protection() int {
	if b.ReportOnly() {
		return len(collectable)
	}
	return slices.Index(collectable, b)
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

// UnmarshalYAML rejects an unknown class.
func (r *Retention) UnmarshalYAML(node *yaml.Node) error {
	if *r = Retention(node.Value); *r != Keep && *r != UntilConsumed && *r != Transient {
		return fmt.Errorf("line %d: retention %q is unknown: use keep, until_consumed or transient", node.Line, node.Value)
	}
	return nil
}
