package job

import (
	"context"
	"errors"
	"strings"

	"scrubber/internal/finding"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
)

// The groups of settings of the roll-ups. All stand in the file's section aggregate.
const (
	AggregateFlags  = "aggregate"
	PartitionsFlags = "aggregate partitions"
	FilesFlags      = "aggregate files"
)

// recipeLevel stands for an admin level that was not given.
const recipeLevel = -1

// AggregateConfig is the settings of the roll-ups.
type AggregateConfig struct {
	Recipe, Layer         string
	Combined, MixedAsText bool
	AllowShare            bool

	By, How    string
	SingleFile bool
	Partitions []string

	AdminLevel int
	FromAdmin  []string
	OutputDir  string
}

func (a *AggregateConfig) define(c *Config) {
	flags := c.addSection(AggregateFlags, AggregateFlags)
	flags.StringVar(&a.Recipe, "recipe", "", "")
	flags.Lookup("recipe").Hidden = true // On the command line it is the argument.
	flags.StringVar(&a.Layer, "layer", "", "roll up this additional `layer` of the recipe, such as property")
	flags.BoolVar(&a.Combined, "combined", false, "write one GeoParquet file instead of attributes and a _geo sidecar (default: the recipe's save_to.combined)")
	flags.BoolVar(&a.MixedAsText, "mixed-as-text", false, "merge a column that is text in one file and numbers in another as text")
	flags.BoolVar(&a.AllowShare, "unsafe-allow-share", false, "allow outputs in the share bucket, although no column is redacted")

	flags = c.addSection(PartitionsFlags, AggregateFlags)
	flags.StringVar(&a.By, "by", "", "write a file for each `year` (the default, unless the recipe sets aggregate_by.single_file)")
	flags.BoolVar(&a.SingleFile, "single-file", false, "write one file, _all.parquet")
	flags.StringVar(&a.How, "how", "", "`union` adds to an existing output, and replace overwrites it (default: the recipe's aggregate_by.how, else union)")
	flags.Var(newNames(&a.Partitions), "partition", "only this partition's `ID`, such as 202106; may be repeated")

	flags = c.addSection(FilesFlags, AggregateFlags)
	flags.IntVar(&a.AdminLevel, "admin-level", recipeLevel, "admin `level` of the outputs, such as 2 for states (default: the recipe's save_to.admin_level)")
	flags.Lookup("admin-level").DefValue = "0" // --help shows any other default.
	flags.Var(newNames(&a.FromAdmin), "from-admin", "read only the files of this admin unit's `ID`; may be repeated")
	flags.StringVar(&a.OutputDir, "output-dir", "", "`bucket` for the outputs, such as core (default: the recipe's save_to.data_dir)")
}

// The roll-ups are commands of their own. They are stages so that apply can remove their originals.
var (
	PartitionsStage = Stage{Name: aggregate.PartitionsStage, Kind: finding.Recipes, Configured: never, Prepare: preparePartitions}
	FilesStage      = Stage{Name: aggregate.FilesStage, Kind: finding.Recipes, Configured: never, Prepare: prepareFiles}
)

func never(*Config) bool { return false }

func preparePartitions(ctx context.Context, s *Session) (Work, error) {
	settings := s.Config.Aggregate
	options := aggregate.PartitionOptions{
		ByYear: settings.By != "", SingleFile: settings.SingleFile, How: aggregate.How(settings.How), Partitions: trimmed(settings.Partitions),
	}
	if options.ByYear && !strings.EqualFold(settings.By, "year") {
		return nil, Usagef("--by cannot be %q: give --by year, or --single-file", settings.By)
	}
	if options.ByYear && options.SingleFile {
		return nil, Usagef("give --by year or --single-file, not both")
	}
	return s.prepareRollUp(ctx, func(ctx context.Context, j aggregate.Job) (purge.Task, error) { return j.Partitions(ctx, options) })
}

func prepareFiles(ctx context.Context, s *Session) (Work, error) {
	settings := s.Config.Aggregate
	options := aggregate.FileOptions{Bucket: recipe.Bucket(strings.TrimSpace(settings.OutputDir))}
	if settings.AdminLevel != recipeLevel {
		options.Level = &settings.AdminLevel
	}
	for _, text := range trimmed(settings.FromAdmin) {
		unit, err := recipe.ParseAdminID(text)
		if err != nil {
			return nil, Usagef("--from-admin: %w", err)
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
		return nil, AsUsage(err)
	}
	j := aggregate.Job{
		Store: project.Store, Layout: project.Layout, Table: named.Main(), Units: project.Units,
		Combined: settings.Combined, MixedAsText: settings.MixedAsText, AllowShare: settings.AllowShare, LockWait: s.Config.LeaseWait,
		// A review lists originals. It says nothing of the partitions that a replace would drop.
		AutoPurge: s.Config.AutoPurge, MayNarrow: s.Config.AutoPurge && s.review == nil,
	}
	if settings.Layer != "" {
		if j.Table, err = named.Layer(settings.Layer); err != nil {
			return nil, AsUsage(err)
		}
	}
	root := &retention.Root{Store: project.Store, MinAge: s.recipesMinAge()}
	if root.Exclusions, err = retention.NewExclusions(s.Config.Datasets.Exclude, project.Store.URL()); err != nil {
		return nil, AsUsage(err)
	}
	return func(ctx context.Context) ([]purge.Task, error) {
		meter := progress.Start(s.Progress, "merging", "files")
		defer meter.Done()
		j.Progress = meter.Add
		task, err := run(ctx, j)
		if err != nil {
			return nil, aggregateError(err)
		}
		root.Spare(task.Plan)
		s.refuseIdleExcludes(root, task.Plan)
		return []purge.Task{task}, nil
	}, nil
}

func aggregateError(err error) error {
	if errors.As(err, new(aggregate.UsageError)) {
		return AsUsage(err)
	}
	return err
}
