package retention

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/parallel"
)

// Cleanup asks which outputs upstream of one recipe have been consumed.
// The class of each finding is its retention, or Leftover.
type Cleanup struct {
	Recipe *recipe.Recipe
	// Units defaults to those for which the recipe has an output.
	Units []recipe.AdminID
	// Stages, if set, picks the upstream recipes to consider.
	Stages []recipe.Stage
	// Aggressive treats core outputs that nobody pinned as until_consumed.
	Aggressive    bool
	IncludeImages bool
	// DirectInputs is the hook that a stage calls from within its own job, so the cluster guard does not apply.
	DirectInputs bool
	// FromReport says that the hook's job is over, as when its report is applied, so the guard applies after all.
	FromReport bool
	// Force skips the cluster guard.
	Force bool
}

// Check rejects a request that could never find anything.
func (c Cleanup) Check() error {
	for _, stage := range c.Stages {
		if _, err := recipe.ParseStage(string(stage)); err != nil {
			return fmt.Errorf("--stage: %w", err)
		}
	}
	for _, unit := range c.Units {
		if !c.Recipe.Scope.Overlaps(unit) {
			return fmt.Errorf("--admin %s is outside %s, the scope of %s", unit, c.Recipe.Scope.Name(), c.Recipe.ID)
		}
	}
	return nil
}

type cleanupRun struct {
	Cleanup
	*Survey
	// nodes holds the table and unit behind each key that is judged.
	nodes map[string]node
}

type node struct {
	table *recipe.Table
	unit  recipe.AdminID
	// within is the requested unit that led here.
	within recipe.AdminID
}

// Cleanup surveys the outputs upstream of a recipe. It changes nothing.
func (r *Root) Cleanup(ctx context.Context, request Cleanup) *Survey {
	run := &cleanupRun{Cleanup: request, Survey: &Survey{Plan: r.newPlan(CleanupStage), root: r}}
	run.judge, run.lockFor = run.judgeNode, run.unitToLock
	if request.DirectInputs && !r.Config.HookEnabled {
		run.Plan.Notes = append(run.Plan.Notes, "retention.cleanup.enabled is false in the openplaces config, so --direct-inputs does nothing")
		return run.Survey
	}
	return run.finish(ctx, run.survey(ctx), request.Force || request.DirectInputs && !request.FromReport)
}

