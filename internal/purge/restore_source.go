package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"scrubber/internal/store"
)

var (
	// errUnrecoverable means that no later try can restore an object.
	errUnrecoverable = errors.New("it is gone for good")
	// errKeyTaken means that other data has appeared at the key of an object. Its text follows that key.
	errKeyTaken = errors.New("was written by somebody else during the restore, and is kept: " +
		"check the folder, which may now mix old and new files")
)

// restoreSource is a deleted object, with the places that it can be restored from.
type restoreSource struct {
	journalObject
	// trashKeys are the keys that the object was given in the trash, latest first.
	trashKeys []string
	// version is the noncurrent version that holds the object, if there is one.
	version store.Version
	// deleteMarkers are the delete markers that hide version, newest first.
	deleteMarkers []store.Version
}

// findSources sets the item's sources. It also records in the item why it is skipped or will remain incomplete.
// It returns an error if the storage could not be read.
func (item *restoreItem) findSources(ctx context.Context, s store.Store) error {
	item.lastLostPhase = -1
	present, err := item.listPresent(ctx, s)
	if err != nil {
		return err
	}
	missing := item.objectsToRestore(present)
	if len(missing) == 0 {
		return nil
	}
	versions, err := item.listVersions(ctx, s)
	if err != nil {
		return err
	}
	foreignKey, err := item.firstForeignKey(ctx, s, present, versions)
	if err != nil {
		return err
	}
	item.chooseSources(missing, versions, foreignKey)
	return nil
}

// chooseSources decides, from the state of each missing object's versions, which objects to restore.
// foreignKey, if set, is a key in the finding that somebody else has written since the purge.
func (item *restoreItem) chooseSources(missing []journalObject, versions map[string][]store.Version, foreignKey string) {
	trashKeys := item.trashKeys()
	var sources, writersVersions []restoreSource
	var lostErr error
	for _, object := range missing {
		source := restoreSource{journalObject: object, trashKeys: trashKeys[object.Key]}
		switch item.findVersion(&source, versions[object.Key]) {
		case hiddenByPurge:
			sources = append(sources, source)
		case hiddenInRace:
			foreignKey = object.Key
			sources = append(sources, source)
			writersVersions = append(writersVersions, source)
		case replaced:
			foreignKey = object.Key
		case hiddenByOthers:
			// In a race this is no loss, because a publisher empties the folder before it writes.
			if item.racedPhases <= 0 {
				lostErr = fmt.Errorf("%s was deleted by somebody else, not by this purge: %w", object.Key, errUnrecoverable)
				item.lastLostPhase = object.Phase
			}
		case noVersion:
			if len(source.trashKeys) > 0 || source.IsPlaceholder() {
				sources = append(sources, source)
			} else {
				lostErr = fmt.Errorf("the bucket no longer has the purged version of %s: %w", object.Key, errUnrecoverable)
				item.lastLostPhase = object.Phase
			}
		}
	}
	if foreignKey != "" && item.racedPhases == 0 {
		// The finding holds newer data. Restore only the newer files that the purge hid by accident.
		item.sources = writersVersions
		item.lastLostPhase = -1
		item.result.Skipped = foreignKey + " was written after the purge began, " +
			"and old files are never mixed into other data"
		return
	}
	item.sources = sources
	item.err = cmp.Or(lostErr, item.err)
}

// objectsToRestore returns the missing objects, except for those that a put-back leaves out.
func (item *restoreItem) objectsToRestore(present map[string]store.Object) []journalObject {
	return slices.DeleteFunc(item.missingObjects(present), func(object journalObject) bool {
		skippedMarker := item.skipMarkers && object.IsMarker
		notReachedByPurge := item.racedPhases > 0 && object.Phase >= item.racedPhases
		return skippedMarker || notReachedByPurge
	})
}

