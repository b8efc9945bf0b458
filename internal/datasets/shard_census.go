package datasets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/cespare/xxhash/v2"

	"scrubber/internal/store"
)

const (
	censusFormat  = 2
	maxCensusSize = 1 << 30
	// leastPatience is the shortest wait for a census that another worker has begun.
	leastPatience = 5 * time.Second
)

type storedCensus struct {
	Format int `json:"format"`
	census
	// Globs says which of --exclude have matched: one shard may well meet nothing for a glob that is right.
	Globs map[string]bool `json:"globs,omitempty"`
}

// shardKey holds a digest of all that a census depends on, so that a run's name used again with other settings finds none.
func (s *Surveyor) shardKey(number int, file string) string {
	globs := slices.Sorted(maps.Keys(s.Policy.MatchedGlobs()))
	settings := fmt.Sprintf("%d %q %q %q %q %q %d %q", censusFormat, s.names, s.Layout.Entries, s.whole.folders, s.Types, globs, s.MinAge, s.Shard.Bounds)
	return fmt.Sprintf("%sshards/%s-%x/%d.%s", store.Housekeeping, s.Shard.Run, xxhash.Sum64String(settings), number, file)
}

// claim says that this worker is taking a shard's census. It is false only if another worker said so first.
func (s *Surveyor) claim(ctx context.Context, number int) bool {
	_, err := s.sources.Bucket.Write(ctx, s.shardKey(number, "begun"), strings.NewReader(""), store.Condition{Absent: true})
	return !errors.Is(err, store.ErrChanged)
}

// countRun returns the census of all shards. Failing to share one costs time, never correctness.
func (s *Surveyor) countRun(ctx context.Context, own census) (census, error) {
	if s.Shard == nil {
		return own, nil
	}
	s.share(ctx, s.Shard.Number, own)
	// The others have about as much to list, so one that takes twice as long has probably died.
	patience := max(leastPatience, 2*s.sources.Bucket.Now().Sub(s.cutoff.Add(s.MinAge)))
	total := census{}
	total.add(own)

	var awaited []int
	for offset := 1; offset < s.Shard.Count(); offset++ {
		number := (s.Shard.Number-1+offset)%s.Shard.Count() + 1
		if !s.claim(ctx, number) {
			awaited = append(awaited, number)
		} else if err := s.addCensus(ctx, &total, number, time.Now()); err != nil {
			return census{}, err
		}
	}
	giveUp := time.Now().Add(patience)
	for _, number := range awaited {
		if err := s.addCensus(ctx, &total, number, giveUp); err != nil {
			return census{}, err
		}
	}
	return total, nil
}

// addCensus waits for a shard's stored census, and takes it here if none has come by giveUp.
func (s *Surveyor) addCensus(ctx context.Context, total *census, number int, giveUp time.Time) error {
	counted, err := backoff.Retry(ctx, func() (census, error) {
		counted, err := s.readCensus(ctx, number)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return counted, backoff.Permanent(err)
		}
		return counted, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(max(1, time.Until(giveUp))))
	if err != nil {
		other := s.whole
		other.share = s.Shard.share(number)
		j, err := s.judgeScope(ctx, other, s.sources.Inventory)
		if err != nil {
			return fmt.Errorf("count shard %d for the guards: %w", number, err)
		}
		counted = j.census()
		// If its owner got there first, it may have purged while we listed, and its own census stands.
		if !s.share(ctx, number, counted) {
			if stored, err := s.readCensus(ctx, number); err == nil {
				counted = stored
			}
		}
	}
	total.add(counted)
	return nil
}

func (s *Surveyor) share(ctx context.Context, number int, counted census) bool {
	_, err := store.WriteJSON(ctx, s.sources.Bucket, s.shardKey(number, "json"), storedCensus{censusFormat, counted, s.Policy.MatchedGlobs()}, store.Condition{Absent: true})
	return err == nil
}

// maxCensusAge keeps a run's name that is used day after day from being judged by old counts.
const maxCensusAge = 24 * time.Hour

func (s *Surveyor) readCensus(ctx context.Context, number int) (census, error) {
	text, object, err := s.sources.Bucket.Read(ctx, s.shardKey(number, "json"), maxCensusSize)
	if err != nil {
		return census{}, err
	}
	var stored storedCensus
	if err := json.Unmarshal(text, &stored); err != nil || stored.Format != censusFormat || s.sources.Bucket.Now().Sub(object.Modified) > maxCensusAge {
		return census{}, errors.New("the stored census is of no use")
	}
	s.Policy.AddMatchedGlobs(stored.Globs)
	return stored.census, nil
}
