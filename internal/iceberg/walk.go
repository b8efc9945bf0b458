package iceberg

import (
	"context"
	"errors"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// role is what a file is to its table. Of two roles, the later one counts.
type role uint8

const (
	// deleteTarget is a data file as a delete file names it. It may be long gone.
	deleteTarget role = iota
	dataFile
	// versionHint may not exist, and loggedMetadata may have been cleaned up by a writer.
	versionHint
	loggedMetadata
	metadataFile
)

// optional reports whether a healthy table may lack the file.
func (r role) optional() bool {
	return r == deleteTarget || r == loggedMetadata || r == versionHint
}

type reference struct {
	location string
	role     role
}

// walker visits every file that a table's metadata names. It reads each list and manifest once,
// however many snapshots and versions share it, so walking a later version visits little but what is new.
type walker struct {
	storage *storage
	ignored Ignored
	// visit is never called twice at once.
	visit func(reference)
	// lenient passes over missing files, for metadata that may never have been committed.
	lenient bool

	mutex sync.Mutex
	lists map[string]bool
	// manifests holds the number of live entries in each.
	manifests map[string]int64
}

func (l *Maintainer) newWalker(ignored Ignored, visit func(reference)) *walker {
	return &walker{storage: l.storage, ignored: ignored, visit: visit, lists: map[string]bool{}, manifests: map[string]int64{}}
}

// listed is what must be remembered of a manifest list until its manifests are read.
type listed struct {
	snapshot  *table.Snapshot
	manifests int
	counted   int64
	uncounted []string
}

// walk leaves the walker unusable if it fails.
func (w *walker) walk(ctx context.Context, v *version) error {
	w.visit(reference{v.file, metadataFile})
	w.visit(reference{v.Location() + "/metadata/version-hint.text", versionHint})
	w.visit(reference{v.metadataFolder() + "/version-hint.text", versionHint})
	for logged := range v.PreviousFiles() {
		w.visit(reference{logged.MetadataFile, loggedMetadata})
	}
	for statistics := range v.Statistics() {
		w.visit(reference{statistics.StatisticsPath, metadataFile})
	}
	for statistics := range v.PartitionStatistics() {
		w.visit(reference{statistics.StatisticsPath, metadataFile})
	}
	lists, manifests, err := w.readLists(ctx, v.Snapshots())
	if err != nil {
		return err
	}
	if err := w.readManifests(ctx, manifests); err != nil || w.lenient {
		return err
	}
	for _, list := range lists {
		for _, location := range list.uncounted {
			list.counted += w.manifests[location]
		}
		if err := checkTotals(list.snapshot, list.manifests, list.counted, w.ignored); err != nil {
			return err
		}
	}
	return nil
}

// readLists returns the lists and the manifests that are new to the walker.
func (w *walker) readLists(ctx context.Context, snapshots []table.Snapshot) (lists []listed, unread []iceberg.ManifestFile, err error) {
	var fresh []*table.Snapshot
	for i, snapshot := range snapshots {
		if w.lists[snapshot.ManifestList] {
			continue
		}
		fresh = append(fresh, &snapshots[i])
		if snapshot.ManifestList != "" {
			w.lists[snapshot.ManifestList] = true
			w.visit(reference{snapshot.ManifestList, metadataFile})
		}
	}
	err = inParallel(ctx, fresh, nil, func(ctx context.Context, snapshot *table.Snapshot) error {
		manifests, err := w.storage.manifestsOf(ctx, snapshot)
		if err != nil {
			return w.excuse(err)
		}
		w.mutex.Lock()
		defer w.mutex.Unlock()
		list := listed{snapshot: snapshot, manifests: len(manifests)}
		for _, manifest := range manifests {
			if count := liveCount(manifest); count != unknown {
				list.counted += count
			} else {
				list.uncounted = append(list.uncounted, manifest.FilePath())
			}
			if _, seen := w.manifests[manifest.FilePath()]; !seen {
				w.manifests[manifest.FilePath()] = 0
				unread = append(unread, manifest)
			}
		}
		lists = append(lists, list)
		return nil
	})
	return lists, unread, err
}

func (w *walker) readManifests(ctx context.Context, manifests []iceberg.ManifestFile) error {
	return inParallel(ctx, manifests, iceberg.ManifestFile.Length, func(ctx context.Context, manifest iceberg.ManifestFile) error {
		body, err := w.storage.read(ctx, manifest.FilePath())
		if err != nil {
			return w.excuse(err)
		}
		var count int64
		err = liveEntries(manifest, body, withoutStatistics, func(entry iceberg.ManifestEntry) {
			count++
			w.mutex.Lock()
			defer w.mutex.Unlock()
			w.visit(reference{entry.DataFile().FilePath(), dataFile})
			if target := entry.DataFile().ReferencedDataFile(); target != nil {
				w.visit(reference{*target, deleteTarget})
			}
		})
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.visit(reference{manifest.FilePath(), metadataFile})
		w.manifests[manifest.FilePath()] = count
		return err
	})
}

func (w *walker) excuse(err error) error {
	if w.lenient && errors.Is(err, errMissing) {
		return nil
	}
	return err
}

// inParallel works on the items until one fails. Given their sizes, it keeps those in hand within readBudget.
func inParallel[T any](ctx context.Context, items []T, size func(T) int64, work func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	budget := semaphore.NewWeighted(readBudget)
	for _, item := range items {
		weight := int64(readBudget / parallelRequests)
		if size != nil {
			weight = min(max(weight, size(item)), readBudget)
		}
		if budget.Acquire(groupCtx, weight) != nil {
			break
		}
		group.Go(func() error {
			defer budget.Release(weight)
			return work(groupCtx, item)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
