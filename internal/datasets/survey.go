// Package datasets surveys a HySDS bucket: it gathers objects into datasets, asks GRQ which of them it backs,
// and gives each of the rest a verdict. It never deletes.
package datasets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"scrubber/finding"
	"scrubber/grq"
	"scrubber/internal/exclude"
	"scrubber/internal/hysds"
	"scrubber/internal/policy"
	"scrubber/internal/purge"
	"scrubber/s3scan"
	"scrubber/s3scan/inventory"
)

const (
	// Stage names this survey in plans.
	Stage = "datasets"
	// SafeMinAge is the least age at which a dataset can be taken for an orphan without the operator's word.
	SafeMinAge = 24 * time.Hour
	// confirmWindow is the longest time from a look at a dataset to a delete.
	confirmWindow = 10 * time.Second
)

// Options are the operator's choices.
type Options struct {
	BucketName string
	// KnownAs are other names that the documents' URLs have for the bucket.
	KnownAs []string
	Layout  *hysds.Layout
	// Types is empty for all types.
	Types []string
	// Prefix is a folder to keep to.
	Prefix string
	// Policy is shown every key that is listed.
	Policy *policy.Policy
	// DeletesUnindexed says that the review rows may go, so that an inventory or a stored census is not enough to judge coverage by.
	DeletesUnindexed bool

	MinAge      time.Duration
	AllowRecent bool
	Trust       []Trust
	// IgnoreIndices may be closed or red.
	IgnoreIndices []string
	Shard         *Shard
}

// Surveyor makes one plan, and then confirms its findings for the purge.
type Surveyor struct {
	Options
	sources Sources

	// whole is the run's scope, and scope this shard's part of it.
	whole, scope scope
	exclusions   *exclude.Set
	cutoff       time.Time
	indices      []grq.Index
	catalog      *catalog
	// names are the bucket's own, and those of KnownAs.
	names []string
	// deadTasks are the proofs that the folders' own files do not show.
	deadTasks  map[string]*deadTask
	mismatched []Mismatch
	// seeksProofEverywhere makes a survey of one dataset agree with a whole run.
	seeksProofEverywhere bool
}

// New checks the options. It sends no request.
func New(options Options) (*Surveyor, error) {
	if options.MinAge < SafeMinAge && !options.AllowRecent {
		return nil, fmt.Errorf("--min-age %s is under 24h, and a younger dataset may still be uploading or waiting for its document: "+
			"raise it, or pass --unsafe-allow-recent", options.MinAge)
	}
	s := &Surveyor{Options: options}
	if s.Prefix = strings.Trim(strings.TrimPrefix(s.Prefix, "s3://"+s.BucketName+"/"), "/"); s.Prefix != "" {
		s.Prefix += "/"
	}
	var err error
	if s.names, err = options.bucketNames(); err != nil {
		return nil, err
	}
	s.exclusions = s.Policy.Globs(&finding.Plan{Kind: finding.Datasets, Root: "s3://" + s.BucketName}, s.names...)
	if s.whole, err = newScope(s.Layout, s.Types, s.Prefix); err != nil {
		return nil, err
	}
	s.scope = s.whole
	if s.Shard != nil {
		s.scope.share = s.Shard.share(s.Shard.Number)
	}
	return s, nil
}

// Task hands a plan of this surveyor to the purge.
func (s *Surveyor) Task(plan *finding.Plan) purge.Task {
	return purge.Task{Plan: plan, Store: s.sources.Bucket, Surveyor: s, Scope: s.Scope(), Window: confirmWindow, Undoable: true}
}

// Scope is what a purge of this survey's findings may touch.
func (s *Surveyor) Scope() purge.Scope {
	// By folder names alone, as datasets are shared out, so that neighbouring shards do not exclude each other.
	var ranges purge.Scope
	for _, folder := range s.scope.folders {
		ranges = append(ranges, s3scan.Range{Prefix: folder, After: s.scope.share.After, Until: s.scope.share.Until})
	}
	return ranges
}

// Survey reads the bucket and GRQ, and returns every verdict. Any doubt about having read all of either is an error.
func (s *Surveyor) Survey(ctx context.Context, sources Sources) (*finding.Plan, error) {
	s.sources = sources
	s.cutoff = s.sources.Bucket.Now().Add(-s.MinAge)
	own, err := s.judgeOwnScope(ctx)
	if err != nil {
		return nil, err
	}
	if s.seeksProofEverywhere {
		if err := s.proveByAnyTask(ctx, own); err != nil {
			return nil, err
		}
	}
	missing, err := s.findMissing(ctx, own)
	if err != nil {
		return nil, err
	}
	counted, neighbours, err := s.countForGuards(ctx, own)
	if err != nil {
		return nil, err
	}
	cover := newCoverage(neighbours)

	plan := &finding.Plan{Kind: finding.Datasets, Stage: Stage, Root: s.sources.Bucket.URL()}
	plan.DatasetCounts = s.populations(counted, own.census(), cover)
	known, err := s.knowsBucket(ctx, neighbours)
	if err != nil {
		return nil, err
	}
	if err := s.reportMismatches(ctx, plan, own); err != nil {
		return nil, err
	}
	s.deadTasks = own.deadTasks()
	s.decide(plan, own, cover, known)
	plan.Findings = slices.Concat(plan.Findings, missing, own.strayFindings())
	slices.SortFunc(plan.Findings, func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.UploadID, b.UploadID), cmp.Compare(a.Class, b.Class))
	})
	s.describe(plan, own)
	return plan, nil
}

