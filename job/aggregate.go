package job

import (
	"context"
	"strings"

	"scrubber/finding"
	"scrubber/internal/config"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/policy"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
	"scrubber/internal/usage"
)

// The roll-ups are commands of their own. They are stages so that apply can remove their originals.
var (
	PartitionsStage = Stage{Name: aggregate.PartitionsStage, Kind: finding.Recipes, Configured: never, Prepare: preparePartitions}
	FilesStage      = Stage{Name: aggregate.FilesStage, Kind: finding.Recipes, Configured: never, Prepare: prepareFiles}
)

func never(*config.Config) bool { return false }

func preparePartitions(ctx context.Context, s *Session) (Work, error) {
	settings := s.Config.Aggregate
	options := aggregate.PartitionOptions{
		ByYear: settings.By != "", SingleFile: settings.SingleFile, How: aggregate.How(settings.How), Partitions: config.Trimmed(settings.Partitions),
	}
	if options.ByYear && !strings.EqualFold(settings.By, "year") {
		return nil, usage.Errorf("--by cannot be %q: give --by year, or --single-file", settings.By)
	}
	if options.ByYear && options.SingleFile {
		return nil, usage.Errorf("give --by year or --single-file, not both")
	}
	return s.prepareRollUp(ctx, func(ctx context.Context, j aggregate.Job) (purge.Task, error) { return j.Partitions(ctx, options) })
}

func prepareFiles(ctx context.Context, s *Session) (Work, error) {
	settings := s.Config.Aggregate
	options := aggregate.FileOptions{Bucket: recipe.Bucket(strings.TrimSpace(settings.OutputDir))}
	if settings.AdminLevel != config.RecipeLevel {
		options.Level = &settings.AdminLevel
	}
	for _, text := range config.Trimmed(settings.FromAdmin) {
		unit, err := recipe.ParseAdminID(text)
		if err != nil {
			return nil, usage.Errorf("--from-admin: %w", err)
		}
		options.From = append(options.From, unit)
	}
	return s.prepareRollUp(ctx, func(ctx context.Context, j aggregate.Job) (purge.Task, error) { return j.Files(ctx, options) })
}

func (s *Session) prepareRollUp(ctx context.Context, run func(context.Context, aggregate.Job) (purge.Task, error)) (Work, error) {
	settings := s.Config.Aggregate
	project, err := s.openProject(ctx)
	if err != nil {
		return nil, err
	}
	named, err := project.Tree.Get(settings.Recipe)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	j := aggregate.Job{
		Store: project.Store, Layout: project.Paths, Table: named.Main(), Units: project.Units,
		Combined: settings.Combined, MixedAsText: settings.MixedAsText, AllowShare: settings.AllowShare, LockWait: s.Config.LeaseWait,
		AutoPurge: s.Config.AutoPurge,
	}
	if settings.Layer != "" {
		if j.Table, err = named.Layer(settings.Layer); err != nil {
			return nil, usage.Wrap(err)
		}
	}
	return func(ctx context.Context) ([]purge.Task, error) {
		meter := progress.Start(s.Progress, "merging", "files")
		defer meter.Done()
		j.Progress = meter.Add
		task, err := run(ctx, j)
		if err != nil {
			return nil, err
		}
		globs := s.policy.Globs(task.Plan).Matcher()
		for i := range task.Plan.Findings {
			row := &task.Plan.Findings[i]
			policy.ExcludeBy(globs, row, retention.NamesOf(row)...)
		}
		return []purge.Task{task}, nil
	}, nil
}
