package purge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"scrubber/internal/store"
)

var (
	errUnversioned = errors.New("the bucket keeps no versions, so deleted objects are gone for good: turn on versioning before the next purge")
	errSuspended   = errors.New("versioning is suspended, so no delete marker can be lifted safely. " +
		"What was written while it was on is still there as a noncurrent version: copy that back by hand")
)

// Restored is what became of one finding of a purge.
type Restored struct {
	Path    string `json:"path"`
	Objects int64  `json:"objects"`
	Bytes   int64  `json:"bytes"`
	// Skipped says why the finding, or part of it, was not brought back.
	Skipped string `json:"skipped,omitempty"`
	// Failure is the error that ended the attempt.
	Failure string `json:"failure,omitempty"`
}

// Restore lifts the delete markers that the purge with this journal made on the wanted findings. It never removes data,
// and leaves alone a finding that holds anything newer.
func Restore(ctx context.Context, bucket *store.S3, journal string, wanted func(path string) bool) ([]Restored, error) {
	history, err := readHistory(ctx, bucket, journal)
	if err != nil {
		return nil, err
	}
	if !history.hidData {
		switch versioning, err := bucket.Versioning(ctx); {
		case err != nil:
			return nil, err
		case versioning == store.VersioningSuspended:
			return nil, errSuspended
		case versioning != store.VersioningOn:
			return nil, errUnversioned
		}
	}
	history.findings = slices.DeleteFunc(history.findings, func(p *purgedFinding) bool { return !wanted(p.path) })
	held, release, err := Lease{Store: bucket, Scope: history.scope()}.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	results := make([]Restored, len(history.findings))
	var workers errgroup.Group
	workers.SetLimit(helpersAtOnce)
	for i, purged := range history.findings {
		workers.Go(func() error {
			results[i].Path = purged.path
			if err := purged.restore(held, bucket, &results[i]); err != nil {
				results[i].Failure = err.Error()
			}
			return nil
		})
	}
	_ = workers.Wait()
	return results, nil
}

func (p *purgedFinding) restore(ctx context.Context, bucket *store.S3, result *Restored) error {
	if len(p.objects) == 0 {
		result.Skipped = "an aborted multipart upload cannot be brought back"
		return nil
	}
	versions, err := bucket.Versions(ctx, p.commonPrefix())
	if err != nil {
		return err
	}
	byKey := map[string][]store.Version{}
	for _, version := range versions {
		byKey[version.Key] = append(byKey[version.Key], version)
	}
	// Last wave first: the file that makes a dataset look whole comes back last, and only if it is whole.
	newer, gapInWave := p.newerData(byKey), -1
	var lost error
	for _, object := range slices.Backward(p.objects) {
		state := object.stateIn(byKey[object.Key])
		switch {
		case state.fate == visible:
		case newer != "" && state.fate != raced:
			result.Skipped = newer + " was written after the purge began, and old files are never mixed into newer data"
		case state.fate == expired:
			lost, gapInWave = fmt.Errorf("the bucket no longer has the purged version of %s", object.Key), max(gapInWave, object.wave)
		case state.fate == hiddenByOthers:
			result.Skipped, gapInWave = object.Key+" was deleted by somebody else", max(gapInWave, object.wave)
		case object.wave == 0 && gapInWave > 0:
		default:
			for _, marker := range slices.Backward(state.markers) {
				if err := bucket.LiftMarker(ctx, marker); err != nil {
					return err
				}
			}
			result.Objects++
			result.Bytes += state.data.Size
		}
	}
	return lost
}

// newerData names an object of the finding that was written after the purge had confirmed it.
func (p *purgedFinding) newerData(byKey map[string][]store.Version) string {
	journaled := map[string]bool{}
	for _, object := range p.objects {
		journaled[object.Key] = true
		if state := object.stateIn(byKey[object.Key]); state.fate == raced || state.fate == visible && !object.is(state.data) {
			return object.Key
		}
	}
	since := p.objects[0].announced.Add(-confirmSlack)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if !journaled[key] && strings.HasPrefix(key, p.path+"/") &&
			slices.ContainsFunc(byKey[key], func(v store.Version) bool { return v.Latest && !v.Marker && v.Modified.After(since) }) {
			return key
		}
	}
	return ""
}

// confirmSlack reaches back from a journal entry to before the confirmation that led to it.
const confirmSlack = 15 * time.Second

func (o purgedObject) is(version store.Version) bool {
	return version.Size == o.Size && (o.ETag == "" || version.ETag == o.ETag) && version.Modified.Sub(o.Modified).Abs() < time.Second
}

// fate is what has become of a purged object.
type fate int

const (
	visible fate = iota
	hidden
	// raced means that the purge hid a version that a publisher had written in that very moment.
	raced
	hiddenByOthers
	expired
)

type objectState struct {
	fate fate
	// data is the key's newest version, and markers those above it, newest first.
	data    store.Version
	markers []store.Version
}

func (o purgedObject) stateIn(versions []store.Version) objectState {
	newest := slices.IndexFunc(versions, func(v store.Version) bool { return !v.Marker })
	if newest < 0 {
		return objectState{fate: expired}
	}
	state := objectState{data: versions[newest]}
	// A retried request leaves more than one marker. Those from before the data lie beneath it and hide nothing.
	for _, version := range versions {
		if version.Marker && (version.Latest || version.Modified.After(state.data.Modified)) {
			state.markers = append(state.markers, version)
		}
	}
	switch {
	case state.data.Latest:
		state.fate = visible
	case slices.ContainsFunc(state.markers, func(marker store.Version) bool { return !o.made(marker) }):
		state.fate = hiddenByOthers
	case o.is(state.data):
		state.fate = hidden
	case !state.data.Modified.After(o.Modified):
		state.fate = expired
	case slices.ContainsFunc(state.markers, func(marker store.Version) bool { return marker.ID == o.marker }):
		state.fate = raced
	default:
		state.fate = hiddenByOthers
	}
	return state
}
