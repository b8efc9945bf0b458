package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
	"scrubber/internal/store"
)

// Drop plans to take a table out of the catalog and to delete the files that its metadata names.
func (l *Maintainer) Drop(ctx context.Context, name Name, options Options) Task {
	return l.newTask(ctx, StageDrop, name, options, func(plan *finding.Plan) (Task, error) {
		s, err := l.survey(ctx, name, options, plan)
		if errors.Is(err, errNoTable) {
			return Task{}, fmt.Errorf("%w. To finish a drop that was cut short, add --resume with the table's location", err)
		}
		if err != nil {
			return Task{}, err
		}
		if len(s.ahead) > 0 {
			return Task{}, refusef("%s is newer than the catalog's version, so somebody else may be using the table. "+
				"If that commit failed, add --unsafe-ignore-metadata %s", s.ahead[0].file, path.Base(s.ahead[0].file))
		}
		d := &drop{survey: s, kept: folderRows{}}
		if err := d.findOutside(ctx); err != nil {
			return Task{}, err
		}
		d.classify()
		return d.task(), l.keepBorrowed(ctx, plan, d.self, options.Ignored)
	})
}

type drop struct {
	*survey
	kept folderRows
}

// findOutside adds the files that the table wrote to folders of its choice. Any others were imported, and stay.
func (d *drop) findOutside(ctx context.Context) error {
	if d.unmatched == 0 {
		return nil
	}
	outside := map[address]reference{}
	err := d.eachUnmatched(ctx, func(r reference) {
		if a := addressOf(r.location); r.role != deleteTarget && r.role != versionHint && !a.inside(d.folder.address) {
			outside[a] = r
		}
	})
	if err != nil {
		return err
	}
	var written []reference
	writeFolders := d.version.writeFolders()
	for a, r := range outside {
		switch {
		case d.folder.bucket != "" && a.inside(address(d.plan.Root)) && slices.ContainsFunc(writeFolders, a.inside):
			written = append(written, r)
		case !d.kept.addIfForeign(d.survey, a, store.Object{}):
			d.kept.add(d.survey, a.parent(), store.Object{}, External, "the metadata names files here",
				"it lies outside the table's location and may be shared: delete the files yourself if it is not")
		}
	}
	var mutex sync.Mutex
	return inParallel(ctx, written, nil, func(ctx context.Context, r reference) error {
		p, _ := parsePlace(r.location)
		object, err := d.folder.store.Stat(ctx, p.key)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		mutex.Lock()
		defer mutex.Unlock()
		d.own = append(d.own, ownFile{object, r.role})
		return err
	})
}

func (d *drop) classify() {
	plan := d.plan
	plan.Notes = append(plan.Notes, fmt.Sprintf("%s at %s, snapshots: %d", d.name, d.folder.address, len(d.version.Snapshots())))
	plan.Findings = append(plan.Findings, finding.Finding{
		Path: d.folder.pathOf(d.folder.address), Class: Table, Action: finding.WouldDelete, Reason: "its entry in the catalog", ID: d.name.String(),
		// Any commit makes it another table than the one that was reviewed.
		Fingerprint: fingerprint.Parts(StageDrop, d.name.String(), d.version.TableUUID().String(), d.version.file),
	})
	slices.SortFunc(d.own, func(a, b ownFile) int { return strings.Compare(a.Key, b.Key) })
	for _, file := range d.own {
		a := d.folder.addressOf(file.Key)
		if d.kept.addIfForeign(d.survey, a, file.Object) {
			continue
		}
		row := d.row(file.Object, Metadata, "the table's metadata names it")
		if file.role <= dataFile {
			row.Class = Data
		}
		plan.Findings = append(plan.Findings, row)
	}
	for _, stray := range d.strays {
		if !d.kept.addIfForeign(d.survey, d.folder.addressOf(stray.Key), stray) {
			row := d.row(stray, Unreferenced, "no metadata names it")
			row.Keep(finding.Kept, "a drop deletes only what the metadata names: run scrubber iceberg orphans before it")
			plan.Findings = append(plan.Findings, row)
		}
	}
	d.kept.appendTo(plan)
}

func (d *drop) task() Task {
	files := make(map[string]store.Object, len(d.own))
	for _, file := range d.own {
		files[file.Key] = file.Object
	}
	c := &clearing{folder: d.folder, name: d.name, plan: d.plan, files: files}
	return c.task(func(ctx context.Context) error {
		note := dropNote{Format: dropNoteFormat, Table: d.name, ID: d.version.TableUUID(), WriteFolders: d.version.writeFolders(), Journals: d.plan.Journals}
		for _, row := range d.plan.With(finding.WouldDelete) {
			if row.Class != Table {
				note.Files = append(note.Files, files[row.Path])
			}
		}
		return d.unregister(ctx, note)
	})
}

// unregister comes before any delete, so that no reader meets a table with holes.
func (d *drop) unregister(ctx context.Context, note dropNote) error {
	if err := note.write(ctx, d.folder); err != nil {
		return err
	}
	fresh, err := d.maintainer.ask(ctx, d.name)
	if err == nil && (fresh.file != d.version.file || !fresh.collectable) {
		err = errors.New("the table changed after the survey, so somebody is still using it: run again")
	}
	if err != nil {
		forgetDrop(ctx, d.folder, d.name)
		return err
	}
	// Even "no such table" is no proof that it is gone: it may have been renamed.
	if err := d.maintainer.call(ctx, func(ctx context.Context) error { return d.maintainer.catalog.DropTable(ctx, d.name) }); err != nil { //nolint:forbidigo // the purge calls this as its commit step
		return fmt.Errorf("drop %s from the catalog: %w. No file was deleted. If the table is gone all the same, run again with --resume %s",
			d.name, err, d.version.Location())
	}
	return nil
}
