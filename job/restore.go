package job

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"scrubber/finding"
	"scrubber/internal/config"
	"scrubber/internal/exclude"
	"scrubber/internal/iceberg"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
	"scrubber/report"
)

// purged is what a run removed from one store.
type purged struct {
	root     string
	journals []string
	// rows are the paths to bring back. If it is nil, all are.
	rows map[string]bool
	// removed are the paths of which the report says that objects went.
	removed []string
}

// Restore undoes one purge, or the findings of it that match one of the only globs. The source is its report's folder,
// or the URL or path of its journal. It returns what it got to, also beside an error.
func Restore(ctx context.Context, request Request, source string, only []string) ([]purge.Restored, error) {
	purges, err := findPurges(request.Config, source)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	globs, err := exclude.Parse(strings.Join(only, "\n"))
	if err != nil {
		return nil, usage.Errorf("--only %w", err)
	}
	meter := progress.Start(request.Progress, "restoring", "objects")
	defer meter.Done()

	var all []purge.Restored
	var total int64
	var failures []error
	for _, p := range purges {
		picked := exclude.Compile(globs, p.root, "")
		options := purge.RestoreOptions{
			Wanted: func(path string) bool {
				return (p.rows == nil || p.rows[path]) && (len(only) == 0 || picked.Matcher().Match(path))
			},
			MayBeEmpty: p.rows != nil, // as that of a purge that kept all its findings after all
			Progress:   meter.Add,
			Total: func(objects int64) {
				total += objects
				meter.SetTotal(total)
			},
		}
		restored, err := p.restore(ctx, request.Config, options)
		if all = append(all, restored...); err != nil {
			failures = append(failures, fmt.Errorf("cannot restore in %s: %w", p.root, err))
		}
	}
	if len(failures) > 0 {
		return all, errors.Join(failures...)
	}
	if len(all) == 0 && len(only) > 0 {
		return nil, usage.Errorf("--only %q matches nothing that this purge removed: the report lists the paths", only)
	}
	return all, nil
}

func findPurges(cfg *config.Config, source string) ([]*purged, error) {
	root, id, isJournal := strings.Cut(source, "/"+purge.JournalsFolder)
	if id, _, _ = strings.Cut(id, "/"); isJournal && id != "" {
		return []*purged{{root: root, journals: []string{purge.JournalsFolder + id}}}, nil
	}
	if strings.HasPrefix(source, "s3://") {
		return nil, fmt.Errorf("%s is not a journal: give s3://BUCKET/%sID, as the warning about an unfinished purge does", source, purge.JournalsFolder)
	}
	stored, err := report.OpenPlan(source)
	if err != nil {
		return nil, err
	}
	var purges []*purged
	byRoot := map[string]*purged{}
	for _, plan := range stored.Run.Plans {
		if len(plan.Journals) == 0 {
			continue
		}
		if byRoot[plan.Root] == nil {
			byRoot[plan.Root] = &purged{root: plan.Root, rows: map[string]bool{}}
			purges = append(purges, byRoot[plan.Root])
		}
		byRoot[plan.Root].add(plan)
	}
	if len(purges) == 0 {
		return nil, fmt.Errorf("%s is the report of a run that deleted nothing: give the report that the purge wrote", source)
	}
	return purges, cfg.TakeOver(stored)
}

func (p *purged) restore(ctx context.Context, cfg *config.Config, options purge.RestoreOptions) ([]purge.Restored, error) {
	opened, err := store.Open(ctx, &store.Connection{Connection: cfg.Connection}, p.root)
	if err != nil {
		return nil, err
	}
	restored, err := purge.Restore(ctx, opened, p.journals, options)
	if err != nil {
		return restored, err
	}
	found := map[string]bool{}
	for _, r := range restored {
		found[r.Path] = true
	}
	for _, path := range p.removed {
		if !found[path] && options.Wanted(path) {
			restored = append(restored, purge.Restored{Path: path, Failure: "no journal of that purge lists it any more, so it cannot be brought back"})
		}
	}
	return restored, nil
}

// add keeps to the plan's own rows, since one purge writes a report for each dataset type.
// A drop that was resumed also has the journals of its earlier tries, whose files it does not list.
func (p *purged) add(plan *finding.Plan) {
	p.journals = append(p.journals, plan.Journals...)
	if plan.Stage == iceberg.StageDrop || p.rows == nil {
		p.rows = nil
		return
	}
	for _, f := range plan.Findings {
		p.rows[f.Path] = p.rows[f.Path] || f.Action == finding.Deleted || f.Action == finding.Failed
		if f.DeletedObjects > 0 {
			p.removed = append(p.removed, f.Path)
		}
	}
}

// specialInGlob is what a glob or a list of globs would not read as itself.
var specialInGlob = regexp.MustCompile(`[*?\[\]{}\\,\s\p{C}]`)

// restoreCommand words the restore of a journal. Unlike a report, a journal does not say how to connect.
func (s *Session) restoreCommand(journalURL string, paths []string) string {
	words := []string{"scrubber", "restore", journalURL}
	for _, path := range paths {
		words = append(words, "--only", specialInGlob.ReplaceAllString(path, "?"))
	}
	for _, flag := range [][]string{{"--s3-endpoint", s.Config.Connection.Endpoint}, {"--s3-profile", s.Config.Connection.Profile}} {
		if flag[1] != "" && strings.HasPrefix(journalURL, "s3://") {
			words = slices.Concat(words, flag)
		}
	}
	return shellescape.QuoteCommand(words)
}
