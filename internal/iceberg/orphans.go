package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

const (
	// confirmWindow is the longest time from reloading the metadata to a delete.
	confirmWindow = 30 * time.Second
	// unfamiliarAllowance is how many orphans outside data/ and metadata/ raise no suspicion.
	unfamiliarAllowance = 20
)

// Orphans plans the removal of the old files in a table's location that no metadata names.
func (l *Maintainer) Orphans(ctx context.Context, name Name, options Options) Task {
	return l.newTask(ctx, StageOrphans, name, options, func(plan *finding.Plan) (Task, error) {
		s, err := l.survey(ctx, name, options, plan)
		if err != nil {
			return Task{}, err
		}
		o := &orphans{survey: s, committed: map[string]bool{}}
		o.classify()
		options.Policy.Exclude(plan) // what the operator keeps is no sign of a wrong location
		if err := o.blockClaimed(ctx); err != nil {
			return Task{}, err
		}
		if err := l.keepBorrowed(ctx, plan, o.self, options.Ignored); err != nil {
			return Task{}, err
		}
		record(ctx, plan, name, o.checkFamiliar())
		return o.task(), nil
	})
}

type orphans struct {
	*survey

	mutex sync.Mutex
	// committed has the loose names of the files that were committed after the survey.
	committed map[string]bool
	// lost is why the metadata could not be followed. The walker is unusable from then on.
	lost error
}

func (o *orphans) classify() {
	hidden, neighbours := finding.Tally{Class: Hidden}, folderRows{}
	for _, stray := range o.strays {
		a := o.folder.addressOf(stray.Key)
		if neighbours.addIfForeign(o.survey, a, stray) {
			continue
		}
		if o.isHidden(a) {
			hidden.Count, hidden.Objects, hidden.Bytes = hidden.Count+1, hidden.Objects+1, hidden.Bytes+stray.Size
			continue
		}
		row := o.row(stray, Orphan, "no metadata names it")
		switch owner := o.othersMetadata[stray.Key]; {
		case owner != nil:
			row.Class, row.Reason = OtherTable, "a metadata file of "+owner.String()
			row.Keep(finding.Kept, whyForeign)
		case o.isYoung(stray):
			row.Class = InFlight
			row.Keep(finding.Kept, "it is younger than the minimum age, so a commit may still be on its way: wait, or lower --min-age")
		}
		o.plan.Findings = append(o.plan.Findings, row)
	}
	neighbours.appendTo(o.plan)

	o.plan.Counted = append(o.plan.Counted, o.live)
	if hidden.Count > 0 {
		o.plan.Counted = append(o.plan.Counted, hidden)
	}
	o.plan.Notes = append(o.plan.Notes, fmt.Sprintf("%s at %s, snapshots: %d", o.name, o.folder.address, len(o.version.Snapshots())))
	for _, folder := range o.version.writeFolders() {
		if folder != o.folder.address && !folder.inside(o.folder.address) {
			o.plan.Notes = append(o.plan.Notes, fmt.Sprintf("%s also writes to %s, which is not searched: other tables may share it", o.name, folder))
		}
	}
}

func (s *survey) isYoung(file store.Object) bool {
	return file.Modified.IsZero() || file.Modified.After(s.listedAt.Add(-s.options.MinAge))
}

// isHidden tells the markers and checksums of other tools, such as _SUCCESS, from a partition folder such as _group=1.
func (s *survey) isHidden(a address) bool {
	relative, inside := a.below(s.folder.address)
	if !inside || s.maintainer.settings.isStoredAt(a) {
		return true
	}
	for part := range strings.SplitSeq(relative, "/") {
		if (part[0] == '_' || part[0] == '.') && !strings.Contains(part, "=") {
			return true
		}
	}
	return false
}

