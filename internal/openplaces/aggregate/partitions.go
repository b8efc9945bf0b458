package aggregate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/usage"
)

// How says what becomes of a roll-up that exists.
type How string

// The two ways.
const (
	Union   How = "union"
	Replace How = "replace"
)

// PartitionOptions are left empty to follow the recipe's aggregate_by.
type PartitionOptions struct {
	ByYear, SingleFile bool
	How                How
	// Partitions limits the inputs.
	Partitions []string
}

var (
	startsWithYear = regexp.MustCompile(`^\d{4}`)
	// namesToken matches the end of a link table's or an evidence file's name: an entity or a dataset.
	namesToken = regexp.MustCompile(`(^|_)[a-z]+(-[^-_]+){2,}`)
)

// Partitions rolls the files of a recipe's partitions up into one for each year, or one for all.
func (j Job) Partitions(ctx context.Context, options PartitionOptions) (purge.Task, error) {
	asked := j.Table.AggregateBy
	how := How(strings.ToLower(cmp.Or(string(options.How), asked.How, string(Union))))
	if how != Union && how != Replace {
		return purge.Task{}, usage.Errorf("%q is no way to merge: set --how, or the recipe's aggregate_by.how, to union or replace", how)
	}
	options.SingleFile = options.SingleFile || asked.SingleFile && !options.ByYear
	if err := j.checkRecipe(options); err != nil {
		return purge.Task{}, err
	}
	upgrade, err := j.Table.Upgrade()
	if err != nil {
		return purge.Task{}, usage.Wrap(err)
	}
	r := j.start(PartitionsStage, policy{replace: how == Replace, chosen: len(options.Partitions) > 0, upgrade: upgrade})
	if asked.KeepPartitions {
		r.keepOriginals = "the recipe sets aggregate_by.keep_partitions"
	}

	host, err := j.host()
	if err != nil {
		return purge.Task{}, err
	}
	if err := j.checkUnits("--admin", j.Units, host.SaveLevel); err != nil {
		return purge.Task{}, err
	}
	files, err := j.filesByUnit(ctx, host, host.SaveLevel)
	if err != nil {
		return purge.Task{}, err
	}
	var tasks []task
	for _, unit := range slices.Sorted(maps.Keys(files)) {
		inputs, err := r.partitionsOf(ctx, unit, files[unit], options.Partitions)
		if err != nil {
			return purge.Task{}, err
		}
		grouped, err := j.groupPartitions(unit, inputs, options.SingleFile)
		if err != nil {
			return purge.Task{}, err
		}
		tasks = append(tasks, grouped...)
	}
	r.warnOfAbsent("--partition", options.Partitions, tasks, func(asked, id string) bool { return asked == id })
	if len(tasks) == 0 {
		r.plan.Notes = append(r.plan.Notes, j.Table.Recipe.ID+" has no partition files to roll up")
	}
	return r.run(ctx, tasks)
}

// checkRecipe refuses the recipes whose partitions openplaces would put together in another way.
func (j Job) checkRecipe(options PartitionOptions) error {
	id, asked := j.Table.Recipe.ID, j.Table.AggregateBy
	switch {
	case j.Table.Joined:
		return usage.Errorf("%s has join_partitions_by, so its partitions are columns of the same rows and cannot be stacked: let openplaces join them", id)
	case j.Table.PartitionKind() == "table" && !asked.SingleFile:
		return usage.Errorf("the partitions of %s are different tables, and it does not set aggregate_by.single_file, so they are not stacked", id)
	case !options.SingleFile && !options.ByYear && asked.Partition != "" && asked.Partition != "year":
		return usage.Errorf("%s sets aggregate_by.partition to %q, but only year is known: correct the recipe", id, asked.Partition)
	}
	return nil
}

func (r *rollUp) warnOfAbsent(flag string, values []string, tasks []task, matches func(value, id string) bool) {
	for _, value := range values {
		if !slices.ContainsFunc(tasks, func(t task) bool {
			return slices.ContainsFunc(t.inputs, func(in input) bool { return matches(value, in.id) })
		}) {
			r.plan.Warnings = append(r.plan.Warnings, fmt.Sprintf("there is no file for %s %s", flag, value))
		}
	}
}

