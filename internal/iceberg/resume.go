package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

const dropNoteFormat = 1

// dropNote is written before a table leaves the catalog, since nothing else would then say which files were its own.
type dropNote struct {
	Format int            `json:"format"`
	Table  Name           `json:"table"`
	ID     uuid.UUID      `json:"table_uuid"`
	Files  []store.Object `json:"files"`
	// WriteFolders may be shared with other tables.
	WriteFolders []address `json:"write_folders,omitempty"`
	// Journals are those of the purges that have worked on the drop, so that restore finds all its files.
	Journals []string `json:"journals,omitempty"`
}

func dropNoteKey(f folder, name Name) string {
	return store.Housekeeping + "drops/" + fingerprint.Parts(string(f.address), name.String()) + ".json"
}

func (n dropNote) write(ctx context.Context, f folder) error {
	_, err := store.WriteJSON(ctx, f.store, dropNoteKey(f, n.Table), n, store.Condition{})
	return err
}

func forgetDrop(ctx context.Context, f folder, name Name) {
	f.store.Delete(ctx, []string{dropNoteKey(f, name)}) //nolint:forbidigo // the note is our own
}

// clearing deletes the files of a table that is out of the catalog.
type clearing struct {
	folder folder
	name   Name
	plan   *finding.Plan
	files  map[string]store.Object
}

// task takes the step after which the table is certainly gone.
func (c *clearing) task(unregister func(context.Context) error) Task {
	return Task{Task: purge.Task{
		Store: c.folder.store, Surveyor: c, Scope: c.scope(), Undoable: true, AfterPurge: c.finish,
		Commit: &purge.Commit{Class: Table, Do: func(ctx context.Context, _ *finding.Finding) error {
			slog.Info("dropping the table; if this is cut short, run again with --resume and the location", "table", c.name.String(), "location", c.folder.location())
			return unregister(ctx)
		}},
	}}
}

// scope is the table's location, and the span of the files that it wrote to other folders.
func (c *clearing) scope() purge.Scope {
	var outside []string
	for key := range c.files {
		if !strings.HasPrefix(key, c.folder.prefix) {
			outside = append(outside, key)
		}
	}
	return append(purge.FolderScope(c.folder.prefix), purge.SpanScope(outside)...)
}

func (c *clearing) finish(ctx context.Context) {
	switch plan := c.plan; {
	case plan.Findings[0].Action != finding.Deleted:
	case plan.Failure == "" && !plan.Interrupted && len(plan.With(finding.Failed))+len(plan.With(finding.Blocked)) == 0:
		forgetDrop(ctx, c.folder, c.name)
		if c.folder.bucket == "" && !plan.TrashUntil.IsZero() {
			plan.Notes = append(plan.Notes, fmt.Sprintf("no later run visits a dropped table's folder: to free its files, remove %s/%s", c.folder.store.URL(), purge.TrashFolder))
		}
	default:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s is dropped but some of its files are left: run again with --resume %s", c.name, c.folder.location()))
	}
}

// Confirm implements purge.Surveyor. Nothing writes to a table that is gone.
func (c *clearing) Confirm(_ context.Context, group []*finding.Finding) ([]purge.Confirmation, error) {
	orders := make([]purge.Confirmation, len(group))
	for i, row := range group {
		orders[i].Phases = [][]store.Object{{c.files[row.Path]}}
	}
	return orders, nil
}

// ResumeDrop plans to delete what an unfinished drop has left in a table's location.
func (l *Maintainer) ResumeDrop(ctx context.Context, name Name, location string, options Options) Task {
	return l.newTask(ctx, StageDrop, name, options, func(plan *finding.Plan) (Task, error) {
		f, err := l.storage.folder(ctx, location)
		if err != nil {
			return Task{}, err
		}
		plan.Root, plan.Folder = f.store.URL(), f.prefix
		note, err := readDropNote(ctx, f, name)
		if err != nil {
			return Task{}, err
		}
		if err := l.checkGone(ctx, note); err != nil {
			return Task{}, err
		}
		c := &clearing{folder: f, name: name, plan: plan}
		if c.files, err = stillThere(ctx, f, note.Files); err != nil {
			return Task{}, err
		}
		plan.Findings = append(plan.Findings, finding.Finding{
			Path: f.pathOf(f.address), Class: Table, Action: finding.WouldDelete, Reason: "the note of its unfinished drop", ID: name.String(),
			Fingerprint: fingerprint.Parts(StageDrop, note.ID.String()),
		})
		foreign := foreignFolders{}
		foreign.addResidents(l.census.residents, f.address, note.WriteFolders)
		slices.SortFunc(note.Files, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
		for _, file := range note.Files {
			if _, ok := c.files[file.Key]; !ok {
				continue
			}
			row := fileRow(plan, name, note.ID, file, Leftover, "the dropped table's metadata named it")
			if folder := foreign.around(f.addressOf(file.Key)); folder != "" {
				row.Keep(finding.Kept, "it now lies in the folder of "+foreign[folder])
			}
			plan.Findings = append(plan.Findings, row)
		}
		return c.task(func(ctx context.Context) error {
			if err := l.checkGone(ctx, note); err != nil {
				return err
			}
			note.Journals = append(note.Journals, plan.Journals...)
			plan.Journals = note.Journals
			return note.write(ctx, f)
		}), l.keepBorrowed(ctx, plan, nil, options.Ignored)
	})
}

func readDropNote(ctx context.Context, f folder, name Name) (note dropNote, err error) {
	key := dropNoteKey(f, name)
	body, _, err := f.store.Read(ctx, key, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return note, fmt.Errorf("no drop of this table at %s is unfinished: check the name and the location", f.address)
	}
	if err != nil {
		return note, err
	}
	if err := json.Unmarshal(body, &note); err != nil || note.Format != dropNoteFormat {
		return note, refusef("%s/%s is damaged, or from a newer scrubber", f.store.URL(), key)
	}
	return note, nil
}

// checkGone fails if the table is in the catalog under any name.
func (l *Maintainer) checkGone(ctx context.Context, note dropNote) error {
	v, err := l.ask(ctx, note.Table)
	if err == nil && v.TableUUID() == note.ID {
		return refusef("the table is still in the catalog: drop it without --resume")
	}
	if err != nil && !errors.Is(err, errNoTable) {
		return err
	}
	l.census = nil
	c, err := l.takeCensus(ctx)
	if err != nil {
		return err
	}
	if other := withID(c.residents, note.ID); other != nil {
		return refusef("the table is in the catalog as %s, so its files stay", other)
	}
	return nil
}

// stillThere returns those of the files that exist and have not been written since.
func stillThere(ctx context.Context, f folder, files []store.Object) (map[string]store.Object, error) {
	noted, found := make(map[string]store.Object, len(files)), map[string]store.Object{}
	var outside []store.Object
	for _, file := range files {
		noted[file.Key] = file
		if !strings.HasPrefix(file.Key, f.prefix) {
			outside = append(outside, file)
		}
	}
	var mutex sync.Mutex
	see := func(page []store.Object) error {
		mutex.Lock()
		defer mutex.Unlock()
		for _, object := range page {
			if file, ok := noted[object.Key]; ok && fingerprint.State(file) == fingerprint.State(object) {
				found[file.Key] = file
			}
		}
		return nil
	}
	if err := f.store.List(ctx, f.prefix, see); err != nil {
		return nil, err
	}
	return found, inParallel(ctx, outside, nil, func(ctx context.Context, file store.Object) error {
		object, err := f.store.Stat(ctx, file.Key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return see([]store.Object{object})
	})
}