// checkFamiliar refuses a location that is mostly something else, such as a whole bucket given by mistake.
func (o *orphans) checkFamiliar() error {
	usual := append(o.version.writeFolders(), o.folder.address+"/data", o.folder.address+"/metadata")
	unfamiliar := slices.DeleteFunc(o.plan.With(finding.WouldDelete), func(row *finding.Finding) bool {
		return slices.ContainsFunc(usual, o.folder.addressOf(row.Path).inside)
	})
	if o.options.TrustLocation || int64(len(unfamiliar)) <= max(unfamiliarAllowance, o.live.Count/10) {
		return nil
	}
	return refusef("%d unreferenced files, such as %s, lie outside data/ and metadata/, so the location may hold more than this table: "+
		"keep them with --exclude, or delete them with --unsafe-trust-location", len(unfamiliar), unfamiliar[0].Path)
}

func (o *orphans) task() Task {
	task := purge.Task{Store: o.folder.store, Scope: purge.FolderScope(o.folder.prefix), Window: confirmWindow, Undoable: true}
	if len(o.plan.With(finding.WouldDelete)) == 0 {
		return Task{Task: task} // A run holds the tasks of all its tables, so this one lets go of its survey.
	}
	o.walker.visit = func(r reference) {
		if !o.isListed(addressOf(r.location)) {
			o.committed[looseName(r.location)] = true
		}
	}
	task.Surveyor = o
	return Task{Task: task}
}

// Confirm implements purge.Surveyor.
func (o *orphans) Confirm(ctx context.Context, group []*finding.Finding) ([]purge.Confirmation, error) {
	pages := make([]purge.RecheckRequest, len(group))
	for i, row := range group {
		pages[i].Finding = row
	}
	sightings, err := o.Recheck(ctx, pages)
	if err != nil {
		return nil, err
	}
	orders := make([]purge.Confirmation, len(sightings))
	for i, seen := range sightings {
		switch {
		case seen.Writer != "":
			orders[i].KeepReason = seen.Writer
		case len(seen.Objects) == 0:
			orders[i].KeepReason = "it was gone already"
		case !o.isUnchanged(seen.Objects[0]):
			orders[i].KeepReason = "it was written again after the survey"
		default:
			orders[i].Phases = [][]store.Object{seen.Objects}
		}
	}
	return orders, nil
}

// Recheck implements purge.Rechecker. It reloads the metadata last, as close to the deletes as can be.
func (o *orphans) Recheck(ctx context.Context, pages []purge.RecheckRequest) ([]purge.Observation, error) {
	sightings := make([]purge.Observation, len(pages))
	err := inParallel(ctx, indices(pages), nil, func(ctx context.Context, i int) error {
		object, err := o.folder.store.Stat(ctx, pages[i].Finding.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		sightings[i].Objects = []store.Object{object}
		return err
	})
	if err != nil {
		return nil, err
	}

	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.lost == nil {
		o.lost = o.catchUp(ctx)
	}
	if errors.Is(o.lost, errMissing) {
		// What a missing manifest names is unknown, so it may be any of them.
		for i := range sightings {
			sightings[i].Writer = "a commit after the survey names metadata that is gone"
		}
		return sightings, fmt.Errorf("reload %s: %w. If this purge has deleted files, scrubber restore brings them back", o.name, o.lost)
	}
	if o.lost != nil {
		return nil, fmt.Errorf("reload %s: %w", o.name, o.lost)
	}
	for i, page := range pages {
		if o.committed[looseName(page.Finding.Path)] {
			sightings[i].Writer = "a commit after the survey names it"
		}
	}
	return sightings, nil
}

func (o *orphans) isUnchanged(object store.Object) bool {
	at, found := slices.BinarySearchFunc(o.strays, object.Key, func(stray store.Object, key string) int { return strings.Compare(stray.Key, key) })
	return found && fingerprint.State(object) == fingerprint.State(o.strays[at])
}

func indices[T any](items []T) []int {
	all := make([]int, len(items))
	for i := range all {
		all[i] = i
	}
	return all
}
