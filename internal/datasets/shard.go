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

// MaxShards is the largest number of shards in one run.
const MaxShards = 1000

// samplesPerShard is enough to make the shards equal in size to within a few percent.
const samplesPerShard = 1000

// Shard is one worker's key range in a run that is split over several workers.
type Shard struct {
	// Number counts from 1.
	Number int
	// Run is a name that all shards of one run have, and no other run.
	Run string
	// Bounds has the last key of each shard, except of the last shard.
	Bounds []string
}

var validRunName = regexp.MustCompile(`^[\w-]{1,64}$`)

// ParseShard parses a shard such as 2/8, and checks the run's name and bounds.
func ParseShard(text, run string, bounds []string) (*Shard, error) {
	var number, count int
	_, err := fmt.Sscanf(text+"\n", "%d/%d\n", &number, &count)
	validNumber := 1 <= number && number <= count && count <= MaxShards
	switch {
	case err != nil || !validNumber:
		return nil, fmt.Errorf("--shard %q: write NUMBER/COUNT, such as 2/8, with a count of at most %d", text, MaxShards)
	case len(bounds) != count-1 || !slices.IsSorted(bounds) || slices.Contains(bounds, ""):
		return nil, fmt.Errorf("--shard %s needs %d sorted --shard-bounds: scrubber submit --shards works them out",
			text, count-1)
	case !validRunName.MatchString(run):
		return nil, fmt.Errorf("--shard-run %q: give every shard of a run the same new name, "+
			"of letters, digits and dashes", run)
	}
	return &Shard{Number: number, Run: run, Bounds: bounds}, nil
}

// Count returns the number of shards in the run.
func (s *Shard) Count() int { return len(s.Bounds) + 1 }

// keyRange returns the range of the run's shard with the given number.
func (s *Shard) keyRange(number int) s3scan.Range {
	bounds := slices.Concat([]string{""}, s.Bounds, []string{""})
	return s3scan.Range{After: bounds[number-1], Until: bounds[number]}
}

// ShardBounds returns the keys that split the scope into count shards with about the same number of datasets.
// It uses only GRQ's documents, and does not list the bucket.
func (s *Surveyor) ShardBounds(ctx context.Context, client GRQ, count int) ([]string, error) {
	sample, err := s.sampleKeys(ctx, client, count*samplesPerShard)
	if err != nil {
		return nil, err
	}
	if len(sample) == 0 {
		return nil, fmt.Errorf("GRQ names no dataset under %q in the bucket %s, so there is nothing to split by: "+
			"check the settings, or drop --shards", s.runScope.folders, s.BucketName)
	}
	slices.Sort(sample)
	bounds := make([]string, count-1)
	for i := range bounds {
		bounds[i] = sample[(i+1)*len(sample)/count]
	}
	return bounds, nil
}

// sampleKeys returns up to size of the keys in scope that documents name, chosen by reservoir sampling.
func (s *Surveyor) sampleKeys(ctx context.Context, client GRQ, size int) ([]string, error) {
	indices, err := client.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	var sample []string
	seen := 0
	err = client.Scan(ctx, readableIndices(indices), func(documents []grq.Document) error {
		for _, document := range documents {
			key, found := s.firstKeyInScope(document)
			if !found {
				continue
			}
			seen++
			if len(sample) < size {
				sample = append(sample, strings.Clone(key))
			} else if slot := rand.IntN(seen); slot < size {
				sample[slot] = strings.Clone(key)
			}
		}
		return nil
	})
	return sample, err
}

func (s *Surveyor) firstKeyInScope(document grq.Document) (string, bool) {
	var keys []string
	for _, url := range document.URLs {
		keys = hysds.AppendKeys(keys, url, s.bucketNames...)
	}
	for _, key := range keys {
		if s.runScope.containsKey(key) && !isScrubberFolder(key+"/") {
			return key, true
		}
	}
	return "", false
}
