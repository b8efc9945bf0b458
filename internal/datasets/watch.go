package datasets

import (
	"context"
	"errors"

	"scrubber/finding"
	"scrubber/internal/purge"
	"scrubber/s3scan"
)

var (
	_ purge.Rechecker      = (*Surveyor)(nil)
	_ purge.PutBackChecker = (*Surveyor)(nil)
)

// Recheck implements purge.Rechecker.
func (s *Surveyor) Recheck(ctx context.Context, pages []purge.RecheckRequest) ([]purge.Observation, error) {
	group, spans := make([]*finding.Finding, len(pages)), map[string]*s3scan.Range{}
	for i, page := range pages {
		group[i] = page.Finding
		spans[page.Finding.Path] = page.Span
	}
	look, err := s.lookAfresh(ctx, group, spans)
	if err != nil {
		return nil, err
	}
	sightings := make([]purge.Observation, len(pages))
	for i, page := range pages {
		l := look.datasets[page.Finding.Path]
		sightings[i].Objects = l.members
		if look.catalog.backs(l.dataset) != unbacked {
			sightings[i].Writer = "GRQ has a document for it by now"
		} else if l.newest != 0 && !s.old(l.newest) {
			sightings[i].Writer = "it was written to at " + stamp(l.newest)
		}
	}
	return sightings, nil
}

// HasProof implements purge.PutBackChecker.
func (*Surveyor) HasProof(f *finding.Finding) bool { return f.Class != Unindexed }

// Referenced implements purge.PutBackChecker, by the documents that the survey has read.
func (s *Surveyor) Referenced(_ context.Context, removed []purge.UnprovenDelete) ([]bool, error) {
	if problems := s.unreadable(s.indices); len(problems) > 0 {
		return nil, errors.New(problems[0])
	}
	if len(s.mismatched) > 0 {
		return nil, errors.New(s.mismatched[0].Problem)
	}
	a := s.newArchive(scope{folders: []string{""}})
	wanted := make([]bool, len(removed))
	for i, one := range removed {
		d := newDataset(one.Path, &cohort{})
		if place := s.Layout.Match(one.Path + "/"); isDataset(place, one.Path) {
			d.cohort = a.cohortOf(place)
		}
		d.otherIDs = []string{one.ID}
		// A document that names a folder above it does not say that this one should be there.
		wanted[i] = s.catalog.backs(d) > backedFromAbove
	}
	return wanted, nil
}
