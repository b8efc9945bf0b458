package datasets

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"scrubber/internal/exclude"
	"scrubber/internal/hysds"
	"scrubber/internal/progress"
	"scrubber/internal/store"
	"scrubber/s3scan"
	"scrubber/s3scan/inventory"
)

// archive is what a listing says of a scope. It grows with datasets and findings, never with objects.
type archive struct {
	layout     *hysds.Layout
	scope      scope
	exclusions *exclude.Matcher
	cutoff     time.Time
	// inventoried says that it was read from an inventory.
	inventoried bool

	datasets map[string]*dataset
	// inOrder has them as they lie in memory, which is much faster to walk than the map.
	inOrder []*dataset
	cohorts map[cohortKey]*cohort
	// strays are the folders that fit no location, and strayLocks the old locks among them.
	strays     map[string]*amount
	strayLocks []store.Object
	browse     amount
	uploads    []openUpload

	// A listing comes in runs of keys with one folder, so the last answer is nearly always the next.
	lastDir  string
	lastSlot *slot
}

type cohortKey struct {
	location             *hysds.Location
	datasetType, version string
}

type amount struct {
	objects, bytes int64
	newest         time.Time
}

type openUpload struct {
	store.Upload
	// dataset is nil for an upload that fits no location.
	dataset  *dataset
	excluded bool
}

// slot is where the keys of a folder are counted. With neither a dataset nor a place they are passed over.
type slot struct {
	dataset *dataset
	other   *hysds.Match
}

func (s *Surveyor) newArchive(in scope) *archive {
	return &archive{
		layout: s.Layout, scope: in, exclusions: s.exclusions.Matcher(), cutoff: s.cutoff,
		datasets: map[string]*dataset{}, cohorts: map[cohortKey]*cohort{}, strays: map[string]*amount{},
	}
}

// readArchive lists a scope, or takes it from an inventory, together with its open uploads.
func (s *Surveyor) readArchive(ctx context.Context, in scope, snapshot *inventory.Inventory) (*archive, error) {
	a, ranges := s.newArchive(in), in.ranges(s.Layout)
	list := s.sources.Bucket.ListRanges
	if snapshot != nil {
		list, a.inventoried = snapshot.List, true
	}
	meter := progress.Start(s.sources.Progress, "listing", "objects")
	defer meter.Done()

	var uploads []store.Upload
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return list(ctx, ranges, func(page []store.Object) error {
			meter.Add(int64(len(page)))
			for _, object := range page {
				a.add(object)
			}
			return nil
		})
	})
	group.Go(func() (err error) {
		uploads, err = s.sources.Bucket.Uploads(ctx, s3scan.Range{}, func(key string) bool {
			return slices.ContainsFunc(ranges, func(r s3scan.Range) bool { return r.Contains(key) })
		})
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, upload := range uploads {
		a.addUpload(upload)
	}
	return a, nil
}

func (a *archive) add(object store.Object) {
	switch slot := a.slotOf(object.Key); {
	case slot.dataset != nil:
		slot.dataset.add(object)
		slot.dataset.excluded = a.excludes(object.Key) || slot.dataset.excluded
	case slot.other == nil || !a.scope.holdsKey(object.Key):
	case slot.other.Browse:
		a.browse.add(object)
		a.excludes(object.Key)
	case object.IsPlaceholder():
	case strings.HasSuffix(object.Key, lockSuffix) && object.Modified.Before(a.cutoff):
		a.strayLocks = append(a.strayLocks, store.Object{Key: strings.Clone(object.Key), Size: object.Size, Modified: object.Modified})
	default:
		if a.strays[slot.other.Folder] == nil {
			a.strays[slot.other.Folder] = &amount{}
		}
		a.strays[slot.other.Folder].add(object)
		a.excludes(object.Key)
	}
}

// excludes also tries what a lock or a .dataset.json is named after: the folder, or the dataset's id.
func (a *archive) excludes(key string) bool {
	stem := strings.TrimSuffix(strings.TrimSuffix(key, lockSuffix), datasetJSONSuffix)
	return a.exclusions.Match(key) || len(stem) < len(key) && a.exclusions.Match(stem)
}

func (m *amount) add(object store.Object) {
	m.objects++
	m.bytes += object.Size
	if object.Modified.After(m.newest) {
		m.newest = object.Modified
	}
}

func (a *archive) addUpload(upload store.Upload) {
	slot := a.slotOf(upload.Key)
	if slot.dataset != nil {
		slot.dataset.addUpload(upload)
	} else if slot.other == nil || !a.scope.holdsKey(upload.Key) {
		return
	}
	a.uploads = append(a.uploads, openUpload{upload, slot.dataset, a.excludes(upload.Key)})
}

// dropEmpty forgets the folders that hold no file and no upload: they are no datasets.
func (a *archive) dropEmpty() {
	a.inOrder = slices.DeleteFunc(a.inOrder, func(d *dataset) bool {
		empty := !d.holdsFiles() && !d.hasUpload
		if empty {
			delete(a.datasets, d.folder)
		}
		return empty
	})
}

func (a *archive) slotOf(key string) *slot {
	if place, ok := lockedDataset(a.layout, key); ok {
		place.Folder = strings.Clone(place.Folder)
		return a.newSlot(place.Folder+"/", place)
	}
	if dir := dirOf(key); dir != a.lastDir || a.lastSlot == nil {
		a.lastDir = strings.Clone(dir)
		a.lastSlot = a.newSlot(a.lastDir, a.layout.Match(a.lastDir))
	}
	return a.lastSlot
}

func (a *archive) newSlot(dir string, place hysds.Match) *slot {
	switch {
	case ours(dir):
		return &slot{}
	case place.Location == nil:
		other := place
		return &slot{other: &other}
	}
	return &slot{dataset: a.datasetAt(place)}
}

// datasetAt returns the record of a dataset, or nil if it is out of scope.
func (a *archive) datasetAt(place hysds.Match) *dataset {
	if d := a.datasets[place.Folder]; d != nil {
		return d
	}
	c := a.cohortOf(place)
	if !a.scope.holdsDataset(place.Folder, c.Type) {
		return nil
	}
	d := newDataset(place.Folder, c)
	a.datasets[d.folder], a.inOrder = d, append(a.inOrder, d)
	return d
}

func (a *archive) cohortOf(place hysds.Match) *cohort {
	version, inDocument := place.Version()
	key := cohortKey{place.Location, place.Type(), version}
	c := a.cohorts[key]
	if c == nil {
		c = &cohort{Template: place.Location.Template, Type: key.datasetType, Version: version, Prefix: place.Location.Prefix(key.datasetType, version)}
		if inDocument {
			c.DocumentVersion = version
		}
		a.cohorts[key] = c
	}
	return c
}
