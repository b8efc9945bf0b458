package datasets

import "scrubber/finding"

// countsForLimits returns, by dataset type, what the limits need besides the plan's own findings: the number of datasets
// in the whole run, and what the other shards would delete. ownCounts is this shard's part of runCounts.
func (s *Surveyor) countsForLimits(runCounts, ownCounts counts, cover coverage) map[string]finding.DatasetCounts {
	sums := s.sumByType(runCounts, cover)
	for datasetType, own := range s.sumByType(ownCounts, cover) {
		sum := sums[datasetType]
		sum.WouldDelete = sum.WouldDelete.Minus(own.WouldDelete)
		sum.Review = sum.Review.Minus(own.Review)
		sums[datasetType] = sum
	}
	return sums
}

// sumByType sums up counts by dataset type. Stale uploads are summed under the empty type.
func (s *Surveyor) sumByType(counted counts, cover coverage) map[string]finding.DatasetCounts {
	sums := map[string]finding.DatasetCounts{
		"": {WouldDelete: finding.Volume{Bytes: counted.UploadBytes}},
	}
	for _, daily := range counted.Days {
		sum := sums[daily.Collection.Type]
		sum.Datasets += daily.Datasets
		sum.WouldDelete = sum.WouldDelete.Plus(daily.Abandoned)
		sum.Review = sum.Review.Plus(s.volumeForReview(daily, cover))
		sums[daily.Collection.Type] = sum
	}
	return sums
}

// volumeForReview sums up the unindexed datasets of one day that apply would delete.
func (s *Surveyor) volumeForReview(daily dayCount, cover coverage) finding.Volume {
	var sum finding.Volume
	for _, d := range daily.Unindexed {
		if d.isCandidate() && s.whyUncovered(cover, daily.Collection, d.Uploaded, daily.PathMonth) == "" {
			sum = sum.Plus(d.Candidate)
		}
	}
	return sum
}
