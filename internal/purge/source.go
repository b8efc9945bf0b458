package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"scrubber/internal/store"
)

var (
	// errGone means that no later try can bring an object back.
	errGone  = errors.New("it is gone for good")
	errTaken = errors.New("was written by somebody else during the restore, and stays: check the folder, which may now mix old and new files")
)

// source is where a removed object can come back from.
type source struct {
	journalObject
	// copies are the keys that it had in the trash, latest first.
	copies []string
	// version is the hidden version, and markers are those above it, newest first.
	version store.Version
	markers []store.Version
}

// findSources sets the finding's sources, or why it is skipped or will stay incomplete.
func (r *restore) findSources(ctx context.Context, s store.Store) error {
	r.lostWave = -1
	present, err := r.present(ctx, s)
	if err != nil {
		return err
	}
	missing := r.lacking(present)
	if len(missing) == 0 {
		return nil
	}
	versions, err := r.versions(ctx, s)
	if err != nil {
		return err
	}
	copies := r.copies()
	newer, err := r.firstForeign(ctx, s, present, copies, versions)
	if err != nil {
		return err
	}
	var sources, raced []source
	var lost error
	for _, object := range missing {
		found := source{journalObject: object, copies: copies[object.Key]}
		switch state := r.stateOf(&found, versions[object.Key]); {
		case state == hiddenInRace:
			newer, raced = object.Key, append(raced, found)
		case state == replaced:
			newer = object.Key
			continue
		case state == hiddenByOthers && r.intoWriters > 0: // A publisher wipes the folder first.
			continue
		case state == hiddenByOthers:
			lost, r.lostWave = fmt.Errorf("%s was deleted by somebody else, so to this purge %w", object.Key, errGone), object.Wave
			continue
		case state == noVersion && len(found.copies) == 0 && !found.IsPlaceholder():
			lost, r.lostWave = fmt.Errorf("the bucket no longer has the purged version of %s: %w", object.Key, errGone), object.Wave
			continue
		}
		sources = append(sources, found)
	}
	if newer != "" && r.intoWriters == 0 {
		r.sources, r.lostWave = raced, -1
		r.Skipped = newer + " has come since the purge began, and old files are never mixed into other data"
		return nil
	}
	r.sources, r.err = sources, cmp.Or(lost, r.err)
	return nil
}

// lacking returns the objects that are to come back.
func (r *restore) lacking(present map[string]store.Object) []journalObject {
	return slices.DeleteFunc(r.missing(present), func(o journalObject) bool {
		return r.withoutMarkers && o.IsMarker || r.intoWriters > 0 && o.Wave >= r.intoWriters
	})
}

// firstForeign names a newer key that is not a copy from a restore that was cut short, or returns "".
func (r *restore) firstForeign(
	ctx context.Context, s store.Store, present map[string]store.Object, copies map[string][]string, versions map[string][]store.Version,
) (string, error) {
	listed := byKey(r.objects)
	for _, key := range r.newer(present) {
		object, found := listed[key]
		if !found || !r.resumed || object.Size != present[key].Size {
			return key, nil
		}
		if object.ETag == present[key].ETag {
			continue
		}
		from := source{journalObject: object, copies: copies[key]}
		if at := slices.IndexFunc(versions[key], func(v store.Version) bool { return !v.Marker && object.is(v.Object) }); at >= 0 {
			from.version = versions[key][at]
		}
		if back, err := from.isBack(ctx, s); err != nil || !back {
			return key, err
		}
	}
	return "", nil
}

// copies returns the keys that each object had in the trash, latest first.
func (r *removal) copies() map[string][]string {
	copies := map[string][]string{}
	for _, a := range slices.Backward(r.attempts) {
		for _, object := range a.Objects {
			if a.Trashed {
				copies[object.Key] = append(copies[object.Key], trashKey(a.journal, object.Key))
			}
		}
	}
	return copies
}

// versions returns those of the finding's keys, unless the trash alone took its objects.
func (r *removal) versions(ctx context.Context, s store.Store) (map[string][]store.Version, error) {
	bucket, ok := s.(store.Bucket)
	if !ok || !slices.ContainsFunc(r.attempts, func(a *attempt) bool { return !a.Trashed }) {
		return nil, nil
	}
	all, err := bucket.Versions(ctx, commonPrefix(r.keys()))
	byKey := map[string][]store.Version{}
	for _, version := range all {
		byKey[version.Key] = append(byKey[version.Key], version)
	}
	return byKey, err
}

