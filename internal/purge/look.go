package purge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"scrubber/finding"
	"scrubber/internal/store"
)

// look makes sure of the targets of a batch, where the last look has run out or a retry is due. It returns the victims
// that may still go, and the time by which their delete must be sent.
func (e *execution) look(ctx context.Context, batch []victim, isRetry bool) (allowed []victim, sendBy time.Time, err error) {
	if e.Window == 0 {
		return batch, time.Time{}, nil
	}
	began := time.Now()
	sendBy = began.Add(e.Window)
	_, watches := e.Surveyor.(Rechecker)
	var toConfirm, toWatch [][]victim
	e.mu.Lock()
	for _, victims := range byTarget(batch) {
		// A look is reused only while half of its time is left, so that it outlasts the look at the others.
		switch t, until := victims[0].target, victims[0].lookedAt.Add(e.Window); {
		case !t.active():
		case !isRetry && time.Until(until) > e.Window/2:
			sendBy = earlier(sendBy, until)
		case watches && t.Upload == nil && (t.wavesBegun > 0 || t.large()):
			toWatch = append(toWatch, victims)
		default:
			toConfirm = append(toConfirm, victims)
		}
	}
	e.mu.Unlock()

	confirmed, err := e.confirmAgain(ctx, toConfirm)
	if err != nil {
		return nil, sendBy, err
	}
	watched, err := e.watch(ctx, toWatch)
	if err != nil {
		return nil, sendBy, fmt.Errorf("look again before deleting: %w", err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	gone, sightings := map[victim]bool{}, slices.Concat(confirmed, watched)
	for i, victims := range slices.Concat(toConfirm, toWatch) {
		t := victims[0].target
		// Another batch has begun on it meanwhile, so that Confirm may have met our own deletes. That batch's look counts.
		if watches && i < len(toConfirm) && t.wavesBegun > 0 && t.Upload == nil {
			sendBy = earlier(sendBy, t.lookedAt.Add(e.Window))
			continue
		}
		for _, v := range t.compare(victims, sightings[i]) {
			gone[v] = true
			e.count(v, e.versioned)
		}
		if !t.large() && began.After(t.lookedAt) {
			t.lookedAt = began
		}
	}
	return slices.DeleteFunc(slices.Clone(batch), func(v victim) bool { return gone[v] || !v.active() }), sendBy, nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// confirmAgain repeats the first look, and returns what it finds as sightings.
func (e *execution) confirmAgain(ctx context.Context, targets [][]victim) ([]Observation, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	group := make([]*finding.Finding, len(targets))
	for i, victims := range targets {
		group[i] = victims[0].finding
	}
	orders, err := e.confirm(ctx, group)
	if err != nil {
		return nil, err
	}
	sightings := make([]Observation, len(orders))
	for i, order := range orders {
		sightings[i].Writer = order.KeepReason
		for _, object := range order.objects() {
			sightings[i].Objects = append(sightings[i].Objects, object.Object)
		}
		if order.Upload != nil {
			sightings[i].Objects = []store.Object{targets[i][0].object()}
		}
	}
	return sightings, nil
}

// watch looks at small targets whole, and at the page that is about to go of a large one.
func (e *execution) watch(ctx context.Context, targets [][]victim) ([]Observation, error) {
	pages := make([]RecheckRequest, len(targets))
	for i, victims := range targets {
		if pages[i].Finding = victims[0].finding; victims[0].large() {
			pages[i].Span = &SpanScope([]string{victims[0].object().Key, victims[len(victims)-1].object().Key})[0]
		}
	}
	return e.lookAt(ctx, pages)
}

func (e *execution) lookAt(ctx context.Context, pages []RecheckRequest) ([]Observation, error) {
	watcher, ok := e.Surveyor.(Rechecker)
	if !ok || len(pages) == 0 {
		return make([]Observation, len(pages)), nil
	}
	sightings, err := watcher.Recheck(ctx, pages)
	if (err == nil || sightings != nil) && len(sightings) != len(pages) {
		return nil, fmt.Errorf("%d answers for %d findings", len(sightings), len(pages))
	}
	return sightings, err
}

// compare halts the target if a sighting shows anybody else's work. It returns those of the victims that an earlier try has removed.
func (t *target) compare(victims []victim, seen Observation) (gone []victim) {
	present := map[string]bool{}
	t.meetWriter(seen.Writer)
	for _, object := range seen.Objects {
		if present[object.Key] = true; t.Upload == nil && !t.lists(object) {
			t.meetWriter(object.Key + " was written after the scan")
		}
	}
	for _, v := range victims {
		switch key := v.object().Key; {
		case present[key], seen.Writer != "":
		case t.sent[v.index]:
			gone = append(gone, v)
		default:
			t.keep = cmp.Or(t.keep, key+" was removed by somebody else")
		}
	}
	return gone
}

// lists reports whether an object is one of the target's, unchanged.
func (t *target) lists(object store.Object) bool {
	for wave := 0; len(t.Objects) > 0 && wave <= t.Objects[len(t.Objects)-1].Wave; wave++ {
		if at, found := slices.BinarySearchFunc(t.Objects, journalObject{Object: object, Wave: wave}, inDeleteOrder); found {
			return t.Objects[at].is(object)
		}
	}
	return false
}

// lookAfterwards finds a writer that came between the last look and the delete. S3 has no transactions.
func (e *execution) lookAfterwards(ctx context.Context, targets []*target) error {
	touched := slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return !t.touched() || t.Upload != nil })
	pages := make([]RecheckRequest, len(touched))
	for i, t := range touched {
		pages[i].Finding = t.finding
	}
	sightings, err := e.lookAt(ctx, pages)
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, seen := range sightings {
		touched[i].compare(nil, seen)
	}
	if err != nil {
		e.Plan.Warn(fmt.Sprintf("could not check that nobody published to %s (and %d more after it) during the delete: run again and look for missing datasets",
			touched[0].Path, len(touched)-1))
		return fmt.Errorf("look again after deleting: %w", err)
	}
	for i, t := range touched {
		if left := sightings[i].Objects; t.removed() && len(left) > 0 {
			t.err = fmt.Errorf("%s is still there after the delete: the store's listings or its replies are wrong", left[0].Key)
		}
	}
	return nil
}