// firstForeignKey returns the first key that somebody else has written since the purge, or "".
// The copies that an interrupted restore has made are not foreign.
func (item *restoreItem) firstForeignKey(
	ctx context.Context, s store.Store, present map[string]store.Object, versions map[string][]store.Version,
) (string, error) {
	listed := indexByKey(item.objects)
	trashKeys := item.trashKeys()
	for _, key := range item.newerKeys(present) {
		object, wasListed := listed[key]
		if !wasListed || !item.begunBefore || object.Size != present[key].Size {
			return key, nil
		}
		if object.ETag == present[key].ETag {
			continue
		}
		// A copy may have another ETag than the original, so compare it with its source.
		source := restoreSource{journalObject: object, trashKeys: trashKeys[key]}
		for _, version := range versions[key] {
			if !version.IsDeleteMarker && object.matches(version.Object) {
				source.version = version
				break
			}
		}
		restored, err := source.isRestored(ctx, s)
		if err != nil || !restored {
			return key, err
		}
	}
	return "", nil
}

// trashKeys maps each object's key to the keys that it was given in the trash, latest first.
func (r *removal) trashKeys() map[string][]string {
	keys := map[string][]string{}
	for _, a := range slices.Backward(r.attempts) {
		if !a.Trashed {
			continue
		}
		for _, object := range a.Objects {
			keys[object.Key] = append(keys[object.Key], trashKey(a.journal, object.Key))
		}
	}
	return keys
}

// copyRequests returns the requests that could copy the object back, best first. None of them overwrites a key.
func (source restoreSource) copyRequests() []store.Copy {
	request := store.Copy{To: source.Key, Absent: true, StorageClass: source.StorageClass}
	if source.version.Key != "" {
		request.From = source.Key
		request.Version = cmp.Or(source.version.ID, "null")
		return []store.Copy{request}
	}
	var requests []store.Copy
	for _, key := range source.trashKeys {
		request.From = key
		requests = append(requests, request)
	}
	return requests
}

// isRestored reports whether the object's key holds the bytes that were deleted.
func (source restoreSource) isRestored(ctx context.Context, s store.Store) (bool, error) {
	copier, ok := s.(store.Copier)
	if !ok {
		return false, nil
	}
	for _, request := range source.copyRequests() {
		same, err := copier.IsCopy(ctx, request)
		if !errors.Is(err, fs.ErrNotExist) {
			return same, err
		}
	}
	return false, fmt.Errorf("no copy or version of the deleted %s is left: %w", source.Key, errUnrecoverable)
}

// restore brings the object back to its key. It removes the delete markers if it is allowed to, and otherwise copies.
// It fails with errKeyTaken if the key now holds other data.
func (source restoreSource) restore(ctx context.Context, s store.Store) error {
	if bucket, ok := s.(store.Bucket); ok && len(source.deleteMarkers) > 0 {
		if err := source.removeDeleteMarkers(ctx, bucket); !store.IsDenied(err) {
			return err
		}
	}
	for _, request := range source.copyRequests() {
		err := copyBack(ctx, s, request)
		if errors.Is(err, store.ErrChanged) {
			// A request that is retried after a lost reply finds its own copy at the key.
			restored, err := source.isRestored(ctx, s)
			if err != nil || restored {
				return err
			}
			return fmt.Errorf("%s %w", source.Key, errKeyTaken)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if source.IsPlaceholder() {
		_, err := s.Write(ctx, source.Key, strings.NewReader(""), store.Condition{})
		return err
	}
	return fmt.Errorf("the trash no longer has %s: %w", source.Key, errUnrecoverable)
}

func copyBack(ctx context.Context, s store.Store, request store.Copy) error {
	switch s := s.(type) {
	case store.Copier:
		return s.Copy(ctx, request)
	case store.Mover:
		return s.MoveBack(ctx, request.From, request.To)
	}
	return errNoTrash
}

func (source restoreSource) removeDeleteMarkers(ctx context.Context, bucket store.Bucket) error {
	for _, marker := range slices.Backward(source.deleteMarkers) {
		if err := bucket.RemoveDeleteMarker(ctx, marker); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
