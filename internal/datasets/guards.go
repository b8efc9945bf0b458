package datasets

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"scrubber/grq"
)

// Limits cap what one run may delete. A zero MaxDatasets or MaxBytes is no cap.
type Limits struct {
	// MaxShare is the share of one type's datasets, from 0 to 1.
	MaxShare    float64
	MaxDatasets int64
	MaxBytes    int64
}

// smallPurge is the number of datasets of one type up to which their share does not matter.
const smallPurge = 20

// Totals are the sums of a whole run, over all its shards, that the limits judge.
type Totals struct {
	Types map[string]TypeTotals `json:"types"`
	Bytes int64                 `json:"bytes"`
}

// TypeTotals counts one type's datasets, and those that would go.
type TypeTotals struct {
	Datasets int64 `json:"datasets"`
	Doomed   int64 `json:"doomed"`
}

func (s *Surveyor) totalsOf(c census, cover coverage) Totals {
	totals := Totals{Types: map[string]TypeTotals{}, Bytes: c.UploadBytes}
	for _, row := range c.Days {
		doomed := row.Abandoned
		doomed.add(s.reviewable(cover, row))
		sum := totals.Types[row.Cohort.Type]
		totals.Types[row.Cohort.Type] = TypeTotals{sum.Datasets + row.Datasets, sum.Doomed + doomed.Datasets}
		totals.Bytes += doomed.Bytes
	}
	return totals
}

func (l Limits) refusals(totals Totals) []string {
	var refusals []string
	var doomed int64
	for _, datasetType := range slices.Sorted(maps.Keys(totals.Types)) {
		sum := totals.Types[datasetType]
		doomed += sum.Doomed
		if share := float64(sum.Doomed) / float64(sum.Datasets); sum.Doomed > smallPurge && share > l.MaxShare {
			refusals = append(refusals, fmt.Sprintf(
				"%d of the %d %s datasets would go, more than --max-delete-share %.4g%%: review them, then pass --max-delete-share %.0f%%",
				sum.Doomed, sum.Datasets, datasetType, 100*l.MaxShare, math.Ceil(100*share)))
		}
	}
	if l.MaxDatasets > 0 && doomed > l.MaxDatasets {
		refusals = append(refusals, fmt.Sprintf("%d datasets would go, more than --max-delete %d: review them, then raise it", doomed, l.MaxDatasets))
	}
	if l.MaxBytes > 0 && totals.Bytes > l.MaxBytes {
		refusals = append(refusals, fmt.Sprintf("%s would go, more than --max-delete-bytes %s: review the findings, then raise it",
			humanize.Bytes(uint64(totals.Bytes)), humanize.Bytes(uint64(l.MaxBytes))))
	}
	return refusals
}

// unreadable returns a sentence for each closed or red index that the operator has not waived.
func (o Options) unreadable(indices []grq.Index) []string {
	var problems []string
	for _, index := range indices {
		if index.Problem != "" && !slices.Contains(o.IgnoreIndices, index.Name) {
			problems = append(problems, fmt.Sprintf("GRQ's index %s is %s, so what it backs is unknown: open or repair it, or pass --unsafe-ignore-index %s",
				index.Name, index.Problem, index.Name))
		}
	}
	return problems
}

const backsNothing = "GRQ backs nothing in this bucket, as if it were empty or another cluster's: " +
	"check --grq-url, --grq-index and --datasets, or if GRQ is right pass --unsafe-trust-grq TYPE"

// knowsBucket reports whether GRQ backs any dataset of the bucket, in the scope or outside it.
func (s *Surveyor) knowsBucket(ctx context.Context, counted census) (bool, error) {
	if counted.backsAnything() {
		return true, nil
	}
	sample, err := s.relist(ctx, s.catalog.elsewhere)
	return slices.ContainsFunc(sample, func(l listed) bool { return l.holdsData() }), err
}
