package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"scrubber/internal/config"
	"scrubber/internal/finding"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/report"
)

// Restore undoes one purge on a versioned bucket. The source is its report's folder, or the s3:// URL of its journal.
// It returns what it got to, also beside an error.
func Restore(ctx context.Context, cfg *config.Config, source string) ([]purge.Restored, error) {
	if strings.HasPrefix(source, "s3://") {
		root, id, found := strings.Cut(source, "/"+purge.JournalsFolder)
		if id, _, _ = strings.Cut(id, "/"); !found || id == "" {
			return nil, config.Usagef("%s is not a journal: give s3://BUCKET/%sID, as the warning about an unfinished purge does", source, purge.JournalsFolder)
		}
		return restorePlan(ctx, cfg, &finding.Plan{Root: root, Journals: []string{purge.JournalsFolder + id}}, nil)
	}
	stored, err := report.OpenPlan(source)
	if err == nil {
		err = takeOver(cfg, stored)
	}
	if err != nil {
		return nil, config.AsUsage(err)
	}
	if !slices.ContainsFunc(stored.Run.Plans, func(plan *finding.Plan) bool { return len(plan.Journals) > 0 }) {
		return nil, config.Usagef("%s is the report of a run that deleted nothing: give the report that the purge wrote", source)
	}
	var all []purge.Restored
	for _, plan := range stored.Run.Plans {
		// One purge writes a report for each dataset type, and each brings back its own rows.
		rows := map[string]bool{}
		for _, f := range plan.Findings {
			rows[f.Path] = f.Action == finding.Deleted || f.Action == finding.Failed || rows[f.Path]
		}
		restored, err := restorePlan(ctx, cfg, plan, rows)
		if all = append(all, restored...); err != nil {
			return all, err
		}
	}
	return all, nil
}

// restorePlan brings back the given rows, or with none given, all.
func restorePlan(ctx context.Context, cfg *config.Config, plan *finding.Plan, rows map[string]bool) ([]purge.Restored, error) {
	if len(plan.Journals) == 0 {
		return nil, nil
	}
	opened, err := store.Open(ctx, &store.Connection{Connection: cfg.Connection}, plan.Root)
	if err != nil {
		return nil, err
	}
	bucket, onS3 := opened.(*store.S3)
	if !onS3 {
		return nil, errors.New(plan.Root + " is a local folder, which keeps no versions: deleted files are gone for good")
	}
	var all []purge.Restored
	for _, journal := range plan.Journals {
		restored, err := purge.Restore(ctx, bucket, journal, func(path string) bool { return rows == nil || rows[path] })
		if all = append(all, restored...); err != nil {
			return all, fmt.Errorf("cannot restore in %s: %w", plan.Root, err)
		}
	}
	return all, nil
}
