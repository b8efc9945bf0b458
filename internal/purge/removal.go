package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"scrubber/internal/store"
)

// confirmSlack reaches back from a journal entry to before the look that led to it.
const confirmSlack = 15 * time.Second

// removal is all the attempts that it took to remove one finding: a killed purge and the one that finished its work, for instance.
type removal struct {
	path string
	// attempts are in the order of time.
	attempts []*attempt
	// objects are in the order of their waves.
	objects []journalObject
	// everPurged has the keys of all attempts on this path, those on earlier and later data too.
	everPurged map[string]bool
}

func newRemoval(attempts ...*attempt) *removal {
	r := &removal{path: attempts[0].Path, attempts: attempts}
	byKey := map[string]journalObject{}
	for _, a := range attempts {
		for _, object := range a.Objects {
			byKey[object.Key] = object
		}
	}
	r.objects = slices.SortedFunc(maps.Values(byKey), inDeleteOrder)
	return r
}

func inDeleteOrder(a, b journalObject) int {
	return cmp.Or(cmp.Compare(a.Wave, b.Wave), strings.Compare(a.Key, b.Key))
}

// removalOf joins an attempt with those before and after it that were on the same data, and not on a dataset that took its place.
func removalOf(named *attempt, others []*attempt, log restoreLog) *removal {
	all := slices.DeleteFunc(slices.Clone(others), func(a *attempt) bool {
		_, undone := log.progress(a)
		return undone
	})
	all = append(all, named)
	slices.SortFunc(all, func(a, b *attempt) int {
		return cmp.Or(a.announced.Compare(b.announced), strings.Compare(a.journal, b.journal))
	})
	first := slices.Index(all, named)
	last := first
	for first > 0 && all[first].continues(all[first-1]) {
		first--
	}
	for last+1 < len(all) && all[last+1].continues(all[last]) {
		last++
	}
	r := newRemoval(all[first : last+1]...)
	r.everPurged = map[string]bool{}
	for _, a := range others {
		for _, object := range a.Objects {
			r.everPurged[object.Key] = true
		}
	}
	return r
}

// continues reports whether an attempt met nothing but what an earlier one had left.
func (a *attempt) continues(earlier *attempt) bool {
	listed := byKey(earlier.Objects)
	return !earlier.finished && len(a.Objects) > 0 && !slices.ContainsFunc(a.Objects, func(object journalObject) bool {
		if before, found := listed[object.Key]; found {
			return !before.is(object.Object)
		}
		return earlier.listsAll || object.Modified.After(earlier.announced)
	})
}

func byKey(objects []journalObject) map[string]journalObject {
	index := make(map[string]journalObject, len(objects))
	for _, object := range objects {
		index[object.Key] = object
	}
	return index
}

func (r *removal) keys() []string {
	keys := []string{r.path}
	for _, object := range r.objects {
		keys = append(keys, object.Key)
	}
	return keys
}

// present returns what lies at the finding's keys, and in its folder, now.
func (r *removal) present(ctx context.Context, s store.Store) (map[string]store.Object, error) {
	present := map[string]store.Object{}
	if isFile := slices.ContainsFunc(r.objects, func(o journalObject) bool { return o.Key == r.path }); !isFile {
		inside, err := store.All(ctx, s, r.path+"/")
		if err != nil {
			return nil, err
		}
		for _, object := range inside {
			present[object.Key] = object
		}
	}
	for _, object := range r.objects {
		if strings.HasPrefix(object.Key, r.path+"/") {
			continue
		}
		if found, err := s.Stat(ctx, object.Key); err == nil {
			present[object.Key] = found
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return present, nil
}

// newer returns the keys that were written after the purge had confirmed the finding, or that a restore has brought.
func (r *removal) newer(present map[string]store.Object) (keys []string) {
	listed, since := byKey(r.objects), r.attempts[0].announced.Add(-confirmSlack)
	for _, key := range slices.Sorted(maps.Keys(present)) {
		object, found := listed[key]
		switch now := present[key]; {
		case found && object.is(now):
		case found, r.everPurged[key], now.Modified.After(since):
			keys = append(keys, key)
		}
	}
	return keys
}

// missing returns the objects that are not in their place.
func (r *removal) missing(present map[string]store.Object) []journalObject {
	return slices.DeleteFunc(slices.Clone(r.objects), func(object journalObject) bool {
		_, found := present[object.Key]
		return found
	})
}

// halfDone reports whether it is as a stopped purge leaves it: the first waves are gone, the rest is as it was, and nothing else has come.
// A key that is missing out of that order, such as a lock, was removed by somebody else.
func (r *removal) halfDone(present map[string]store.Object) bool {
	missing := r.missing(present)
	if len(missing) == 0 || len(present) == 0 || len(present) != len(r.objects)-len(missing) || len(r.newer(present)) > 0 {
		return false
	}
	return !slices.ContainsFunc(r.objects, func(object journalObject) bool {
		_, found := present[object.Key]
		return found && object.Wave < missing[len(missing)-1].Wave
	})
}

// checkJoined fails if an attempt finished the work of a purge whose journal was not found.
func (r *removal) checkJoined() error {
	for _, a := range r.attempts {
		for _, journal := range a.Resumes {
			if !slices.ContainsFunc(r.attempts, func(other *attempt) bool { return other.journal == journal }) {
				return fmt.Errorf("an earlier purge removed a part of it, and its journal %s is missing or damaged", journal)
			}
		}
	}
	return nil
}