// versionState is what a versioned bucket holds of a key that is missing.
type versionState int

const (
	noVersion versionState = iota
	hidden
	// hiddenInRace means that the purge hid a version that a publisher had written in that very moment.
	hiddenInRace
	hiddenByOthers
	// replaced means that the key was written again later, and then deleted by somebody else.
	replaced
)

// stateOf also sets the source's version and markers, if they can bring it back.
func (r *removal) stateOf(object *source, versions []store.Version) versionState {
	newest := slices.IndexFunc(versions, func(v store.Version) bool { return !v.Marker })
	if newest < 0 {
		return noVersion
	}
	data := versions[newest]
	// A retried request leaves more than one marker. Those from before the data lie beneath it and hide nothing.
	markers := slices.DeleteFunc(slices.Clone(versions), func(v store.Version) bool {
		return !v.Marker || !v.Latest && !v.Modified.After(data.Modified)
	})
	var recorded []string
	for _, a := range r.attempts {
		if id := a.markers[object.Key]; id != "" {
			recorded = append(recorded, id)
		}
	}
	ours := len(markers) > 0 && slices.Contains(recorded, markers[0].ID)
	// A purge that is killed, or loses a reply, records no marker. Then its time has to tell.
	likelyOurs := len(markers) > 0 && len(recorded) == 0 && markers[0].Modified.Sub(r.attempts[0].announced) > -time.Second

	state := hiddenByOthers
	switch same := object.is(data.Object); {
	case same && (ours || likelyOurs):
		state = hidden
	case same:
	case !data.Modified.After(object.Modified):
		state = noVersion
	case ours:
		state = hiddenInRace
	default:
		state = replaced
	}
	if state == hidden || state == hiddenInRace {
		object.version, object.markers, object.Size = data, markers, data.Size
	}
	return state
}

// origins returns the requests that could copy the object back, best first.
func (o source) origins() (origins []store.Copy) {
	back := store.Copy{To: o.Key, Absent: true, StorageClass: o.StorageClass}
	if o.version.Key != "" {
		back.From, back.Version = o.Key, cmp.Or(o.version.ID, "null")
		return []store.Copy{back}
	}
	for _, back.From = range o.copies {
		origins = append(origins, back)
	}
	return origins
}

// isBack reports whether the key holds the bytes that were removed.
func (o source) isBack(ctx context.Context, s store.Store) (bool, error) {
	copier, ok := s.(store.Copier)
	if !ok {
		return false, nil
	}
	for _, origin := range o.origins() {
		if same, err := copier.IsCopy(ctx, origin); !errors.Is(err, fs.ErrNotExist) {
			return same, err
		}
	}
	return false, fmt.Errorf("what was removed of %s is no longer kept: %w", o.Key, errGone)
}

// fetch puts the object in its place. It fails with errTaken if other data is there by now.
func (o source) fetch(ctx context.Context, s store.Store) error {
	if bucket, ok := s.(store.Bucket); ok && len(o.markers) > 0 {
		if err := o.liftMarkers(ctx, bucket); !store.IsDenied(err) {
			return err
		}
	}
	for _, origin := range o.origins() {
		err := copyBack(ctx, s, origin)
		if errors.Is(err, store.ErrChanged) {
			// A retry after a lost reply finds its own copy.
			if back, err := o.isBack(ctx, s); err != nil || back {
				return err
			}
			return fmt.Errorf("%s %w", o.Key, errTaken)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if o.IsPlaceholder() {
		_, err := s.Write(ctx, o.Key, strings.NewReader(""), store.Condition{})
		return err
	}
	return fmt.Errorf("the trash no longer has %s: %w", o.Key, errGone)
}

func copyBack(ctx context.Context, s store.Store, back store.Copy) error {
	switch s := s.(type) {
	case store.Copier:
		return s.Copy(ctx, back)
	case store.Mover:
		return s.MoveBack(ctx, back.From, back.To)
	}
	return errNoTrash
}

func (o source) liftMarkers(ctx context.Context, bucket store.Bucket) error {
	for _, marker := range slices.Backward(o.markers) {
		if err := bucket.RemoveDeleteMarker(ctx, marker); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
