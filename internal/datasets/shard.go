package datasets

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"scrubber/grq"
	"scrubber/internal/hysds"
	"scrubber/s3scan"
)

// MaxShards bounds the jobs of one run.
const MaxShards = 1000

// Shard is one of the key ranges that several workers share a run by.
//
// The guards judge the whole run, so every shard needs the census of every other. Each stores its own in the bucket.
// A shard that finds one neither stored nor under way takes it itself, so the jobs need not run at the same time.
type Shard struct {
	// Number counts from 1.
	Number int
	// Run is shared by the shards of one run, and by no others.
	Run string
	// Bounds are the last keys of all shards but the last.
	Bounds []string
}

var runName = regexp.MustCompile(`^[\w-]{1,64}$`)

// ParseShard reads a shard such as 2/8.
func ParseShard(text, run string, bounds []string) (*Shard, error) {
	shard := &Shard{Run: run, Bounds: bounds}
	var count int
	_, err := fmt.Sscanf(text+"\n", "%d/%d\n", &shard.Number, &count)
	switch {
	case err != nil || shard.Number < 1 || shard.Number > count || count > MaxShards:
		return nil, fmt.Errorf("--shard %q: write NUMBER/COUNT, such as 2/8, with a count of at most %d", text, MaxShards)
	case len(bounds) != count-1 || !slices.IsSorted(bounds) || slices.Contains(bounds, ""):
		return nil, fmt.Errorf("--shard %s needs %d sorted --shard-bounds: scrubber submit --shards works them out", text, count-1)
	case !runName.MatchString(run):
		return nil, fmt.Errorf("--shard-run %q: give every shard of a run the same new name, of letters, digits and dashes", run)
	}
	return shard, nil
}

// Count is the number of shards in the run.
func (s *Shard) Count() int { return len(s.Bounds) + 1 }

func (s *Shard) share(number int) s3scan.Range {
	bounds := slices.Concat([]string{""}, s.Bounds, []string{""})
	return s3scan.Range{After: bounds[number-1], Until: bounds[number]}
}

// samplesPerShard is enough to make the shards even to within a few percent.
const samplesPerShard = 1000

// ShardBounds splits the scope into count ranges with about as many of GRQ's datasets each. It needs no listing.
func (s *Surveyor) ShardBounds(ctx context.Context, client GRQ, count int) ([]string, error) {
	indices, err := client.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	var sample []string
	seen := 0
	err = client.Scan(ctx, readable(indices), func(documents []grq.Document) error {
		for _, document := range documents {
			var keys []string
			for _, url := range document.URLs {
				keys = hysds.AppendKeys(keys, url, s.names...)
			}
			if i := slices.IndexFunc(keys, func(key string) bool { return s.whole.holdsKey(key) && !ours(key+"/") }); i >= 0 {
				if seen++; len(sample) < count*samplesPerShard {
					sample = append(sample, strings.Clone(keys[i]))
				} else if slot := rand.IntN(seen); slot < len(sample) {
					sample[slot] = strings.Clone(keys[i])
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(sample) == 0 {
		return nil, fmt.Errorf("GRQ names no dataset under %q in the bucket %s, so there is nothing to split by: check the settings, or drop --shards", s.whole.folders, s.BucketName)
	}
	slices.Sort(sample)
	bounds := make([]string, count-1)
	for i := range bounds {
		bounds[i] = sample[(i+1)*len(sample)/count]
	}
	return bounds, nil
}
