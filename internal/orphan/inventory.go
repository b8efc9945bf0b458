package orphan

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"scrubber/internal/store"
	"scrubber/s3scan"
)

const (
	// inventoryLag allows for S3 leaving the latest objects out of an inventory.
	inventoryLag = 48 * time.Hour
	// maxSpotChecks bounds the pages that are listed to see whether an inventory is whole.
	maxSpotChecks = 2000
)

// confirmNominees replaces what the inventory says of each dataset that is not simply backed by a live listing.
// So no row rests on the inventory: it only nominates.
func (s *Surveyor) confirmNominees(ctx context.Context, a *archive) error {
	var nominees []string
	for folder, d := range a.datasets {
		if d.hasLock() || s.catalog.backs(d) == unbacked {
			nominees = append(nominees, folder)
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
	maps.DeleteFunc(a.datasets, func(_ string, d *dataset) bool { return d.newest == 0 })
	return nil
}

// spotCheckInventory lists a page beside each unindexed dataset. An inventory that lacked their
// unindexed neighbours would make a lost index look like a few orphans.
func (s *Surveyor) spotCheckInventory(ctx context.Context, j *judgement) error {
	spots := map[s3scan.Range]bool{}
	for _, v := range j.rows {
		if v.class == Unindexed && v.keptBy == "" && len(spots) < maxSpotChecks {
			spots[s3scan.Range{Prefix: dirOf(v.folder)}] = true
			spots[s3scan.Range{Prefix: dirOf(v.folder), After: v.folder}] = true
		}
	}
	var mu sync.Mutex
	ranges := slices.Collect(maps.Keys(spots))
	return each(ctx, len(ranges), func(ctx context.Context, i int) error {
		page, err := s.onePage(ctx, ranges[i])
		mu.Lock()
		defer mu.Unlock()
		for _, object := range page {
			place := placeOf(s.Layout, object.Key)
			if place.Location != nil && j.datasets[place.Folder] == nil && !ours(place.Folder+"/") && j.scope.holdsDataset(place.Folder, place.Type()) {
				s.noteNotInventoried(j, object)
			}
		}
		return err
	})
}

// noteNotInventoried takes an object of a dataset that the inventory lacks.
func (s *Surveyor) noteNotInventoried(j *judgement, object store.Object) {
	if object.Modified.Before(s.Inventory.Created.Add(-inventoryLag)) {
		j.census.Uninventoried = max(j.census.Uninventoried, object.Key)
	}
}
