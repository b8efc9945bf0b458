package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"scrubber/internal/store"
)

// ErrUnversioned means that a purge freed its data, so that nothing can bring it back.
var ErrUnversioned = errors.New("the bucket keeps no versions, so deleted objects are gone for good: turn on versioning before the next purge")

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
		if versioned, err := bucket.Versioned(ctx); err != nil || !versioned {
			return nil, cmp.Or(err, ErrUnversioned)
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
	if newer := p.newerData(versions); newer != "" {
		result.Skipped = fmt.Sprintf("%s was written after the purge, and old files are never mixed into newer data", newer)
		return nil
	}
	// Last wave first: the file that makes a dataset look whole comes back last.
	for _, object := range slices.Backward(p.objects) {
		markers, why := object.markersToLift(byKey[object.Key])
		result.Skipped = cmp.Or(result.Skipped, why)
		for _, marker := range slices.Backward(markers) {
			if err := bucket.LiftMarker(ctx, marker); err != nil {
				return err
			}
		}
		if len(markers) > 0 {
			result.Objects++
			result.Bytes += object.Size
		}
	}
	return nil
}

// newerData names a visible object of the finding that the purge did not know.
func (p *purgedFinding) newerData(versions []store.Version) string {
	journaled := map[string]purgedObject{}
	for _, object := range p.objects {
		journaled[object.Key] = object
	}
	for _, version := range versions {
		if !version.Latest || version.Marker {
			continue
		}
		object, known := journaled[version.Key]
		if known && !object.is(version) {
			return version.Key
		}
		if !known && strings.HasPrefix(version.Key, p.path+"/") && version.Modified.After(p.objects[0].announced.Add(-confirmSlack)) {
			return version.Key
		}
	}
	return ""
}

// confirmSlack reaches back from a journal entry to before the confirmation that led to it.
const confirmSlack = 15 * time.Second

func (o purgedObject) is(version store.Version) bool {
	return version.Size == o.Size && (o.ETag == "" || version.ETag == o.ETag) && version.Modified.Sub(o.Modified).Abs() < time.Second
}

// markersToLift returns the markers that hide the object, newest first, if all are this purge's. Else it says why not.
func (o purgedObject) markersToLift(versions []store.Version) (markers []store.Version, why string) {
	newest := slices.IndexFunc(versions, func(v store.Version) bool { return !v.Marker })
	if newest < 0 {
		return nil, fmt.Sprintf("the bucket no longer has a version of %s", o.Key)
	}
	data := versions[newest]
	if data.Latest {
		return nil, ""
	}
	if !o.is(data) {
		return nil, fmt.Sprintf("%s was written again after the purge, or the purged version has expired", o.Key)
	}
	// A retried request leaves more than one marker. Those from before the data lie beneath it and hide nothing.
	for _, version := range versions {
		if version.Marker && (version.Latest || version.Modified.After(data.Modified)) {
			if !o.made(version) {
				return nil, fmt.Sprintf("%s was deleted by somebody else", o.Key)
			}
			markers = append(markers, version)
		}
	}
	return markers, ""
}
