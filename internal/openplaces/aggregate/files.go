package aggregate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/usage"
)

// FileOptions are left empty to follow the recipe's save_to.
type FileOptions struct {
	// Level is the admin level of the outputs.
	Level *int
	// From limits the inputs to those in some units.
	From []recipe.AdminID
	// Bucket is where the outputs go. The inputs are in the recipe's own in any case.
	Bucket recipe.Bucket
}

// Files merges the files of a recipe's process-level units into one for each coarser unit.
func (j Job) Files(ctx context.Context, options FileOptions) (purge.Task, error) {
	host, err := j.host()
	if err != nil {
		return purge.Task{}, err
	}
	level := host.SaveLevel
	if options.Level != nil {
		level = *options.Level
	}
	if err := j.checkFiles(host, level, options); err != nil {
		return purge.Task{}, err
	}
	files, err := j.filesByUnit(ctx, host, host.ProcessLevel)
	if err != nil {
		return purge.Task{}, err
	}
	var tasks []task
	for _, unit := range slices.Sorted(maps.Keys(files)) {
		from, err := j.Layout.Path(j.Table, recipe.FileSpec{Unit: unit, AnyLevel: true})
		if err != nil {
			return purge.Task{}, err
		}
		chosen := len(options.From) == 0 || slices.ContainsFunc(options.From, func(a recipe.AdminID) bool { return a.Covers(unit) })
		if !chosen || !slices.Contains(files[unit], from) {
			continue
		}
		key, err := j.Layout.Path(j.Table, recipe.FileSpec{Unit: unit.Truncate(level), Bucket: options.Bucket, AnyLevel: true})
		if err != nil {
			return purge.Task{}, usage.Wrap(err)
		}
		tasks = addInput(tasks, unit.Truncate(level), key, input{string(unit), from})
	}

	r := j.start(FilesStage, policy{unitColumn: fmt.Sprintf("admin%d_id", host.ProcessLevel)})
	r.review(host, options, tasks)
	return r.run(ctx, tasks)
}

func (j Job) checkFiles(host *recipe.Table, level int, options FileOptions) error {
	r := j.Table.Recipe
	if coarsest := host.Recipe.Scope.Level(); level < coarsest || level > host.ProcessLevel {
		return usage.Errorf("%s has files of admin level %d within %s, so --admin-level must be from %d to %d, not %d",
			r.ID, host.ProcessLevel, r.Scope.Name(), coarsest, host.ProcessLevel, level)
	}
	if options.Bucket != "" {
		if _, err := j.Layout.Config.Folder(options.Bucket); err != nil {
			return usage.Errorf("--output-dir: %w", err)
		}
	}
	if err := j.checkUnits("--admin", j.Units, level); err != nil {
		return err
	}
	return j.checkUnits("--from-admin", options.From, host.ProcessLevel)
}

// review adds what the operator should know of the choice of files.
func (r *rollUp) review(host *recipe.Table, options FileOptions, tasks []task) {
	var from []string
	for _, unit := range options.From {
		from = append(from, string(unit))
	}
	r.warnOfAbsent("--from-admin", from, tasks, func(asked, id string) bool { return recipe.AdminID(asked).Covers(recipe.AdminID(id)) })
	if len(tasks) == 0 {
		r.plan.Notes = append(r.plan.Notes, fmt.Sprintf("%s has no files of admin level %d to merge", r.Table.Recipe.ID, host.ProcessLevel))
	}
	if options.Bucket == recipe.Heap && host.Bucket != recipe.Heap {
		r.keepOriginals = "the output is in heap, which compact empties: choose another --output-dir"
	}
}