// partitionsOf picks a unit's partitions from the keys in its folder.
func (r *rollUp) partitionsOf(ctx context.Context, unit recipe.AdminID, keys, wanted []string) ([]input, error) {
	if len(wanted) > 0 {
		wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	} else if kind := r.Table.PartitionKind(); kind == "year" || kind == "year_month" || kind == "table" {
		var err error
		if wanted, err = r.Table.Partitions(); err != nil {
			return nil, usage.Wrap(err)
		}
	} else {
		return r.discover(ctx, unit, keys)
	}
	var inputs []input
	for _, partition := range wanted {
		key, err := r.Layout.Path(r.Table, recipe.FileSpec{Unit: unit, Partition: partition})
		if err != nil {
			return nil, err
		}
		if _, sidecar := dataroot.MainKey(key); sidecar || partition == "" {
			return nil, usage.Errorf("%q is no partition: name one such as 2021 or 202106", partition)
		}
		if _, found := slices.BinarySearch(keys, key); found && !slices.ContainsFunc(inputs, func(in input) bool { return in.key == key }) {
			inputs = append(inputs, input{partition, key})
		}
	}
	return inputs, nil
}

// discover finds the partitions of a recipe that does not list them. Whatever may be something else is left alone.
func (r *rollUp) discover(ctx context.Context, unit recipe.AdminID, keys []string) ([]input, error) {
	pattern, err := r.Layout.Path(r.Table, recipe.FileSpec{Unit: unit, Partition: "*"})
	if err != nil {
		return nil, err
	}
	star := strings.LastIndexByte(pattern, '*')
	var inputs []input
	for _, key := range keys {
		partition, starts := strings.CutPrefix(key, pattern[:star])
		partition, ends := strings.CutSuffix(partition, pattern[star+1:])
		if _, sidecar := dataroot.MainKey(key); !starts || !ends || sidecar || partition == "" || partition == recipe.AllPartitions {
			continue
		}
		if namesToken.MatchString(partition) || r.belongsToAnother(key, unit) {
			r.plan.Notes = append(r.plan.Notes, fmt.Sprintf("%s seems to be another recipe's file, so it is left out unless --partition names %s", key, partition))
			continue
		}
		if rolledUp, err := r.hasCoverage(ctx, key); err != nil {
			return nil, err
		} else if !rolledUp {
			inputs = append(inputs, input{partition, key})
		}
	}
	return inputs, nil
}

func (r *rollUp) belongsToAnother(key string, unit recipe.AdminID) bool {
	if r.owners == nil {
		r.owners = recipe.NewOwners(r.Layout.Tree.Recipes)
	}
	_, place := r.Layout.Config.BucketOf(key)
	owner, _ := r.owners.Of(place)
	if owner == nil || owner == r.Table {
		return false
	}
	ours, ourErr := r.Layout.Path(r.Table, recipe.FileSpec{Unit: unit})
	theirs, theirErr := r.Layout.Path(owner, recipe.FileSpec{Unit: unit})
	return ourErr != nil || theirErr != nil || ours != theirs
}

func (r *rollUp) hasCoverage(ctx context.Context, key string) (bool, error) {
	object, err := r.Store.Stat(ctx, key)
	if err != nil {
		return false, err
	}
	footer, err := dataroot.ReadFooter(ctx, r.Store, object)
	if err != nil {
		return false, err
	}
	coverage, err := footer.Coverage()
	return len(coverage) > 0 || err != nil, nil
}

func (j Job) groupPartitions(unit recipe.AdminID, inputs []input, singleFile bool) ([]task, error) {
	var tasks []task
	for _, in := range inputs {
		name := recipe.AllPartitions
		if !singleFile {
			kind := j.Table.PartitionKind()
			if name = startsWithYear.FindString(in.id); name == "" || kind != "" && !strings.HasPrefix(kind, "year") {
				return nil, usage.Errorf("partition %s of %s is no date, so it belongs to no year: if all partitions are rows of one table, use --single-file", in.id, j.Table.Recipe.ID)
			}
		}
		key, err := j.Layout.Path(j.Table, recipe.FileSpec{Unit: unit, Partition: name})
		if err != nil {
			return nil, err
		}
		tasks = addInput(tasks, unit, key, in)
	}
	return tasks, nil
}

// addInput takes inputs in order, so that those of one output come together.
func addInput(tasks []task, unit recipe.AdminID, key string, in input) []task {
	if len(tasks) == 0 || tasks[len(tasks)-1].key != key {
		tasks = append(tasks, task{unit: unit, key: key})
	}
	last := &tasks[len(tasks)-1]
	last.inputs = append(last.inputs, in)
	return tasks
}