// judgeOwnScope reads GRQ while it lists. A dataset that is indexed in between is young, and so is kept.
func (s *Surveyor) judgeOwnScope(ctx context.Context) (*judgement, error) {
	var a *archive
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		s.catalog, err = s.readCatalog(reading)
		return err
	})
	group.Go(func() (err error) {
		if s.Shard != nil {
			s.claim(reading, s.Shard.Number)
		}
		a, err = s.readArchive(reading, s.scope, s.sources.Inventory)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s.judge(ctx, a)
}

func (s *Surveyor) judgeScope(ctx context.Context, in scope, snapshot *inventory.Inventory) (*judgement, error) {
	a, err := s.readArchive(ctx, in, snapshot)
	if err != nil {
		return nil, err
	}
	return s.judge(ctx, a)
}

// countForGuards returns the census of the run, and one that has the whole of each cohort with candidates. A --prefix
// may have cut a cohort, and a stale or partial inventory may hide the very neighbours that show a lost index.
func (s *Surveyor) countForGuards(ctx context.Context, own *judgement) (counted, neighbours census, err error) {
	if counted, err = s.countRun(ctx, own.census()); err != nil {
		return census{}, census{}, err
	}
	snapshot := s.sources.Inventory
	if s.DeletesUnindexed {
		snapshot = nil
	}
	// Other shards' counts may be from the dry run.
	isCurrent := snapshot == s.sources.Inventory && (s.Shard == nil || !s.DeletesUnindexed)
	cut := map[cohort]bool{}
	wider := scope{types: s.Types}
	for _, row := range counted.Days {
		whole := under(row.Cohort.Prefix, s.whole.folders) && isCurrent
		if row.hasCandidates() && !s.trusts(row.Cohort.Type, row.Day) && !whole && !cut[row.Cohort] {
			cut[row.Cohort], wider.folders = true, append(wider.folders, row.Cohort.Prefix)
		}
	}
	if len(cut) == 0 {
		return counted, counted, nil
	}
	widened, err := s.judgeScope(ctx, wider, snapshot)
	// A shard has shared its census by now, and more proof would pass the limits uncounted.
	if err == nil && s.Shard == nil {
		err = s.proveByTask(ctx, own, widened)
		counted = own.census()
	}
	if err != nil {
		return census{}, census{}, fmt.Errorf("count the neighbours of the unindexed datasets, to see whether GRQ covers them: %w", err)
	}
	return counted, census{Days: slices.Concat(
		slices.DeleteFunc(slices.Clone(counted.Days), func(row dayCount) bool { return cut[row.Cohort] }),
		slices.DeleteFunc(widened.census().Days, func(row dayCount) bool { return !cut[row.Cohort] }),
	)}, nil
}

// decide lets the guards judge the orphans, and adds the datasets' and uploads' rows and the refusals to the plan.
func (s *Surveyor) decide(plan *finding.Plan, j *judgement, cover coverage, knowsBucket bool) {
	var untrusted []int // rows that would go although the operator has not vouched for them
	add := func(row finding.Finding, uploaded day) {
		if (row.Action == finding.WouldDelete || row.Action == finding.Review) && !s.trusts(row.Group, uploaded) {
			untrusted = append(untrusted, len(plan.Findings))
			if !knowsBucket {
				row.Needs = flagsToTrust(row.Group, uploaded)
			}
		}
		plan.Findings = append(plan.Findings, row)
	}
	for _, v := range j.rows {
		row := v.finding()
		if row.Class == Unindexed && row.Action == finding.WouldDelete {
			row.Keep(finding.Review, noProof)
			if doubt := s.uncovered(cover, *v.cohort, v.oldest, v.pathMonth()); doubt != "" {
				row.Keep(finding.Blocked, doubt)
				row.Needs = flagsToTrust(row.Group, v.uploaded())
			}
		}
		add(row, v.uploaded())
	}
	for _, upload := range j.staleUploads {
		add(upload.Finding, upload.started)
	}

	doomed := len(plan.With(finding.WouldDelete)) + len(plan.With(finding.Review))
	if doomed == 0 {
		plan.Warnings = append(plan.Warnings, s.unreadable(s.indices)...)
		if !knowsBucket && len(j.rows) > 0 {
			plan.Warnings = append(plan.Warnings, backsNothing)
		}
		return
	}
	if !knowsBucket && len(untrusted) == doomed {
		plan.Refusals = append(plan.Refusals, backsNothing)
		plan.WaivableRefusals++
	} else if !knowsBucket {
		for _, i := range untrusted {
			plan.Findings[i].Keep(finding.Blocked, backsNothing)
		}
	}
	plan.Refusals = append(plan.Refusals, s.unreadable(s.indices)...)
}
