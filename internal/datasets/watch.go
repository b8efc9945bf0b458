package datasets

import (
	"context"
	"errors"

	"scrubber/finding"
	"scrubber/internal/purge"
	"scrubber/s3scan"
)

var (
	_ purge.Watcher  = (*Surveyor)(nil)
	_ purge.Recaller = (*Surveyor)(nil)
)

// Look implements purge.Watcher.
func (s *Surveyor) Look(ctx context.Context, pages []purge.Page) ([]purge.Observation, error) {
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

// HasProof implements purge.Recaller.
func (*Surveyor) HasProof(f *finding.Finding) bool { return f.Class != Unindexed }

// Wanted implements purge.Recaller, by the documents that the survey has read.
func (s *Surveyor) Wanted(_ context.Context, removed []purge.Removed) ([]bool, error) {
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
