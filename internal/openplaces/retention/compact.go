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

// Selection is a kind of file that compact may be told to delete.
type Selection string

// The selections. Any of them also prunes stale receipts.
const (
	SelectConsumed Selection = "consumed"
	SelectHeap     Selection = "heap"
	SelectOrphans  Selection = "orphans"
)

// minRecipesForOrphans is the size below which a tree is more likely a fragment than the whole.
const minRecipesForOrphans = 25

// Compact asks for every file in some buckets to be classified.
type Compact struct {
	Buckets []recipe.Bucket
	// Recipes and Units, if set, pick the files to report and delete. Verdicts still use the whole tree.
	Recipes []string
	Units   []recipe.AdminID
	Delete  []Selection
	// OrphanMinAge and HeapMinAge spare younger files.
	OrphanMinAge, HeapMinAge time.Duration
	// MinBytes turns smaller rows into tallies, except those that are to be deleted.
	MinBytes      int64
	IncludeShared bool
	// Force skips the cluster guard.
	Force bool
	// Progress, if set, hears of listed files.
	Progress func(files int64)
}

// Check rejects names that would silently select nothing.
func (c Compact) Check(config *recipe.Config) error {
	for _, selection := range c.Delete {
		if selection != SelectConsumed && selection != SelectHeap && selection != SelectOrphans {
			return fmt.Errorf("--delete %q is unknown: use consumed, heap or orphans", selection)
		}
	}
	for _, bucket := range c.Buckets {
		if known := config.Buckets(); !slices.Contains(known, bucket) {
			return fmt.Errorf("--buckets %q is unknown: use any of %s", bucket, known)
		}
	}
	return nil
}

type compactRun struct {
	Compact
	*Survey
}

// Compact surveys whole buckets. It changes nothing.
func (r *Root) Compact(ctx context.Context, request Compact) *Survey {
	run := &compactRun{Compact: request, Survey: &Survey{Plan: r.newPlan(CompactStage), root: r}}
	run.judge = run.classify
	return run.finish(ctx, run.survey(ctx), request.Force)
}

func (c *compactRun) survey(ctx context.Context) error {
	v, units := c.root.newView(), c.Units
	if v.progress = c.Progress; len(units) == 0 {
		units = []recipe.AdminID{recipe.Global}
	}
	if err := v.scanBuckets(ctx, c.Buckets, units); err != nil {
		return err
	}
	if err := c.judgeAll(ctx, v, v.stacks()); err != nil {
		return err
	}
	c.spareRenewedReceipts()
	c.tally()
	return c.guardOrphans(ctx)
}

// spareRenewedReceipts keeps a stale receipt whose output is to be deleted again: pruning it would take the new one.
func (c *compactRun) spareRenewedReceipts() {
	doomed, stale := c.Plan.With(finding.WouldDelete), map[string]*finding.Finding{}
	for _, f := range doomed {
		if f.Class == StaleReceipt {
			stale[f.Path] = f
		}
	}
	for _, f := range doomed {
		if receipt := stale[dataroot.ReceiptKey(f.Path)]; receipt != nil && f.Class == IntermediateConsumed {
			receipt.Keep(finding.Kept, "a new receipt takes its place when its output is deleted")
		}
	}
}

// tally sums up the rows that nobody asked to see.
func (c *compactRun) tally() {
	plan := c.Plan
	plan.Findings = slices.DeleteFunc(plan.Findings, func(row finding.Finding) bool {
		if row.Action == finding.WouldDelete || row.Class != liveReceipt && row.Bytes >= c.MinBytes {
			return false
		}
		i := slices.IndexFunc(plan.Counted, func(t finding.Tally) bool { return t.Class == row.Class && t.Group == row.Group })
		if i < 0 {
			i, plan.Counted = len(plan.Counted), append(plan.Counted, finding.Tally{Class: row.Class, Group: row.Group})
		}
		plan.Counted[i].Count++
		plan.Counted[i].Objects += row.Objects
		plan.Counted[i].Bytes += row.Bytes
		return true
	})
}

// guardOrphans refuses the purge where the tree explains nothing: in another project's folder every file is an orphan.
func (c *compactRun) guardOrphans(ctx context.Context) error {
	if !slices.ContainsFunc(c.Plan.With(finding.WouldDelete), func(f *finding.Finding) bool { return f.Class == Orphan }) {
		return nil
	}
	explained, err := c.root.holds(ctx, func(key string) bool {
		_, place := c.root.Config.BucketOf(key)
		table, _ := c.root.owners.Of(place)
		return table != nil && strings.Contains(place, "_all/")
	})
	if err == nil && !explained {
		c.Plan.Refusals = append(c.Plan.Refusals, fmt.Sprintf("no file in %s belongs to a recipe in %s, so all would pass for orphans: check --root and --recipes",
			c.root.Store.URL(), c.root.Tree.Dir))
	}
	return err
}
