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

// recheckBeforeDelete rechecks the targets of a batch. It returns the deletes that are still allowed, and the time by
// which their request must be sent. try counts the attempts to send the batch, from 1.
func (e *execution) recheckBeforeDelete(
	ctx context.Context, batch []pendingDelete, try int,
) (allowed []pendingDelete, sendBy time.Time, err error) {
	if e.Window == 0 {
		return batch, time.Time{}, nil
	}
	began := time.Now()
	sendBy = began.Add(e.Window)

	// Each element of these lists holds the deletes of one target.
	var toConfirm, toObserve [][]pendingDelete
	e.mu.Lock()
	for _, deletes := range splitByTarget(batch) {
		t := deletes[0].target
		validUntil := t.recheckedAt.Add(e.Window)
		switch {
		case !t.active():
		case try == 1 && time.Until(validUntil) > e.Window/2:
			// The last recheck is reused. With half of its window left, it outlasts the recheck of the other targets.
			sendBy = earlier(sendBy, validUntil)
		case e.canObserve(t) && (t.phasesBegun > 0 || t.large()):
			// Confirm would take the purge's own deletes for a change, and takes too long for a large target.
			toObserve = append(toObserve, deletes)
		default:
			toConfirm = append(toConfirm, deletes)
		}
	}
	e.mu.Unlock()

	confirmed, err := e.confirmAgain(ctx, toConfirm)
	if err != nil {
		return nil, sendBy, err
	}
	observed, err := e.observe(ctx, recheckRequests(toObserve))
	if err != nil {
		return nil, sendBy, fmt.Errorf("recheck before deleting: %w", err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	alreadyDeleted := map[pendingDelete]bool{}
	observations := slices.Concat(confirmed, observed)
	for i, deletes := range slices.Concat(toConfirm, toObserve) {
		t := deletes[0].target
		usedConfirm := i < len(toConfirm)
		if usedConfirm && e.canObserve(t) && t.phasesBegun > 0 {
			// Another batch began deleting the target meanwhile, so Confirm may have seen the purge's own deletes.
			// Ignore its answer, and rely on the recheck of that batch.
			sendBy = earlier(sendBy, t.recheckedAt.Add(e.Window))
			continue
		}
		t.checkForWriter(observations[i])
		for _, d := range t.checkMissing(deletes, observations[i]) {
			alreadyDeleted[d] = true
			e.countDeleted(d, e.versioned)
		}
		if !t.large() && began.After(t.recheckedAt) {
			t.recheckedAt = began
		}
	}
	allowed = make([]pendingDelete, 0, len(batch))
	for _, d := range batch {
		if d.active() && !alreadyDeleted[d] {
			allowed = append(allowed, d)
		}
	}
	return allowed, sendBy, nil
}

// canObserve reports whether a target can be rechecked through a Rechecker.
func (e *execution) canObserve(t *target) bool {
	_, isRechecker := e.Surveyor.(Rechecker)
	return isRechecker && t.Upload == nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// confirmAgain rechecks targets by calling Surveyor.Confirm, and converts the answers to observations.
func (e *execution) confirmAgain(ctx context.Context, byTarget [][]pendingDelete) ([]Observation, error) {
	if len(byTarget) == 0 {
		return nil, nil
	}
	group := make([]*finding.Finding, len(byTarget))
	for i, deletes := range byTarget {
		group[i] = deletes[0].finding
	}
	confirmations, err := e.confirm(ctx, group)
	if err != nil {
		return nil, err
	}
	observations := make([]Observation, len(confirmations))
	for i, confirmation := range confirmations {
		observations[i].Writer = confirmation.KeepReason
		for _, object := range confirmation.objects() {
			observations[i].Objects = append(observations[i].Objects, object.Object)
		}
		if confirmation.Upload != nil {
			observations[i].Objects = []store.Object{byTarget[i][0].object()}
		}
	}
	return observations, nil
}

// recheckRequests asks for all of a small target, and for only the keys that are about to be deleted of a large one.
func recheckRequests(byTarget [][]pendingDelete) []RecheckRequest {
	requests := make([]RecheckRequest, len(byTarget))
	for i, deletes := range byTarget {
		first := deletes[0]
		last := deletes[len(deletes)-1]
		requests[i].Finding = first.finding
		if first.large() {
			span := SpanScope([]string{first.object().Key, last.object().Key})[0]
			requests[i].Span = &span
		}
	}
	return requests
}

// checkForWriter stops the target if the observation reports a writer, or has an object that is new or changed.
func (t *target) checkForWriter(observation Observation) {
	t.stopForWriter(observation.Writer)
	if t.Upload != nil {
		return
	}
	for _, object := range observation.Objects {
		if !t.hasUnchanged(object) {
			t.stopForWriter(object.Key + " was written after the scan")
		}
	}
}

// checkMissing finds the deletes whose key the observation lacks. It returns the ones that an earlier try has sent,
// whose reply must have been lost. Any other missing key stops the target.
func (t *target) checkMissing(deletes []pendingDelete, observation Observation) (alreadyDeleted []pendingDelete) {
	if observation.Writer != "" {
		return nil // Such an observation may not list the objects.
	}
	present := make(map[string]bool, len(observation.Objects))
	for _, object := range observation.Objects {
		present[object.Key] = true
	}
	for _, d := range deletes {
		key := d.object().Key
		switch {
		case present[key]:
		case t.sent[d.index]:
			alreadyDeleted = append(alreadyDeleted, d)
		default:
			t.keepReason = cmp.Or(t.keepReason, key+" was removed by somebody else")
		}
	}
	return alreadyDeleted
}

// hasUnchanged reports whether an object belongs to the target, and is as it was when the target was confirmed.
func (t *target) hasUnchanged(object store.Object) bool {
	for phase := range t.lastPhase() + 1 {
		index, found := slices.BinarySearchFunc(t.Objects, journalObject{Object: object, Phase: phase}, inDeleteOrder)
		if found {
			return t.Objects[index].matches(object)
		}
	}
	return false
}

// recheckAfterDelete detects a writer that started between the last recheck and the delete.
// S3 has no transactions, so that race cannot be prevented.
func (e *execution) recheckAfterDelete(ctx context.Context, targets []*target) error {
	var touched []*target
	var requests []RecheckRequest
	for _, t := range targets {
		if t.touched() && t.Upload == nil {
			touched = append(touched, t)
			requests = append(requests, RecheckRequest{Finding: t.finding})
		}
	}
	observations, err := e.observe(ctx, requests)

	e.mu.Lock()
	defer e.mu.Unlock()
	for i, observation := range observations {
		touched[i].checkForWriter(observation)
	}
	if err != nil {
		e.Plan.Warn(fmt.Sprintf("could not check that nobody published to %s (and %d more after it) during the delete: "+
			"run again and look for missing datasets", touched[0].Path, len(touched)-1))
		return fmt.Errorf("recheck after deleting: %w", err)
	}
	for i, t := range touched {
		left := observations[i].Objects
		if t.fullyDeleted() && len(left) > 0 {
			t.err = fmt.Errorf("%s is still there after the delete: the store's listings or its replies are wrong",
				left[0].Key)
		}
	}
	return nil
}
