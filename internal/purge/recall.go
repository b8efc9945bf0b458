package purge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"scrubber/finding"
)

// recall deals with what earlier purges removed without proof and is wanted after all: a purge puts it back, and a dry run says how.
// It returns the entries that nothing keeps in the trash.
func (p purge) recall(ctx context.Context, entries []undoRecord) (free []undoRecord) {
	recaller, canTell := p.Surveyor.(PutBackChecker)
	for _, entry := range entries {
		if len(entry.Unproven) == 0 {
			free = append(free, entry)
			continue
		}
		if !canTell || !entry.Scope.Overlaps(p.Scope) {
			continue
		}
		settled, err := p.recallEntry(ctx, recaller, entry)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			p.Plan.Warn(fmt.Sprintf("could not check whether anything that %s/%s removed is wanted again, so its trash stays: %v", p.Store.URL(), entry.Journal, err))
		case settled:
			free = append(free, entry)
		}
	}
	return free
}

// recallEntry reports whether nothing of the entry is left to put back.
func (p purge) recallEntry(ctx context.Context, recaller PutBackChecker, entry undoRecord) (settled bool, err error) {
	answers, err := recaller.Referenced(ctx, entry.Unproven)
	if err != nil {
		return false, err
	}
	wanted, pending := map[string]UnprovenDelete{}, map[string]bool{}
	for i, removed := range entry.Unproven {
		if answers[i] && p.Scope.holdsFinding(removed.Path) {
			wanted[removed.Path] = removed
		} else if answers[i] {
			pending[removed.Path] = true
		}
	}
	if len(wanted) == 0 {
		return len(pending) == 0, nil
	}
	restores, err := p.putBack(ctx, entry.Journal, wanted)
	if err != nil {
		return false, err
	}
	var byHand []string
	for _, r := range restores {
		if p.reportPutBack(r, wanted[r.path]) {
			pending[r.path], byHand = true, append(byHand, r.path)
		}
	}
	if len(byHand) > 0 {
		p.Plan.Warn(fmt.Sprintf("GRQ has a document again for %s, which went without proof. To bring back what is missing: %s",
			someOf(byHand), p.restoreCommand(entry.Journal, byHand)))
	}
	if !p.AutoPurge {
		return false, nil
	}
	entry.Unproven = slices.DeleteFunc(entry.Unproven, func(removed UnprovenDelete) bool {
		_, handled := wanted[removed.Path]
		return handled && !pending[removed.Path]
	})
	return len(pending) == 0, writeRecord(ctx, p.Store, undoKey(entry.Journal), entry)
}

// putBack only finds what is missing in a dry run.
func (p purge) putBack(ctx context.Context, journal string, wanted map[string]UnprovenDelete) ([]*restore, error) {
	attempts, err := readJournal(ctx, p.Store, journal, func(path string) bool { return wanted[path].Path != "" })
	if err != nil || len(attempts) == 0 {
		return nil, err
	}
	if p.AutoPurge {
		held, release, err := Lease{Store: p.Store, Scope: p.Scope, Wait: p.LeaseWait}.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
		ctx = held
	}
	restores, err := planRestores(ctx, p.Store, attempts)
	if err != nil {
		return nil, err
	}
	for _, r := range restores {
		r.withoutMarkers = true
	}
	restorer := &restorer{store: p.Store}
	if !p.AutoPurge {
		restorer.assess(ctx, restores)
		return restores, nil
	}
	return restores, restorer.run(ctx, restores)
}

// reportPutBack gives a dataset its row, and reports whether it is left for a person to restore.
func (p purge) reportPutBack(r *restore, removed UnprovenDelete) (byHand bool) {
	if len(r.sources) == 0 && r.err == nil {
		return false
	}
	if !p.AutoPurge {
		return !errors.Is(r.err, errGone)
	}
	row := finding.Finding{
		Path: r.path, Class: removed.Class, Action: finding.PutBack, ID: removed.ID, Group: removed.Group, Objects: r.Objects, Bytes: r.Bytes,
		Reason:    "an earlier purge removed it without proof, and GRQ has a document for it again",
		BlockedBy: "it was put back: find out why GRQ lacked its document",
	}
	if r.err != nil {
		row.Keep(finding.Failed, "it could not be put back: "+r.err.Error())
	}
	p.newRows[r.path] = row
	return r.err != nil && !errors.Is(r.err, errGone)
}

// raced returns the targets in which a writer has turned up after a delete, and marks those that can be put back.
func (e *execution) raced(targets []*target, markers map[string]string) (raced []*target) {
	for _, t := range targets {
		if t.writer == "" || !t.touched() || t.Upload != nil {
			continue
		}
		t.alarm = "PUBLISHED WHILE IT WAS BEING DELETED (" + t.writer + "). "
		if t.toPutBack = e.trashes || e.versioned || len(markers) > 0; t.toPutBack {
			raced = append(raced, t)
		} else {
			t.alarm += "It may lack files, and the purge kept no copies: publish it again"
		}
	}
	return raced
}

// putBackForWriters brings back what the purge has deleted of raced targets.
func (e *execution) putBackForWriters(ctx context.Context, raced []*target, markers map[string]string) {
	restores := make([]*restore, len(raced))
	for i, t := range raced {
		a := &attempt{journalItem: t.journalItem, journal: e.journal.Folder, announced: e.journal.Started, listsAll: true, markers: markers}
		restores[i] = &restore{removal: newRemoval(a), withoutMarkers: true, intoWriters: t.wavesBegun}
	}
	_ = (&restorer{store: e.Store}).run(ctx, restores) // Only the record of the restore can fail here.
	for i, t := range raced {
		if r := restores[i]; r.err != nil {
			t.alarm += fmt.Sprintf("It may lack files, which could not be put back (%v). Publish it again, or run: %s",
				r.err, e.restoreCommand(e.journal.Folder, []string{t.Path}))
		} else {
			t.toPutBack = false
			t.alarm += fmt.Sprintf("Each deleted file that it lacked was put back (%d). Those may be older than the publisher's: check it, or publish it again", r.Objects)
		}
	}
}

// namedInCommand is the most paths that a printed command picks. Past that it restores the whole purge.
const namedInCommand = 20

func (p purge) restoreCommand(journal string, paths []string) string {
	if len(paths) > namedInCommand {
		paths = nil
	}
	url := p.Store.URL() + "/" + journal
	if p.RestoreCommand == nil {
		return "scrubber restore " + url
	}
	return p.RestoreCommand(url, paths)
}

func someOf(paths []string) string {
	const shown = 3
	if len(paths) <= shown {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
}
