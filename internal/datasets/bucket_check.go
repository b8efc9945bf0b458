package datasets

import (
	"context"
	"errors"
	"slices"

	"scrubber/grq"
	"scrubber/internal/hysds"
)

var errSampled = errors.New("the sample is complete")

// BucketCheck is what GRQ knows of a bucket.
type BucketCheck struct {
	// Backs says that GRQ backs at least one dataset here. Without that a purge is refused.
	Backs bool
	// Example is the key that one document names in this bucket, if any does.
	Example string
	// Empty says that the scope holds no dataset, so that there is nothing to back.
	Empty      bool
	Mismatches []Mismatch
}

// CheckGRQBacksBucket answers as a survey would. A few documents mostly settle it; only a no takes the whole survey.
func (s *Surveyor) CheckGRQBacksBucket(ctx context.Context, sources Sources) (BucketCheck, error) {
	s.sources = sources
	var a BucketCheck
	var urls whereabouts
	folders, err := s.sampleCatalog(ctx, &a.Example, &urls)
	if err != nil {
		return a, err
	}
	if a.Mismatches, err = s.mismatches(ctx, urls); err != nil {
		return a, err
	}
	sample, err := s.relist(ctx, folders)
	if a.Backs = slices.ContainsFunc(sample, func(l listed) bool { return l.holdsData() }); a.Backs || err != nil {
		return a, err
	}
	s.cutoff = s.sources.Bucket.Now().Add(-s.MinAge)
	own, err := s.judgeOwnScope(ctx)
	if err != nil {
		return a, err
	}
	a.Backs, err = s.knowsBucket(ctx, own.census())
	a.Empty = !a.Backs && len(own.rows) == 0
	return a, err
}

// sampleCatalog returns the first few datasets of this bucket that documents name.
func (s *Surveyor) sampleCatalog(ctx context.Context, example *string, urls *whereabouts) (folders []string, err error) {
	indices, err := s.sources.GRQ.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	err = s.sources.GRQ.Scan(ctx, readable(indices), func(documents []grq.Document) error {
		for _, document := range documents {
			for _, url := range document.URLs {
				keys := hysds.AppendKeys(nil, url, s.names...)
				urls.note(url, len(keys) > 0, s.names)
				if len(keys) == 0 || ours(keys[0]+"/") {
					continue
				}
				if *example == "" {
					*example = keys[0]
				}
				if place := s.Layout.Match(keys[0] + "/"); place.Location != nil && !slices.Contains(folders, place.Folder) {
					folders = append(folders, place.Folder)
				}
				if len(folders) == sampleSize {
					return errSampled
				}
			}
		}
		return nil
	})
	if errors.Is(err, errSampled) {
		err = nil
	}
	return folders, err
}
