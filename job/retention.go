package job

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/config"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/progress"
	"scrubber/internal/purge"
	"scrubber/internal/usage"
)

// CleanupStage reclaims the consumed outputs upstream of some recipes.
var CleanupStage = Stage{
	Name:       retention.CleanupStage,
	Kind:       finding.Recipes,
	Configured: func(c *config.Config) bool { return c.AnySet(config.CleanupFlags) },
	Prepare:    prepareCleanup,
}

// CompactStage classifies every file of a data root.
var CompactStage = Stage{
	Name:       retention.CompactStage,
	Kind:       finding.Recipes,
	Configured: func(c *config.Config) bool { return c.Compact.Enabled && c.AnySet(config.CompactFlags) },
	Prepare:    prepareCompact,
}

func (s *Session) openRoot(ctx context.Context) (*Project, *retention.Root, error) {
	project, err := s.openProject(ctx)
	if err != nil {
		return nil, nil, err
	}
	root, err := retention.Open(project.Store, project.Paths, project.Registry)
	if err == nil {
		root.Policy = s.policy
	}
	return project, root, usage.Wrap(err)
}

func prepareCleanup(ctx context.Context, s *Session) (Work, error) {
	settings := s.Config.Cleanup
	if len(settings.Recipes) == 0 {
		return nil, usage.Errorf("the cleanup section needs `recipe`, the ID of the recipe to clean up behind")
	}
	project, root, err := s.openRoot(ctx)
	if err != nil {
		return nil, err
	}
	request := settings.Request
	request.Units, request.Stages = project.Units, keywords[recipe.Stage](settings.Stages)
	request.FromReport = s.review != nil
	var requests []retention.Cleanup
	for _, id := range settings.Recipes {
		if request.Recipe, err = project.Tree.Get(id); err == nil {
			err = request.Check()
		}
		if err != nil {
			return nil, usage.Wrap(err)
		}
		requests = append(requests, request)
	}
	return func(ctx context.Context) (tasks []purge.Task, _ error) {
		var plans []*finding.Plan
		for _, request := range requests {
			task := s.retentionTask(project, root.Cleanup(ctx, request), plans)
			tasks, plans = append(tasks, task), append(plans, task.Plan)
		}
		return tasks, nil
	}, nil
}

func prepareCompact(ctx context.Context, s *Session) (Work, error) {
	project, root, err := s.openRoot(ctx)
	if err != nil {
		return nil, err
	}
	settings := s.Config.Compact
	request := settings.Request
	request.Units, request.Buckets, request.Delete = project.Units, keywords[recipe.Bucket](settings.Buckets), keywords[retention.Selection](settings.Delete)
	for _, id := range settings.Recipes {
		only, err := project.Tree.Get(id)
		if err != nil {
			return nil, usage.Errorf("--only-recipes: %w", err)
		}
		request.Recipes = append(request.Recipes, only.ID)
	}
	if err := request.Check(project.Config); err != nil {
		return nil, usage.Wrap(err)
	}
	return func(ctx context.Context) ([]purge.Task, error) {
		// The listing is most of the heap and stays to the end, so letting the heap double would only waste memory.
		defer debug.SetGCPercent(debug.SetGCPercent(50))
		meter := progress.Start(s.Progress, "surveying", "files")
		request.Progress = meter.Add
		survey := root.Compact(ctx, request)
		meter.Done()
		if s.Config.AutoPurge && len(request.Delete) == 0 {
			survey.Plan.Warnings = append(survey.Plan.Warnings, "--auto-purge alone deletes nothing here: also choose with --delete consumed,heap,orphans")
		}
		return []purge.Task{s.retentionTask(project, survey, s.run.Plans)}, nil
	}, nil
}

// retentionTask leaves out the deletions that an earlier plan of this run lists already.
func (s *Session) retentionTask(project *Project, survey *retention.Survey, earlier []*finding.Plan) purge.Task {
	plan, listed := survey.Plan, map[string]bool{}
	for _, other := range earlier {
		for _, f := range other.With(finding.WouldDelete) {
			listed[f.Path] = other.Root == plan.Root
		}
	}
	plan.Findings = slices.DeleteFunc(plan.Findings, func(f finding.Finding) bool { return listed[f.Path] })
	return survey.Task(s.dataLock(project))
}

// keywords reads names from a fixed set, which are all in lower case.
func keywords[T ~string](texts []string) (names []T) {
	for _, text := range config.Trimmed(texts) {
		names = append(names, T(strings.ToLower(text)))
	}
	return names
}

// OpenOutputs returns the outputs of a recipe, or of one of its layers, for the configured units.
func OpenOutputs(ctx context.Context, request Request, id, layer string) (*retention.Root, []retention.Target, error) {
	project, root, err := newSession(request).openRoot(ctx)
	if err != nil {
		return nil, nil, err
	}
	named, err := project.Tree.Get(id)
	if err != nil {
		return nil, nil, usage.Wrap(err)
	}
	table := named.Main()
	if layer != "" {
		if table, err = named.Layer(layer); err != nil {
			return nil, nil, usage.Wrap(err)
		}
	}
	units, err := root.UnitsOf(ctx, table, project.Units)
	if err != nil {
		return nil, nil, err
	}
	targets, err := root.Targets(table, units)
	return root, targets, usage.Wrap(err)
}
