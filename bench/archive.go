package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"scrubber/bench/s3model"
)

// keySpace is a scheme for naming datasets in a bucket.
type keySpace struct {
	name string
	// location is the layout as it is written in datasets.json, below the bucket.
	location string
	// folder names dataset i, whose data was acquired at the given time.
	folder func(random *rand.Rand, i int, acquired time.Time) string
}

const datedLocation = "datasets/{type}/{version}/{year}/{month}/{day}/{id}"

var keySpaces = []keySpace{
	{"dated", datedLocation, datedFolder},
	{"flat", "products/{id}", func(random *rand.Rand, _ int, acquired time.Time) string {
		return "products/" + granule(random, acquired)
	}},
	{"long-prefix", "products/{id}", func(random *rand.Rand, _ int, acquired time.Time) string {
		burst := random.IntN(375_000)
		return fmt.Sprintf("products/OPERA_L2_CSLC-S1_reprocessing_campaign_north_america_T%03d-%06d-IW%d_%s",
			1+burst/2148, burst, 1+random.IntN(3), acquired.Format("20060102T150405Z"))
	}},
	{"lopsided", datedLocation, func(random *rand.Rand, i int, acquired time.Time) string {
		if i%10 == 0 {
			return datedFolder(random, i, acquired)
		}
		return "datasets/slc/v1.1/2019/06/15/" + granule(random, acquired)
	}},
	{"hashed", "products/{id}", func(random *rand.Rand, _ int, _ time.Time) string {
		return fmt.Sprintf("products/%016x%016x", random.Uint64(), random.Uint64())
	}},
	{"non-ascii", "données/{id}", func(random *rand.Rand, i int, _ time.Time) string {
		names := []string{"étendue", "δορυφόρος", "наблюдение", "قمر", "観測データ", "위성"}
		return fmt.Sprintf("données/%s_%c%c_%d",
			names[random.IntN(len(names))], '一'+random.Int32N(20_000), '一'+random.Int32N(20_000), i)
	}},
}

func datedFolder(random *rand.Rand, _ int, acquired time.Time) string {
	return "datasets/slc/v1.1/" + acquired.Format("2006/01/02/") + granule(random, acquired)
}

func granule(random *rand.Rand, acquired time.Time) string {
	return fmt.Sprintf("S1%c_IW_SLC__1SDV_%s_%04X",
		'A'+random.IntN(2), acquired.Format("20060102T150405"), random.IntN(1<<16))
}

// fileSuffixes follow a dataset's ID in the names of its files.
var fileSuffixes = []string{
	".dataset.json", ".met.json", ".h5", ".browse.png", ".browse_small.png",
	".context.json", ".iso.xml", ".log", ".qa.json", ".vrt",
}

type dataset struct {
	folder   string
	uploaded time.Time
	// orphan is set if GRQ has no document for it.
	orphan bool
}

func (d dataset) id() string { return d.folder[strings.LastIndexByte(d.folder, '/')+1:] }

// archive is ten years of datasets, sorted by folder.
type archive struct {
	space    keySpace
	datasets []dataset
	suffixes []string
	// abandoned gives each orphan an Osaka lock in place of its last file, as proof that its upload was killed.
	abandoned bool
}

// newArchive spreads orphans evenly in time, one in orphanEvery, so that no guard refuses the purge.
func newArchive(space keySpace, datasets, files, orphanEvery int) archive {
	a := archive{
		space:    space,
		datasets: make([]dataset, datasets),
		suffixes: slices.Sorted(slices.Values(fileSuffixes[:files])),
	}
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC)
	step := 3653 * 24 * time.Hour / time.Duration(max(datasets, 100_000))
	for i := range a.datasets {
		acquired := start.Add(time.Duration(i) * step)
		a.datasets[i] = dataset{
			folder:   space.folder(random, i, acquired),
			uploaded: acquired,
			orphan:   i%orphanEvery == orphanEvery/2,
		}
	}
	slices.SortFunc(a.datasets, func(x, y dataset) int { return strings.Compare(x.folder, y.folder) })
	return a
}

func (a archive) objects() int { return len(a.datasets) * len(a.suffixes) }

func (a archive) keys(d dataset) []string {
	keys := make([]string, len(a.suffixes))
	for i, suffix := range a.suffixes {
		keys[i] = d.folder + "/" + d.id() + suffix
	}
	if a.abandoned && d.orphan {
		keys[len(keys)-1] += ".osaka.locked.json"
	}
	return keys
}

func (a archive) bucket() *s3model.Bucket {
	bucket := s3model.NewBucket()
	for _, d := range a.datasets {
		for i, key := range a.keys(d) {
			bucket.Seed(key, 1000<<(2*i), d.uploaded)
		}
	}
	return bucket
}

func (a archive) orphans() []dataset {
	var orphans []dataset
	for _, d := range a.datasets {
		if d.orphan {
			orphans = append(orphans, d)
		}
	}
	return orphans
}

// layout is the archive's datasets.json.
func (a archive) layout() string {
	return `{"datasets": [{"ipath": "bench::data/SLC", "match_pattern": "/(?P<id>.+)$", "level": "l1", "type": "slc",
		"publish": {"location": "s3://s3.amazonaws.com:80/` + s3model.Name + "/" + a.space.location + `"}}]}`
}
