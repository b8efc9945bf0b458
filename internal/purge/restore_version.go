package purge

import (
	"context"
	"slices"
	"time"

	"scrubber/internal/store"
)

// versionState is what a versioned bucket holds for the key of a deleted object.
type versionState int

const (
	// noVersion means that the bucket has neither the deleted version nor a newer one.
	noVersion versionState = iota
	// hiddenByPurge means that the purge's delete marker hides the deleted version.
	hiddenByPurge
	// hiddenInRace means that the purge's delete marker hides a newer version, which was written just before the delete.
	hiddenInRace
	// hiddenByOthers means that the version exists, but the top delete marker is not the purge's.
	hiddenByOthers
	// replaced means that the key was written again later, and then deleted by somebody else.
	replaced
)

// listVersions returns the versions of the finding's keys, by key. It returns nil if every attempt used the trash.
func (r *removal) listVersions(ctx context.Context, s store.Store) (map[string][]store.Version, error) {
	bucket, ok := s.(store.Bucket)
	if !ok || !slices.ContainsFunc(r.attempts, func(a *attempt) bool { return !a.Trashed }) {
		return nil, nil
	}
	versions, err := bucket.Versions(ctx, r.keyPrefix())
	if err != nil {
		return nil, err
	}
	byKey := map[string][]store.Version{}
	for _, version := range versions {
		byKey[version.Key] = append(byKey[version.Key], version)
	}
	return byKey, nil
}

// findVersion returns the state of a missing object, given the versions of its key.
// If the purge hid the newest version, findVersion stores that version and its delete markers in source.
func (r *removal) findVersion(source *restoreSource, versions []store.Version) versionState {
	index := slices.IndexFunc(versions, func(version store.Version) bool { return !version.IsDeleteMarker })
	if index < 0 {
		return noVersion
	}
	newest := versions[index]
	deleteMarkers := deleteMarkersAbove(newest, versions)

	var recordedIDs []string
	for _, a := range r.attempts {
		if id := a.deleteMarkers[source.Key]; id != "" {
			recordedIDs = append(recordedIDs, id)
		}
	}
	var isOurs, isLikelyOurs bool
	if len(deleteMarkers) > 0 {
		top := deleteMarkers[0]
		isOurs = slices.Contains(recordedIDs, top.ID)
		// A purge that is killed, or loses a reply, records no delete marker. Then the marker's time is the only evidence.
		isLikelyOurs = len(recordedIDs) == 0 && top.Modified.Sub(r.attempts[0].journaledAt) > -time.Second
	}

	var state versionState
	unchanged := source.matches(newest.Object)
	switch {
	case unchanged && (isOurs || isLikelyOurs):
		state = hiddenByPurge
	case unchanged:
		return hiddenByOthers
	case !newest.Modified.After(source.Modified):
		return noVersion
	case isOurs:
		state = hiddenInRace
	default:
		return replaced
	}
	source.version = newest
	source.deleteMarkers = deleteMarkers
	source.Size = newest.Size
	return state
}

// deleteMarkersAbove returns the delete markers that hide a version, newest first.
// There may be several, because each retry of a delete request adds one.
func deleteMarkersAbove(hidden store.Version, versions []store.Version) []store.Version {
	var deleteMarkers []store.Version
	for _, version := range versions {
		if version.IsDeleteMarker && (version.Latest || version.Modified.After(hidden.Modified)) {
			deleteMarkers = append(deleteMarkers, version)
		}
	}
	return deleteMarkers
}