func (c *cleanupRun) survey(ctx context.Context) error {
	v := c.root.newView()
	keys, err := c.findNodes(ctx, v)
	if err != nil {
		return err
	}
	if len(keys) == 0 && len(c.Units) == 0 {
		c.Plan.Notes = append(c.Plan.Notes, c.Recipe.ID+" has no output yet, or no inputs: --admin names a unit to look at")
	}
	stacks, pictures := make([]stack, len(keys)), v.scannedPictures()
	err = parallel.Each(ctx, workers, len(keys), func(ctx context.Context, i int) (err error) {
		if c.nodes[keys[i]].table.Recipe.IsImage() {
			stacks[i] = pictures[keys[i]]
		} else {
			stacks[i], err = v.stackAt(ctx, keys[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.judgeAll(ctx, v, slices.DeleteFunc(stacks, func(s stack) bool { return len(s.files) == 0 }))
}

// findNodes returns the keys at which upstream outputs would lie.
func (c *cleanupRun) findNodes(ctx context.Context, v *view) (keys []string, err error) {
	units, area := c.Units, c.Units
	if len(units) == 0 {
		area = []recipe.AdminID{c.Recipe.Scope}
		if units, err = v.builtUnits(ctx, c.Recipe.Main(), c.Recipe.Scope); err != nil {
			return nil, err
		}
	}
	upstream, buckets := c.upstream(units)
	if err := v.scanBuckets(ctx, buckets, area); err != nil {
		return nil, err
	}
	stored := v.unitsWithin(units)
	c.nodes = map[string]node{}
	for _, found := range upstream {
		c.addNodes(found, stored[found.within])
	}
	return slices.Sorted(maps.Keys(c.nodes)), nil
}

// upstream returns the tables to consider for each unit, and the buckets that they lie in.
func (c *cleanupRun) upstream(units []recipe.AdminID) (tables []node, buckets []recipe.Bucket) {
	for _, unit := range units {
		for _, input := range c.root.graph.Upstream(c.Recipe, unit, c.DirectInputs) {
			if len(c.Stages) > 0 && !slices.Contains(c.Stages, input.Stage) {
				continue
			}
			for _, table := range input.Tables {
				host, err := c.root.StorageTable(table, unit)
				if err != nil {
					continue // Evidence without a spine has no file.
				}
				tables = append(tables, node{table: table, unit: unit.Truncate(host.SaveLevel), within: unit})
				bucket := host.Bucket
				if input.IsImage() {
					bucket = recipe.External
				}
				if !slices.Contains(buckets, bucket) {
					buckets = append(buckets, bucket)
				}
			}
		}
	}
	return tables, buckets
}

// addNodes notes where a table's files would lie: at the requested unit or above it, or at the finer ones that are stored.
func (c *cleanupRun) addNodes(found node, finer []recipe.AdminID) {
	if found.table.Recipe.IsImage() {
		for _, unit := range append([]recipe.AdminID{found.within}, finer...) {
			if external, err := c.root.Config.Folder(recipe.External); err == nil {
				c.nodes[path.Clean(external+found.table.Folder(unit))] = node{found.table, unit, found.within}
			}
		}
		return
	}
	host, _ := c.root.StorageTable(found.table, found.within)
	units := []recipe.AdminID{found.unit}
	if host.SaveLevel > found.within.Level() {
		units = finer
	}
	for _, unit := range units {
		if unit.Level() != host.SaveLevel || !found.table.Recipe.Scope.Overlaps(unit) {
			continue
		}
		if key, err := c.root.Output(found.table, unit); err == nil {
			c.nodes[key] = node{found.table, unit, found.within}
		}
	}
}

// unitToLock is the unit that openplaces would lock, unless the file serves a wider one.
func (c *cleanupRun) unitToLock(f *finding.Finding) recipe.AdminID {
	key, _ := dataroot.MainKey(f.Path)
	return c.nodes[key].within.Truncate(c.nodes[key].unit.Level())
}

func (c *cleanupRun) retention(table *recipe.Table, bucket recipe.Bucket) (recipe.Retention, string) {
	class, setting, pinned := c.root.Config.Retention(table, bucket)
	switch {
	case bucket != recipe.Core || pinned || class != recipe.Keep:
		return class, setting
	case c.Aggressive:
		return recipe.UntilConsumed, "--aggressive"
	}
	return class, setting + "; --aggressive lifts it"
}

func (c *cleanupRun) judgeNode(ctx context.Context, v *view, files stack) (judgement, error) {
	at := c.nodes[files.key]
	bucket, _ := v.Config.BucketOf(files.key)
	j := judgement{Finding: files.row(bucket, at.table, at.unit)}
	if at.table.Recipe.IsImage() {
		return c.judgePictures(j, at.table, files), nil
	}
	class, setting := c.retention(at.table, bucket)
	if j.Class = finding.Class(class); class != recipe.UntilConsumed {
		j.Reason = "an output that is not deleted when it has been consumed"
		j.Keep(finding.Kept, fmt.Sprintf("its retention is %s (%s)", class, setting))
		return j, nil
	}
	verdict, err := v.consumed(ctx, at.table, at.unit, files, c.retention)
	if j.Reason = verdict.reason(); len(verdict.blockers) > 0 {
		j.Keep(finding.Blocked, verdict.blockedBy())
	} else {
		j.doomConsumed(files, verdict)
	}
	return j, err
}

// builtUnits returns the units within another that have a file of a table, or a receipt for one.
func (v *view) builtUnits(ctx context.Context, table *recipe.Table, within recipe.AdminID) ([]recipe.AdminID, error) {
	host, err := v.StorageTable(table, within)
	if err != nil {
		return nil, err
	}
	folder, err := v.Config.Folder(host.Bucket)
	if err != nil {
		return nil, err
	}
	within = within.Truncate(host.SaveLevel)
	if err := v.scan(ctx, folder+within.Folder()); err != nil {
		return nil, err
	}
	var built []recipe.AdminID
	for _, unit := range append([]recipe.AdminID{within}, v.unitsWithin([]recipe.AdminID{within})[within]...) {
		key, err := v.Path(table, recipe.FileSpec{Unit: unit})
		if err != nil {
			continue
		}
		// Partitions and receipts carry the table's name too.
		for _, file := range v.folders[folderOf(key)] {
			if rest, found := strings.CutPrefix(file.Key, dataroot.Stem(key)); found && (strings.HasPrefix(rest, ".") || table.PartitionKind() != "") {
				built = append(built, unit)
				break
			}
		}
	}
	return built, nil
}

// unitsWithin returns, for each of some units, the finer ones that have a scanned folder.
func (v *view) unitsWithin(units []recipe.AdminID) map[recipe.AdminID][]recipe.AdminID {
	finer := make(map[recipe.AdminID][]recipe.AdminID, len(units))
	for _, unit := range units {
		finer[unit] = nil
	}
	stored := map[recipe.AdminID]bool{}
	for folder := range v.folders {
		_, place := v.Config.BucketOf(folder)
		unit, _ := recipe.UnitOfFolder(place)
		stored[unit] = true
	}
	for _, unit := range slices.Sorted(maps.Keys(stored)) {
		for level := range unit.Level() {
			if others, wanted := finer[unit.Truncate(level)]; wanted {
				finer[unit.Truncate(level)] = append(others, unit)
			}
		}
	}
	return finer
}
