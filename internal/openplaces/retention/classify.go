package retention

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"scrubber/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
)

// The classes of compact.
const (
	Final                finding.Class = "final"
	IntermediateNeeded   finding.Class = "intermediate/needed"
	IntermediateConsumed finding.Class = "intermediate/consumed"
	Heap                 finding.Class = "heap"
	Orphan               finding.Class = "orphan"
	Recent               finding.Class = "recent"
	StaleReceipt         finding.Class = "receipt/stale"
	// liveReceipt is only counted.
	liveReceipt finding.Class = "receipt"
)

func (c *compactRun) classify(ctx context.Context, v *view, files stack) (judgement, error) {
	bucket, place := v.Config.BucketOf(files.key)
	table, unit := v.owners.Of(place)
	j := judgement{Finding: files.row(bucket, table, unit)}
	if !c.wants(j.Finding) {
		return judgement{}, nil
	}
	j.Action = finding.Reported
	if bucket == recipe.Heap && table != nil && table.Bucket != recipe.Heap {
		table = nil // A pin on a recipe is about its outputs, not about what it once unpacked.
	}
	var err error
	switch class, setting := c.retention(table, bucket); {
	case strings.Contains(place, dataroot.ReceiptSuffix) && !bucket.ReportOnly():
		err = c.classifyReceipt(ctx, v, &j, files)
	case bucket == recipe.Heap && class == recipe.Transient:
		c.classifyHeap(&j, files)
	case table == nil && bucket != recipe.Heap && !bucket.ReportOnly():
		c.classifyUnknown(&j, files, place)
	case table == nil || class != recipe.UntilConsumed:
		j.Class, j.Reason = Final, "its retention is "+string(class)+" ("+setting+")"
	default:
		err = c.classifyIntermediate(ctx, v, &j, table, files)
	}
	if j.Action == finding.WouldDelete && files.excludedBy(v.Config) {
		j.Keep(finding.Blocked, "its sidecar matches retention.cleanup.exclude_patterns")
	}
	return j, err
}

func (c *compactRun) wants(row finding.Finding) bool {
	// Logs and rasters are reported with the bucket that they lie in; the heap has to be asked for.
	bucket := recipe.Bucket(row.Group)
	return (bucket.ReportOnly() || slices.Contains(c.Buckets, bucket)) &&
		(len(c.Recipes) == 0 || slices.Contains(c.Recipes, row.ID)) &&
		(len(c.Units) == 0 || slices.ContainsFunc(c.Units, func(unit recipe.AdminID) bool { return unit.Covers(recipe.AdminID(row.AdminID)) })) &&
		!strings.HasSuffix(row.Path, ".lock") && !c.root.Config.Excludes(row.Path)
}

func (c *compactRun) retention(table *recipe.Table, bucket recipe.Bucket) (recipe.Retention, string) {
	class, setting, _ := c.root.Config.Retention(table, bucket)
	return class, setting
}

// selected reports whether a kind of file is to be deleted, and notes the flag in the row if it is not.
func (c *compactRun) selected(j *judgement, selection Selection) bool {
	if !slices.Contains(c.Delete, selection) {
		j.BlockedBy = "it goes only with --delete " + string(selection)
	}
	return j.BlockedBy == ""
}

func (c *compactRun) younger(files stack, age time.Duration) bool {
	return c.root.Store.Now().Sub(files.modified()) < age
}

func (c *compactRun) classifyHeap(j *judgement, files stack) {
	j.Class, j.Reason = Heap, "scratch data that was unpacked into the heap"
	switch {
	case !c.selected(j, SelectHeap):
	case c.younger(files, c.HeapMinAge):
		j.Keep(finding.Kept, "it is young enough to belong to a running job (--unsafe-heap-min-age)")
	default:
		j.doom(files)
	}
}

func (c *compactRun) classifyUnknown(j *judgement, files stack, place string) {
	j.Class, j.Reason = Orphan, "neither its name nor its folder matches a recipe in the tree"
	switch absent, _ := c.root.absentOwners.Of(place); {
	case c.younger(files, c.OrphanMinAge):
		j.Class, j.BlockedBy = Recent, "it is younger than --orphan-min-age"
	case !c.selected(j, SelectOrphans):
	case absent != nil:
		j.Keep(finding.Blocked, fmt.Sprintf("%s is not in the tree, but %s still names it", absent.Recipe.ID, c.root.absent[absent.Recipe.ID]))
	case recipe.Bucket(j.Group) == recipe.External && !c.IncludeShared:
		j.Keep(finding.Blocked, "the bucket is shared, so other users' recipes may need it (--include-shared)")
	case len(c.root.Tree.Recipes) < minRecipesForOrphans:
		j.Keep(finding.Blocked, fmt.Sprintf("the tree has fewer than %d recipes, too few to tell orphans by: point --recipes at the whole tree", minRecipesForOrphans))
	default:
		j.doom(files)
	}
}

func (c *compactRun) classifyIntermediate(ctx context.Context, v *view, j *judgement, table *recipe.Table, files stack) (err error) {
	verdict := blocked("image caches go only through `scrubber cleanup --include-images`")
	if !table.Recipe.IsImage() {
		verdict, err = v.consumed(ctx, table, recipe.AdminID(j.AdminID), files, c.retention)
	}
	if j.Reason = verdict.reason(); len(verdict.blockers) > 0 {
		j.Class, j.BlockedBy = IntermediateNeeded, verdict.blockedBy()
	} else if j.Class = IntermediateConsumed; c.selected(j, SelectConsumed) {
		j.doomConsumed(files, verdict)
	}
	return err
}

func (c *compactRun) classifyReceipt(ctx context.Context, v *view, j *judgement, files stack) error {
	j.Class = liveReceipt
	if !strings.HasSuffix(files.key, dataroot.ReceiptSuffix) {
		if !strings.Contains(files.key, dataroot.ReceiptSuffix+".tmp") || c.younger(files, c.HeapMinAge) {
			return nil
		}
		j.Reason = "the unfinished write of a receipt"
	} else {
		receipt, err := v.receipt(ctx, files.key)
		// One that cannot be read yet may be on its way in, by a copy.
		if err != nil || receipt.foreign || receipt.defect != "" && c.younger(files, c.HeapMinAge) {
			return err
		}
		if j.Reason = "the receipt " + receipt.defect; receipt.defect == "" {
			if stale, err := v.stale(ctx, receipt); !stale {
				return err
			}
			j.Reason = "every consumer that the receipt records is gone"
		}
	}
	if j.Class = StaleReceipt; len(c.Delete) == 0 {
		j.BlockedBy = "it goes with any --delete"
	} else {
		j.doom(files)
	}
	return nil
}
