package datasets

import (
	"context"
	"fmt"
	"slices"

	"scrubber/finding"
	"scrubber/grq"
)

// populations tell the limits what the rows of this shard do not. own is its part of the run's census.
func (s *Surveyor) populations(run, own census, cover coverage) map[string]finding.DatasetCounts {
	populations := s.sumUp(run, cover)
	for datasetType, here := range s.sumUp(own, cover) {
		sum := populations[datasetType]
		sum.WouldDelete, sum.Review = sum.WouldDelete.Minus(here.WouldDelete), sum.Review.Minus(here.Review)
		populations[datasetType] = sum
	}
	return populations
}

// sumUp counts a census by type. Stale uploads have none.
func (s *Surveyor) sumUp(c census, cover coverage) map[string]finding.DatasetCounts {
	sums := map[string]finding.DatasetCounts{"": {WouldDelete: finding.Volume{Bytes: c.UploadBytes}}}
	for _, row := range c.Days {
		sum := sums[row.Cohort.Type]
		sum.Datasets += row.Datasets
		sum.WouldDelete = sum.WouldDelete.Plus(row.Abandoned)
		sum.Review = sum.Review.Plus(s.reviewable(cover, row))
		sums[row.Cohort.Type] = sum
	}
	return sums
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
