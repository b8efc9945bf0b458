package datasets

import (
	"context"
	"slices"
)

// confirmNominees replaces what the inventory says of each dataset that is not simply backed by a live listing.
// So no row rests on the inventory: it only nominates.
func (s *Surveyor) confirmNominees(ctx context.Context, a *archive) error {
	var nominees []string
	for _, d := range a.inOrder {
		if d.hasLock() || s.catalog.backs(d) == unbacked {
			nominees = append(nominees, d.folder)
		}
	}
	for folders := range slices.Chunk(nominees, 10*requestsAtOnce) {
		live, err := s.relist(ctx, folders)
		if err != nil {
			return err
		}
		for _, l := range live {
			l.cohort = a.datasets[l.folder].cohort
			*a.datasets[l.folder] = *l.dataset
		}
	}
	for _, upload := range a.uploads {
		if upload.dataset != nil {
			upload.dataset.addUpload(upload.Upload)
		}
	}
	return nil
}
