package purge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"scrubber/internal/ctxutil"
	"scrubber/internal/store"
)

// restorer carries out a planned restore in one store. Its caller holds the lease.
type restorer struct {
	store store.Store
	RestoreOptions
}

// run restores the items, and writes the outcome into each item.
// It returns an error only if the restore's record could not be updated at the end.
func (r *restorer) run(ctx context.Context, items []*restoreItem) error {
	r.findSources(ctx, items)
	var toRestore []*restoreItem
	for _, item := range items {
		if len(item.sources) > 0 {
			toRestore = append(toRestore, item)
		}
	}
	if len(toRestore) == 0 {
		return nil
	}
	recordKey := restoredFolder + newID(r.store.Now()) + ".json"
	if err := writeRestoreRecord(ctx, r.store, recordKey, toRestore); err != nil {
		for _, item := range toRestore {
			item.err = err
		}
		return nil
	}
	r.restoreObjects(ctx, toRestore)

	var toRecord []*restoreItem
	for _, item := range toRestore {
		// If every write was denied, the item must not be recorded as begun.
		// A later restore could otherwise take a publisher's files for this restore's copies.
		if item.result.Objects == 0 && store.IsDenied(item.err) {
			continue
		}
		item.done = item.err == nil
		toRecord = append(toRecord, item)
	}
	graceCtx, cancel := ctxutil.WithGrace(ctx, gracePeriod)
	defer cancel()
	if len(toRecord) == 0 {
		return r.store.Delete(graceCtx, []string{recordKey})[0].Err
	}
	return writeRestoreRecord(graceCtx, r.store, recordKey, toRecord)
}

// findSources determines which objects each item lacks, and where they can be restored from. It changes nothing in storage.
func (r *restorer) findSources(ctx context.Context, items []*restoreItem) {
	forEach(ctx, copyConcurrency, items, func(item *restoreItem) {
		last := item.attempts[len(item.attempts)-1]
		switch {
		case ctx.Err() != nil:
			item.err = context.Cause(ctx)
		case item.done:
		case last.Upload != nil:
			item.result.Skipped = "an aborted multipart upload cannot be brought back"
		case last.Commit != "":
			item.result.Skipped = "restore brings back files, and cannot undo this step (" + last.Commit + ")"
		default:
			if err := item.findSources(ctx, r.store); err != nil {
				item.sources = nil
				item.err = err
			}
		}
	})
}

// objectRestore is one object to restore, and the error of restoring it.
type objectRestore struct {
	item   *restoreItem
	source restoreSource
	err    error
}

// restoreObjects restores the phases in reverse order. Phase 0 holds the file that makes a dataset look complete,
// so it is restored last, and only if all later phases were restored.
func (r *restorer) restoreObjects(ctx context.Context, items []*restoreItem) {
	byPhase := map[int][]*objectRestore{}
	var total int64
	for _, item := range items {
		for _, source := range item.sources {
			byPhase[source.Phase] = append(byPhase[source.Phase], &objectRestore{item: item, source: source})
			total++
		}
	}
	if r.Total != nil {
		r.Total(total)
	}
	phases := slices.Sorted(maps.Keys(byPhase))
	for _, phase := range slices.Backward(phases) {
		objects := byPhase[phase]
		if phase == 0 {
			objects = slices.DeleteFunc(objects, func(object *objectRestore) bool { return object.item.lastLostPhase > 0 })
		}
		forEach(ctx, copyConcurrency, objects, func(object *objectRestore) {
			object.err = object.source.restore(ctx, r.store)
			if object.err == nil && r.Progress != nil {
				r.Progress(1)
			}
		})
		for _, object := range objects {
			object.item.addResult(object.source, object.err)
		}
	}
}

// addResult records the result of restoring one of the item's objects.
func (item *restoreItem) addResult(source restoreSource, err error) {
	switch {
	case err == nil:
		item.result.Objects++
		item.result.Bytes += source.Size
	case errors.Is(err, errKeyTaken) && item.racedPhases > 0:
		// The writer that raced with the purge has written this key itself.
	default:
		item.err = cmp.Or(item.err, err)
		item.lastLostPhase = max(item.lastLostPhase, source.Phase)
	}
}
