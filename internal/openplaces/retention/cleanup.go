package retention

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"scrubber/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/parallel"
)

// Cleanup is a request to find the consumed outputs upstream of one recipe.
// The class of each finding is the output's retention class, or Leftover for an image cache.
type Cleanup struct {
	Recipe *recipe.Recipe
	// Units defaults to the units for which the recipe has an output.
	Units []recipe.AdminID
	// Stages, if set, limits the survey to upstream recipes of these stages.
	Stages []recipe.Stage
	// Aggressive treats the outputs in the core bucket as until_consumed, unless they are pinned.
	Aggressive bool
	// IncludeImages allows deleting image caches.
	IncludeImages bool
	// DirectInputs limits the survey to the recipe's own inputs. A pipeline stage uses it at the end of its own cluster job,
	// so it also skips the cluster guard.
	DirectInputs bool
	// FromReport is true if the request repeats that of a report which is being applied.
	// The stage's job has ended by then, so DirectInputs does not skip the cluster guard.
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

func (c Cleanup) skipsClusterGuard() bool {
	insideOwnJob := c.DirectInputs && !c.FromReport
	return c.Force || insideOwnJob
}

// cleanupRun is the state of one cleanup survey.
type cleanupRun struct {
	Cleanup
	*Survey
	// outputs holds the upstream outputs by the key that their main file or image folder would have.
	outputs map[string]upstreamOutput
}

// upstreamOutput is the output of one upstream table for one unit. Its files may not exist.
type upstreamOutput struct {
	table *recipe.Table
	unit  recipe.AdminID
	// requestedUnit is the unit of the request for which the output is an input.
	requestedUnit recipe.AdminID
}

// Cleanup surveys the outputs upstream of a recipe. It changes nothing.
func (r *Root) Cleanup(ctx context.Context, request Cleanup) *Survey {
	survey := &Survey{Plan: r.newPlan(CleanupStage), root: r}
	run := &cleanupRun{Cleanup: request, Survey: survey}
	survey.judge = run.judgeOutput
	survey.unitToLock = run.lockUnitOf
	if request.DirectInputs && !r.Config.HookEnabled {
		survey.Plan.Notes = append(survey.Plan.Notes,
			"retention.cleanup.enabled is false in the openplaces config, so --direct-inputs does nothing")
		return survey
	}
	err := run.survey(ctx)
	if survey.finish(ctx, err) && !request.skipsClusterGuard() {
		survey.guardCluster(ctx)
	}
	return survey
}

func (c *cleanupRun) survey(ctx context.Context) error {
	root := c.root.withEmptyCache()
	keys, err := c.findOutputs(ctx, root)
	if err != nil {
		return err
	}
	if len(keys) == 0 && len(c.Units) == 0 {
		c.Plan.Notes = append(c.Plan.Notes, c.Recipe.ID+" has no output yet, or no inputs: use --admin to name a unit")
	}
	imageCaches := root.scannedImageCaches()
	groups := make([]fileGroup, len(keys))
	err = parallel.Each(ctx, concurrency, len(keys), func(ctx context.Context, i int) (err error) {
		if c.outputs[keys[i]].table.Recipe.IsImage() {
			groups[i] = imageCaches[keys[i]]
		} else {
			groups[i], err = root.fileWithSidecars(ctx, keys[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	existing := slices.DeleteFunc(groups, func(group fileGroup) bool { return len(group.files) == 0 })
	return c.judgeAll(ctx, root, existing)
}

// findOutputs lists the relevant folders, fills c.outputs, and returns its keys in order.
func (c *cleanupRun) findOutputs(ctx context.Context, root *cachedRoot) ([]string, error) {
	units := c.Units
	unitsToScan := c.Units
	if len(c.Units) == 0 {
		built, err := root.builtUnits(ctx, c.Recipe.Main(), c.Recipe.Scope)
		if err != nil {
			return nil, err
		}
		units = built
		unitsToScan = []recipe.AdminID{c.Recipe.Scope}
	}
	tables, buckets := c.upstreamTables(units)
	if err := root.scanBuckets(ctx, buckets, unitsToScan); err != nil {
		return nil, err
	}
	subunits := root.scannedSubunits(units)
	c.outputs = map[string]upstreamOutput{}
	for _, upstream := range tables {
		if upstream.table.Recipe.IsImage() {
			c.addImageCaches(upstream, subunits[upstream.requestedUnit])
		} else {
			c.addTableOutputs(upstream, subunits[upstream.requestedUnit])
		}
	}
	return slices.Sorted(maps.Keys(c.outputs)), nil
}

// upstreamTables returns an entry for each requested unit and each table upstream of it, and the buckets of those tables.
func (c *cleanupRun) upstreamTables(units []recipe.AdminID) (tables []upstreamOutput, buckets []recipe.Bucket) {
	for _, unit := range units {
		for _, input := range c.upstreamRecipes(unit) {
			if len(c.Stages) > 0 && !slices.Contains(c.Stages, input.Stage) {
				continue
			}
			for _, table := range input.Tables {
				storage, err := c.root.StorageTable(table, unit)
				if err != nil {
					continue // Evidence without a spine has no file.
				}
				tables = append(tables, upstreamOutput{
					table:         table,
					unit:          unit.Truncate(storage.SaveLevel),
					requestedUnit: unit,
				})
				bucket := storage.Bucket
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

func (c *cleanupRun) upstreamRecipes(unit recipe.AdminID) []*recipe.Recipe {
	if c.DirectInputs {
		return c.root.graph.DirectInputs(c.Recipe, unit)
	}
	return c.root.graph.Upstream(c.Recipe, unit)
}

// addImageCaches adds the folders of an image recipe for the requested unit and for its subunits.
func (c *cleanupRun) addImageCaches(output upstreamOutput, subunits []recipe.AdminID) {
	external, err := c.root.Config.Folder(recipe.External)
	if err != nil {
		return
	}
	for _, unit := range append([]recipe.AdminID{output.requestedUnit}, subunits...) {
		output.unit = unit
		c.outputs[path.Clean(external+output.table.Folder(unit))] = output
	}
}

// addTableOutputs adds the output of a table that contains the requested unit.
// If the table is saved at a finer level, it adds the outputs for the subunits instead.
func (c *cleanupRun) addTableOutputs(output upstreamOutput, subunits []recipe.AdminID) {
	storage, _ := c.root.StorageTable(output.table, output.requestedUnit) // upstreamTables has checked for an error.
	units := []recipe.AdminID{output.unit}
	if storage.SaveLevel > output.requestedUnit.Level() {
		units = subunits
	}
	for _, unit := range units {
		if unit.Level() != storage.SaveLevel || !output.table.Recipe.Scope.Overlaps(unit) {
			continue
		}
		if key, err := c.root.Output(output.table, unit); err == nil {
			output.unit = unit
			c.outputs[key] = output
		}
	}
}

// lockUnitOf returns the requested unit of a finding, which is the unit that openplaces would lock.
// If the file belongs to a coarser unit, it returns that unit.
func (c *cleanupRun) lockUnitOf(f *finding.Finding) recipe.AdminID {
	key, _ := dataroot.MainKey(f.Path)
	output := c.outputs[key]
	return output.requestedUnit.Truncate(output.unit.Level())
}

// retention is cleanup's retentionRule. It applies --aggressive on top of the config.
func (c *cleanupRun) retention(table *recipe.Table, bucket recipe.Bucket) (recipe.Retention, string) {
	class, setting, pinned := c.root.Config.Retention(table, bucket)
	switch {
	case bucket != recipe.Core || pinned || class != recipe.Keep:
		return class, setting
	case c.Aggressive:
		return recipe.UntilConsumed, "--aggressive"
	}
	return class, setting + "; --aggressive overrides it"
}

// judgeOutput decides whether an upstream output can be deleted.
func (c *cleanupRun) judgeOutput(ctx context.Context, root *cachedRoot, group fileGroup) (verdict, error) {
	output := c.outputs[group.key]
	bucket, _ := root.Config.BucketOf(group.key)
	result := group.newVerdict(bucket, output.table, output.unit)
	if output.table.Recipe.IsImage() {
		c.judgeImageCache(&result, output.table, group)
		return result, nil
	}
	class, setting := c.retention(output.table, bucket)
	result.Class = finding.Class(class)
	if class != recipe.UntilConsumed {
		result.Reason = "an output that is not deleted when it has been consumed"
		result.Keep(finding.Kept, fmt.Sprintf("its retention is %s (%s)", class, setting))
		return result, nil
	}
	consumption, err := root.checkConsumed(ctx, output.table, output.unit, group, c.retention)
	result.Reason = consumption.reason()
	if consumption.isBlocked() {
		result.Keep(finding.Blocked, consumption.blockedBy())
	} else {
		result.markConsumed(group, consumption.consumers)
	}
	return result, err
}
