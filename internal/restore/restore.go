// Package restore finds the journals of a purge, from its report or a journal's URL, and has internal/purge undo them.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"scrubber/finding"
	"scrubber/internal/exclude"
	"scrubber/internal/iceberg"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
	"scrubber/internal/s3url"
	"scrubber/internal/store"
	"scrubber/internal/usage"
	"scrubber/report"
	"scrubber/s3scan"
)

// Purge is a purge to undo.
type Purge struct {
	// Report is the purge's report, or nil if it was named by its journal.
	Report *report.Contents
	roots  []*purgedRoot
}

// purgedRoot is what the purge deleted from one bucket or folder.
type purgedRoot struct {
	url      string
	journals []string
	// wanted marks the paths to restore. If it is nil, everything in the journals is restored.
	wanted map[string]bool
	// deleted lists the paths that the report says lost objects.
	deleted []string
}

// Open takes the folder of a purge's report, or the URL or path of its journal.
func Open(source string) (*Purge, error) {
	root, rest, isJournal := strings.Cut(source, "/"+purge.JournalsFolder)
	id, _, _ := strings.Cut(rest, "/")
	if isJournal && id != "" {
		return &Purge{roots: []*purgedRoot{{url: root, journals: []string{purge.JournalsFolder + id}}}}, nil
	}
	if s3url.Is(source) {
		return nil, usage.Errorf("%s is not a journal: give s3://BUCKET/%sID, as the warning about an unfinished purge does",
			source, purge.JournalsFolder)
	}
	stored, err := report.OpenPlan(source)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	roots := purgedRoots(stored.Run.Plans)
	if len(roots) == 0 {
		return nil, usage.Errorf("%s is the report of a run that deleted nothing: give the report that the purge wrote",
			source)
	}
	return &Purge{Report: stored, roots: roots}, nil
}

func purgedRoots(plans []*finding.Plan) []*purgedRoot {
	var roots []*purgedRoot
	byURL := map[string]*purgedRoot{}
	for _, plan := range plans {
		if len(plan.Journals) == 0 {
			continue
		}
		root := byURL[plan.Root]
		if root == nil {
			root = &purgedRoot{url: plan.Root, wanted: map[string]bool{}}
			byURL[plan.Root] = root
			roots = append(roots, root)
		}
		root.add(plan)
	}
	return roots
}

// add limits the restore to the plan's own findings, since the reports of all dataset types share one journal.
// A drop is restored in full: a resumed one also names the journals of earlier attempts, whose files it does not list.
func (r *purgedRoot) add(plan *finding.Plan) {
	r.journals = append(r.journals, plan.Journals...)
	if plan.Stage == iceberg.StageDrop || r.wanted == nil {
		r.wanted = nil
		return
	}
	for _, f := range plan.Findings {
		if f.Action == finding.Deleted || f.Action == finding.Failed {
			r.wanted[f.Path] = true
		}
		if f.DeletedObjects > 0 {
			r.deleted = append(r.deleted, f.Path)
		}
	}
}

// Options are the settings of a restore.
type Options struct {
	S3 s3scan.Connection
	// Only, if set, limits the restore to the findings that match one of these globs.
	Only []string
	// Progress is where a meter is drawn, or nil.
	Progress io.Writer
}

// Restore undoes the purge. With an error, it also returns the findings that it has dealt with.
func (p *Purge) Restore(ctx context.Context, options Options) ([]purge.Restored, error) {
	globs, err := exclude.Parse(strings.Join(options.Only, "\n"))
	if err != nil {
		return nil, usage.Errorf("--only %w", err)
	}
	meter := progress.Start(options.Progress, "restoring", "objects")
	defer meter.Done()

	var all []purge.Restored
	var total int64
	var failures []error
	for _, root := range p.roots {
		only := exclude.Compile(globs, root.url, "")
		restored, err := root.restore(ctx, options.S3, purge.RestoreOptions{
			Wanted: func(path string) bool {
				inReport := root.wanted == nil || root.wanted[path]
				return inReport && (len(options.Only) == 0 || only.Matcher().Match(path))
			},
			// A report may name the journal of a purge that kept every finding at its last check.
			MayBeEmpty: root.wanted != nil,
			Progress:   meter.Add,
			Total: func(objects int64) {
				total += objects
				meter.SetTotal(total)
			},
		})
		all = append(all, restored...)
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot restore in %s: %w", root.url, err))
		}
	}
	if len(failures) == 0 && len(all) == 0 && len(options.Only) > 0 {
		return nil, usage.Errorf("--only %q matches nothing that this purge removed: the report lists the paths",
			options.Only)
	}
	return all, errors.Join(failures...)
}

func (r *purgedRoot) restore(
	ctx context.Context, s3 s3scan.Connection, options purge.RestoreOptions,
) ([]purge.Restored, error) {
	storage, err := store.Open(ctx, &store.Connection{Connection: s3}, r.url)
	if err != nil {
		return nil, err
	}
	restored, err := purge.Restore(ctx, storage, r.journals, options)
	if err != nil {
		return restored, err
	}
	inJournals := map[string]bool{}
	for _, one := range restored {
		inJournals[one.Path] = true
	}
	for _, path := range r.deleted {
		if !inJournals[path] && options.Wanted(path) {
			restored = append(restored, purge.Restored{
				Path:    path,
				Failure: "no journal of that purge lists it any more, so it cannot be brought back",
			})
		}
	}
	return restored, nil
}
