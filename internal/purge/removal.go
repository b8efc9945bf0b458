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

// confirmMargin is how long before its journal entry a finding is assumed to have been confirmed.
const confirmMargin = 15 * time.Second

// removal is the deletion of one finding. It may consist of several attempts, such as that of a killed purge and that of
// the purge which finished the work.
type removal struct {
	path string
	// attempts are sorted by time.
	attempts []*attempt
	// objects are the objects of all the attempts, sorted by inDeleteOrder.
	objects []journalObject
	// otherPurgedKeys has the keys that any other purge listed for this path, even for older or newer data.
	otherPurgedKeys map[string]bool
}

func newRemoval(attempts ...*attempt) *removal {
	objects := map[string]journalObject{}
	for _, a := range attempts {
		for _, object := range a.Objects {
			objects[object.Key] = object
		}
	}
	return &removal{
		path:     attempts[0].Path,
		attempts: attempts,
		objects:  slices.SortedFunc(maps.Values(objects), inDeleteOrder),
	}
}

// joinAttempts returns the removal that the requested attempt belongs to. others are the other purges' attempts on the
// same path. Only attempts on the same data are joined, not attempts on a dataset that was published there before or after.
func joinAttempts(requested *attempt, others []*attempt, log restoreLog) *removal {
	var all []*attempt
	for _, a := range others {
		if _, restored := log.status(a); !restored {
			all = append(all, a)
		}
	}
	all = append(all, requested)
	slices.SortFunc(all, func(a, b *attempt) int {
		return cmp.Or(a.journaledAt.Compare(b.journaledAt), strings.Compare(a.journal, b.journal))
	})
	first := slices.Index(all, requested)
	last := first
	for first > 0 && all[first].continues(all[first-1]) {
		first--
	}
	for last+1 < len(all) && all[last+1].continues(all[last]) {
		last++
	}
	r := newRemoval(all[first : last+1]...)
	r.otherPurgedKeys = map[string]bool{}
	for _, a := range others {
		for _, object := range a.Objects {
			r.otherPurgedKeys[object.Key] = true
		}
	}
	return r
}

// continues reports whether the attempt lists only objects that an earlier, unfinished attempt left behind.
func (a *attempt) continues(earlier *attempt) bool {
	if earlier.finished || len(a.Objects) == 0 {
		return false
	}
	listed := indexByKey(earlier.Objects)
	for _, object := range a.Objects {
		before, wasListed := listed[object.Key]
		if wasListed && !before.matches(object.Object) {
			return false
		}
		// A journal of format 1 lacks the later phases, so there only its age shows whether an unlisted object is new.
		if !wasListed && (earlier.listsAllPhases || object.Modified.After(earlier.journaledAt)) {
			return false
		}
	}
	return true
}

func indexByKey(objects []journalObject) map[string]journalObject {
	index := make(map[string]journalObject, len(objects))
	for _, object := range objects {
		index[object.Key] = object
	}
	return index
}

// keyPrefix returns the longest common prefix of the finding's path and all its keys.
func (r *removal) keyPrefix() string {
	keys := []string{r.path}
	for _, object := range r.objects {
		keys = append(keys, object.Key)
	}
	return commonPrefix(keys)
}

// listPresent returns, by key, the objects that exist now in the finding's folder and at its other keys.
func (r *removal) listPresent(ctx context.Context, s store.Store) (map[string]store.Object, error) {
	present := map[string]store.Object{}
	isFile := slices.ContainsFunc(r.objects, func(object journalObject) bool { return object.Key == r.path })
	if !isFile {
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
		current, err := s.Stat(ctx, object.Key)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		present[object.Key] = current
	}
	return present, nil
}

// newerKeys returns the present keys that were written, or restored, after the purge confirmed the finding.
func (r *removal) newerKeys(present map[string]store.Object) []string {
	listed := indexByKey(r.objects)
	confirmedAt := r.attempts[0].journaledAt.Add(-confirmMargin)
	var newer []string
	for _, key := range slices.Sorted(maps.Keys(present)) {
		current := present[key]
		object, wasListed := listed[key]
		if wasListed && object.matches(current) {
			continue
		}
		if wasListed || r.otherPurgedKeys[key] || current.Modified.After(confirmedAt) {
			newer = append(newer, key)
		}
	}
	return newer
}

// missingObjects returns the objects whose keys are not present.
func (r *removal) missingObjects(present map[string]store.Object) []journalObject {
	var missing []journalObject
	for _, object := range r.objects {
		if _, found := present[object.Key]; !found {
			missing = append(missing, object)
		}
	}
	return missing
}

// isHalfDeleted reports whether the finding is in a state that a stopped purge leaves behind: the first phases are
// deleted, the other objects are unchanged, and nothing was added.
func (r *removal) isHalfDeleted(present map[string]store.Object) bool {
	missing := r.missingObjects(present)
	if len(missing) == 0 || len(present) == 0 {
		return false
	}
	hasUnlistedKeys := len(present) != len(r.objects)-len(missing)
	if hasUnlistedKeys || len(r.newerKeys(present)) > 0 {
		return false
	}
	// If a key such as a lock is missing while an earlier phase is still present, somebody else deleted that key.
	lastMissingPhase := missing[len(missing)-1].Phase
	for _, object := range r.objects {
		if _, found := present[object.Key]; found && object.Phase < lastMissingPhase {
			return false
		}
	}
	return true
}

// checkAllJournalsFound fails if an attempt resumed a purge whose journal is not part of the removal.
func (r *removal) checkAllJournalsFound() error {
	for _, a := range r.attempts {
		for _, journal := range a.Resumes {
			if !slices.ContainsFunc(r.attempts, func(other *attempt) bool { return other.journal == journal }) {
				return fmt.Errorf("an earlier purge deleted a part of it, and its journal %s is missing or damaged", journal)
			}
		}
	}
	return nil
}
