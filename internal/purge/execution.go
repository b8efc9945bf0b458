package purge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"scrubber/finding"
	"scrubber/internal/ctxutil"
	"scrubber/internal/store"
)

const (
	// groupSeconds sizes a group by the time that its deletes take at the full rate.
	groupSeconds = 1
	// groupsAtOnce lets some groups be looked at and copied while others are being deleted.
	groupsAtOnce = 4
)

// execution is one purge under its lock.
type execution struct {
	purge
	journal *journal
	undo    *undoRecord
	// trashes and versioned say where the removed objects stay, if anywhere.
	trashes, versioned bool

	mu sync.Mutex // guards the plan, its findings, the targets and incomplete
	// incomplete says that a finding is left half deleted, or is still to be put back.
	incomplete bool
}

func (e *execution) run(ctx context.Context, doomed []*finding.Finding) (err error) {
	if len(doomed) == 0 {
		return nil
	}
	e.chooseUndo(ctx)
	if e.journal, err = beginJournal(ctx, e.Store, e.Scope); err != nil {
		return err
	}
	e.Plan.Journals = append(e.Plan.Journals, e.journal.Folder)
	if doomed, err = e.commit(ctx, doomed); err != nil {
		return err
	}
	if err := e.beginUndo(ctx, doomed); err != nil {
		return err
	}
	err = eachOrStop(ctx, groupsAtOnce, e.groups(doomed), func(group []*finding.Finding) error { return e.purgeGroup(ctx, group) })

	finishing, cancel := ctxutil.WithGrace(ctx, grace)
	defer cancel()
	e.endUndo(finishing, doomed)
	if err == nil && !e.incomplete {
		e.Store.Delete(finishing, []string{noteKey(e.journal.Folder)})
	}
	return err
}

// commit carries out the rows that stand for a commit, and returns the others.
func (e *execution) commit(ctx context.Context, doomed []*finding.Finding) (rest []*finding.Finding, _ error) {
	for _, row := range doomed {
		if e.Commit == nil || row.Class != e.Commit.Class {
			rest = append(rest, row)
			continue
		}
		if _, err := e.journal.announce(ctx, []journalItem{{Path: row.Path, Fingerprint: row.Fingerprint, Commit: string(row.Class) + ": " + row.Reason}}); err != nil {
			return nil, err
		}
		if err := e.Commit.Do(ctx, row); err != nil {
			return nil, err
		}
		row.Action = finding.Deleted
	}
	return rest, nil
}

func (e *execution) groups(doomed []*finding.Finding) (groups [][]*finding.Finding) {
	for most := int64(e.perSecond() * groupSeconds); len(doomed) > 0; {
		size, objects := 1, doomed[0].Objects
		for ; size < min(store.MaxDelete, len(doomed)) && objects+doomed[size].Objects <= most; size++ {
			objects += doomed[size].Objects
		}
		groups, doomed = append(groups, doomed[:size]), doomed[size:]
	}
	return groups
}

// confirm has the surveyor look at a group afresh.
func (p purge) confirm(ctx context.Context, group []*finding.Finding) ([]Confirmation, error) {
	orders, err := p.Surveyor.Confirm(ctx, group)
	if err != nil {
		return nil, fmt.Errorf("confirm the findings: %w", err)
	}
	if len(orders) != len(group) {
		return nil, fmt.Errorf("confirm the findings: %d answers for %d findings", len(orders), len(group))
	}
	return orders, nil
}

func (e *execution) purgeGroup(ctx context.Context, group []*finding.Finding) error {
	orders, err := e.confirm(ctx, group)
	if err != nil {
		return err
	}
	targets, err := e.newTargets(group, orders)
	if err != nil {
		return err
	}
	finishing, cancel := ctxutil.WithGrace(ctx, grace)
	defer cancel()
	defer e.discardCopies(finishing, targets)

	entry, err := e.prepare(ctx, targets)
	markers := map[string]string{}
	for wave := 0; err == nil && slices.ContainsFunc(targets, func(t *target) bool { return t.hasWave(wave) }); wave++ {
		var made map[string]string
		made, err = e.runWave(ctx, finishing, targets, wave)
		err = errors.Join(err, e.journal.recordMarkers(finishing, entry, wave, made))
		maps.Copy(markers, made)
	}
	err = errors.Join(err, e.lookAfterwards(finishing, targets))
	if raced := e.raced(targets, markers); len(raced) > 0 {
		// Recorded first, so that later runs know of it if this one is killed.
		err = errors.Join(err, e.recordOutcome(finishing, entry, targets))
		e.putBackForWriters(finishing, raced, markers)
	}
	e.settle(targets)
	return errors.Join(err, e.recordOutcome(finishing, entry, targets))
}

// prepare does all that must come before the last look: copies, receipts and the journal's entry, whose name it returns.
func (e *execution) prepare(ctx context.Context, targets []*target) (entry string, err error) {
	if copier, ok := e.Store.(store.Copier); ok && e.trashes {
		e.copyToTrash(ctx, copier, targets)
	}
	forEach(ctx, requestsAtOnce, targets, func(t *target) {
		if t.before != nil && t.active() && ctx.Err() == nil {
			t.err = t.before(ctx)
		}
	})
	var items []journalItem
	for _, t := range targets {
		if t.active() {
			items = append(items, t.journalItem)
		}
	}
	if len(items) == 0 || ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if entry, err = e.journal.announce(ctx, items); err != nil {
		return "", err
	}
	return entry, nil
}

// settle gives each target its outcome. One that the purge never got to is left as it is.
func (e *execution) settle(targets []*target) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range targets {
		t.settle()
		if t.alarm != "" {
			e.Plan.Warn(t.Path + ": " + t.alarm)
		}
		e.incomplete = e.incomplete || t.toPutBack || t.alarm == "" && t.touched() && !t.removed()
	}
}

func (e *execution) recordOutcome(ctx context.Context, entry string, targets []*target) error {
	if entry == "" {
		return nil
	}
	outcome := outcomeRecord{versioned: format1, ToPutBack: map[string]int{}}
	for _, t := range targets {
		switch {
		case !t.touched():
			outcome.Untouched = append(outcome.Untouched, t.Path)
		case !t.removed():
			outcome.Incomplete = append(outcome.Incomplete, t.Path)
		}
		if t.toPutBack {
			outcome.ToPutBack[t.Path] = t.wavesBegun
		}
	}
	return writeRecord(ctx, e.Store, entry+outcomeSuffix, outcome)
}
