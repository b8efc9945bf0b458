package aggregate

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"scrubber/internal/finding"
	"scrubber/internal/openplaces/aggregate/merge"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// original is files that an output has made redundant.
type original struct {
	// proof are the tables as the merge saw them. If one has changed, so may the verdict.
	proof []table.Files
	waves [][]store.Object
}

// originals is the surveyor of a roll-up. It holds each original by the path of its finding.
type originals map[string]original

func (r *rollUp) record(t task, m merge.Merge, result merge.Result) {
	output, sidecars := result.Files, result.Files.Sidecars()
	summary := describe(result, len(m.Inputs))
	verb := "wrote "
	if result.Unchanged {
		verb = "up to date: "
	}
	r.plan.Notes = append(r.plan.Notes, verb+output.Key+": "+summary)
	if result.Combined {
		sidecars = nil
	}
	written := r.finding(t.unit, Output, summary, slices.Concat([]store.Object{output.Main}, sidecars))
	written.Action = finding.Reported
	r.plan.Findings = append(r.plan.Findings, written)

	if stale := output.Sidecars(); result.Combined && len(stale) > 0 {
		r.doom(t.unit, Superseded, "its geometry is in "+path.Base(output.Key), original{proof: []table.Files{output}, waves: [][]store.Object{stale}})
	}
	for _, in := range m.Inputs {
		// The main file goes first: left without its sidecar, it would pass for a table that has no geometry.
		waves := slices.DeleteFunc([][]store.Object{{in.Main}, in.Sidecars()}, func(wave []store.Object) bool { return len(wave) == 0 })
		r.doom(recipe.UnitOf(path.Base(in.Key)), Original, "its rows are in "+path.Base(output.Key), original{proof: []table.Files{output, in.Files}, waves: waves})
	}
}

func (r *rollUp) doom(unit recipe.AdminID, class finding.Class, reason string, o original) {
	f := r.finding(unit, class, reason, slices.Concat(o.waves...))
	switch bucket := recipe.Bucket(f.Group); {
	case bucket.ReportOnly():
		f.Keep(finding.Kept, "nothing in its bucket is ever deleted")
	case class == Original && r.keepOriginals != "":
		f.Keep(finding.Kept, r.keepOriginals)
	case r.Layout.Config.Excludes(f.Path):
		f.Keep(finding.Kept, "it matches retention.cleanup.exclude_patterns")
	default:
		f.Action, r.originals[f.Path] = finding.WouldDelete, o
	}
	r.plan.Findings = append(r.plan.Findings, f)
}

func (r *rollUp) finding(unit recipe.AdminID, class finding.Class, reason string, objects []store.Object) finding.Finding {
	bucket, _ := r.Layout.Config.BucketOf(objects[0].Key)
	f := finding.Finding{
		Path: objects[0].Key, Class: class, Reason: reason, Objects: int64(len(objects)), Modified: objects[0].Modified,
		ID: r.Table.Recipe.ID, Group: string(bucket), AdminID: string(unit),
	}
	for _, object := range objects {
		f.Bytes, f.Fingerprint = f.Bytes+object.Size, f.Fingerprint+object.ETag+"/"
	}
	return f
}

func (o originals) scope() purge.Scope {
	folders := map[string]bool{}
	for key := range o {
		folders[path.Dir(key)+"/"] = true
	}
	var scope purge.Scope
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		scope = append(scope, purge.Folder(folder)...)
	}
	return scope
}

// Confirm implements purge.Surveyor.
func (o originals) Confirm(ctx context.Context, group []*finding.Finding) ([]purge.Order, error) {
	orders := make([]purge.Order, len(group))
	var looks errgroup.Group
	looks.SetLimit(16)
	for i, f := range group {
		looks.Go(func() error {
			for _, files := range o[f.Path].proof {
				if err := files.Unchanged(ctx); errors.Is(err, store.ErrChanged) {
					orders[i].Keep = "it or its output has changed since the merge: run again, but not with --how replace if other originals have gone"
					return nil
				} else if err != nil {
					return err
				}
			}
			orders[i].Waves = o[f.Path].waves
			return nil
		})
	}
	return orders, looks.Wait()
}
