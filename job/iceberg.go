package job

import (
	"context"

	"scrubber/finding"
	"scrubber/internal/config"
	"scrubber/internal/iceberg"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// The Iceberg stages. No config makes a run drop a table.
var (
	IcebergOrphans = icebergStage(iceberg.StageOrphans, func(ctx context.Context, l *iceberg.Maintainer, name iceberg.Name, s *Session, options iceberg.Options) iceberg.Task {
		return l.Orphans(ctx, name, options)
	})
	IcebergRewrite = icebergStage(iceberg.StageRewrite, func(ctx context.Context, l *iceberg.Maintainer, name iceberg.Name, s *Session, options iceberg.Options) iceberg.Task {
		return l.RewriteManifests(ctx, name, s.Config.Iceberg.TargetSize, options)
	})
	IcebergDrop = icebergStage(iceberg.StageDrop, func(ctx context.Context, l *iceberg.Maintainer, name iceberg.Name, s *Session, options iceberg.Options) iceberg.Task {
		if location := s.Config.Iceberg.Resume; location != "" {
			return l.ResumeDrop(ctx, name, location, options)
		}
		return l.Drop(ctx, name, options)
	})
)

// tablePlanner plans one stage for one table.
type tablePlanner func(context.Context, *iceberg.Maintainer, iceberg.Name, *Session, iceberg.Options) iceberg.Task

func icebergStage(stage string, plan tablePlanner) Stage {
	return Stage{
		Name: stage, Kind: finding.Iceberg, DeletesNothing: stage == iceberg.StageRewrite,
		Configured: func(c *config.Config) bool { return stage != iceberg.StageDrop && c.Iceberg.AsksFor(stage) },
		Prepare: func(_ context.Context, s *Session) (Work, error) {
			names, err := s.Config.Iceberg.Check()
			if err != nil {
				return nil, err
			}
			if stage == iceberg.StageDrop && (len(names) > 1 || names[0].IsPattern()) {
				return nil, usage.Errorf("drop takes one table at a time, by its full name")
			}
			if err := s.icebergOptions().Check(); err != nil {
				return nil, usage.Wrap(err)
			}
			return func(ctx context.Context) ([]purge.Task, error) { return s.maintain(ctx, stage, names, plan) }, nil
		},
	}
}

func (s *Session) openMaintainer(ctx context.Context) (*iceberg.Maintainer, error) {
	settings := s.Config.Iceberg.Catalog
	settings.Profile, settings.Region = s.Config.Connection.Profile, s.Config.Connection.Region
	return iceberg.Open(ctx, settings, func(ctx context.Context, location string) (store.Store, error) {
		return store.Open(ctx, s.Connection, location)
	})
}

// maintain goes on to the next table when one fails or is refused.
func (s *Session) maintain(ctx context.Context, stage string, names []iceberg.Name, plan tablePlanner) ([]purge.Task, error) {
	opened, err := s.openMaintainer(ctx)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, opened.Close)
	tables, err := opened.Tables(ctx, names)
	if err != nil {
		return nil, err
	}
	if len(tables) == 0 {
		return []purge.Task{{Plan: &finding.Plan{
			Kind: finding.Iceberg, Stage: stage, Root: s.Config.Iceberg.Catalog.URI, Executed: s.Config.AutoPurge,
			Notes: []string{"the catalog has no Iceberg table by the names given"},
		}}}, nil
	}
	var tasks []purge.Task
	for _, name := range tables {
		meter := progress.Start(s.Progress, "surveying the table", "files")
		options := s.icebergOptions()
		options.Progress = meter.Add
		task := plan(ctx, opened, name, s, options)
		meter.Done()

		// A rewrite is committed at once, so that only one table's manifests are in memory.
		if stage == iceberg.StageRewrite {
			s.rewrite(ctx, task)
		}
		if tasks = append(tasks, task.Task); task.Plan.Interrupted {
			break
		}
	}
	return tasks, nil
}

func (s *Session) rewrite(ctx context.Context, task iceberg.Task) {
	s.review.Restrict(task.Plan)
	task.Plan.Executed = s.Rewrite || s.Config.AutoPurge
	if task.Plan.Executed && task.Rewrite != nil {
		task.Rewrite(ctx)
	}
}

func (s *Session) icebergOptions() iceberg.Options {
	options := s.Config.Iceberg.Options
	options.Ignored = config.Trimmed(options.Ignored)
	options.Policy = s.policy
	return options
}
