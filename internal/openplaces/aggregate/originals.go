package aggregate

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
	"scrubber/internal/openplaces/aggregate/merge"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// original is files that an output has made redundant.
type original struct {
	// proof are the tables as the merge read and wrote them. If one has changed, so may the verdict.
	proof []*table.Files
	waves [][]store.Object
}

// originals is the surveyor of a roll-up. It holds each original by the path of its finding.
type originals map[string]original

// written returns those of an output's files that a merge writes.
func written(m merge.Merge, output table.Files) []store.Object {
	if m.Combined {
		return []store.Object{output.Main}
	}
	return append([]store.Object{output.Main}, output.Sidecars()...)
}

// doomOriginals lists what a merge makes redundant. Output is the table that it writes, by the time that the purge confirms them.
func (r *rollUp) doomOriginals(t task, m merge.Merge, output *table.Files) {
	name := path.Base(output.Key)
	if stale := output.Sidecars(); m.Combined && len(stale) > 0 {
		r.doom(t.unit, Superseded, "its geometry is in "+name, original{proof: []*table.Files{output}, waves: [][]store.Object{stale}})
	}
	for _, in := range m.Inputs {
		// The main file goes first: left without its sidecar, it would pass for a table that has no geometry.
		waves := slices.DeleteFunc([][]store.Object{{in.Main}, in.Sidecars()}, func(wave []store.Object) bool { return len(wave) == 0 })
		r.doom(recipe.UnitOf(path.Base(in.Key)), Original, "its rows are in "+name, original{proof: []*table.Files{output, new(in.Files)}, waves: waves})
	}
}

func (r *rollUp) doom(unit recipe.AdminID, class finding.Class, reason string, o original) {
	f := r.finding(unit, class, reason, slices.Concat(o.waves...))
	if why := r.protection(f); why != "" {
		f.Keep(finding.Kept, why)
	} else {
		f.Action, r.originals[f.Path] = finding.WouldDelete, o
	}
	r.plan.Findings = append(r.plan.Findings, f)
}

// protection returns why the recipe or the openplaces config keeps a row, or "".
func (r *rollUp) protection(f finding.Finding) string {
	bucket := recipe.Bucket(f.Group)
	switch retention, setting, pinned := r.Layout.Config.Retention(r.Table, bucket); {
	case bucket.ReportOnly():
		return "nothing in its bucket is ever deleted"
	case pinned && retention == recipe.Keep:
		return "its retention is keep (" + setting + ")"
	case f.Class == Original && r.keepOriginals != "":
		return r.keepOriginals
	case r.Layout.Config.Excludes(f.Path):
		return "it matches retention.cleanup.exclude_patterns"
	}
	return ""
}

func (r *rollUp) finding(unit recipe.AdminID, class finding.Class, reason string, objects []store.Object) finding.Finding {
	f := newFinding(class, reason, objects)
	bucket, _ := r.Layout.Config.BucketOf(f.Path)
	f.ID, f.Group, f.AdminID = r.Table.Recipe.ID, string(bucket), string(unit)
	return f
}

func newFinding(class finding.Class, reason string, objects []store.Object) finding.Finding {
	f := finding.Finding{Path: objects[0].Key, Class: class, Reason: reason, Objects: int64(len(objects)), Fingerprint: fingerprint.ETags(objects)}
	for _, object := range objects {
		f.Bytes += object.Size
		if object.Modified.After(f.Modified) {
			f.Modified = object.Modified
		}
	}
	return f
}

// scopeOf returns the folders of a plan's doomed rows.
func scopeOf(plan *finding.Plan) purge.Scope {
	folders := map[string]bool{}
	for _, f := range plan.With(finding.WouldDelete) {
		folder, _ := path.Split(f.Path)
		folders[folder] = true
	}
	var scope purge.Scope
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		scope = append(scope, purge.FolderScope(folder)...)
	}
	return scope
}

// Confirm implements purge.Surveyor.
func (o originals) Confirm(ctx context.Context, group []*finding.Finding) ([]purge.Confirmation, error) {
	orders := make([]purge.Confirmation, len(group))
	var looks errgroup.Group
	looks.SetLimit(16)
	for i, f := range group {
		looks.Go(func() error {
			for _, files := range o[f.Path].proof {
				if err := files.CheckUnchanged(ctx); errors.Is(err, store.ErrChanged) {
					orders[i].KeepReason = "it or its output has changed since the merge: run again, but not with --how replace if other originals have gone"
					return nil
				} else if err != nil {
					return err
				}
			}
			orders[i].Phases = o[f.Path].waves
			return nil
		})
	}
	return orders, looks.Wait()
}
