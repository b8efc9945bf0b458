package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
)

// clockSlack is how much newer than a consumer an input may seem before it counts as rebuilt since.
// Copying a data root shuffles the times of files that were written close together.
const clockSlack = time.Minute

// consumption is the verdict on one intermediate file.
type consumption struct {
	// blockers is empty if the file may go.
	blockers  []string
	consumers []Consumer
}

func blocked(why string) consumption { return consumption{blockers: []string{why}} }

func (c consumption) blockedBy() string { return some(c.blockers, "; ") }

func (c consumption) reason() string {
	if len(c.blockers) > 0 {
		return "an intermediate output that may still be needed"
	}
	ids := make([]string, len(c.consumers))
	for i, consumer := range c.consumers {
		ids[i] = consumer.RecipeID
	}
	return "every consumer is complete: " + some(ids, ", ")
}

// retentionRule gives the retention class of a table's file in a bucket, and the setting behind it.
type retentionRule func(*recipe.Table, recipe.Bucket) (recipe.Retention, string)

// consumed judges a stack that belongs to a table with retention until_consumed.
func (v *view) consumed(ctx context.Context, owner *recipe.Table, unit recipe.AdminID, input stack, retention retentionRule) (consumption, error) {
	writers, why := v.writersOf(owner, unit, input.key, retention)
	if why != "" {
		return blocked(why), nil
	}
	if input.excludedBy(v.Config) {
		return blocked(excluded), nil
	}
	if input.main() == nil {
		receipt, err := v.receipt(ctx, dataroot.ReceiptKey(input.key))
		if err != nil || !receipt.valid() || olderThan(receipt.file.Modified, input.modified()) {
			return blocked("a geometry sidecar without its table, which may be being written"), err
		}
	}
	var verdict consumption
	for _, writer := range writers {
		if err := v.askReaders(ctx, writer, unit, input.modified(), &verdict); err != nil {
			return verdict, err
		}
	}
	return verdict, nil
}

const excluded = "it matches retention.cleanup.exclude_patterns"

// writersOf returns every recipe whose output is this very file, or why the file is not one that may be judged.
func (v *view) writersOf(owner *recipe.Table, unit recipe.AdminID, key string, retention retentionRule) (writers []*recipe.Recipe, why string) {
	bucket, _ := v.Config.BucketOf(key)
	for _, table := range v.owners.Rivals(owner) {
		if table.SaveLevel != unit.Level() || !table.Recipe.Scope.Covers(unit) {
			continue
		}
		written, err := v.Output(table, unit)
		if main, _ := dataroot.MainKey(written); err != nil || main != key {
			continue
		}
		if class, setting := retention(table, bucket); class != recipe.UntilConsumed {
			return nil, fmt.Sprintf("%s writes it too, with retention %s (%s)", table.Recipe.ID, class, setting)
		}
		if written != key {
			return nil, "the output of " + table.Recipe.ID + " is named like its sidecar"
		}
		if !slices.Contains(writers, table.Recipe) {
			writers = append(writers, table.Recipe)
		}
	}
	if len(writers) == 0 {
		return nil, "it is a partition, chunk, link table or download, not the output that consumers read: `scrubber aggregate` merges partitions and chunks"
	}
	return writers, ""
}

func (v *view) askReaders(ctx context.Context, writer *recipe.Recipe, unit recipe.AdminID, written time.Time, verdict *consumption) error {
	readers := v.graph.Readers(writer, unit)
	for _, gap := range readers.Unresolved {
		verdict.blockers = append(verdict.blockers, "unresolved: "+gap)
	}
	if len(readers.Sure) == 0 {
		verdict.blockers = append(verdict.blockers, "no consumers: no recipe in the tree reads it")
	}
	for _, reader := range append(readers.Sure, readers.Possible...) {
		consumer, why, err := v.hasConsumed(ctx, reader, writer, unit, written)
		switch {
		case err != nil:
			return err
		case why != "":
			verdict.blockers = append(verdict.blockers, reader.ID+": "+why)
		default:
			verdict.consumers = append(verdict.consumers, consumer)
		}
	}
	return nil
}

// hasConsumed returns the reader's output that has taken in the writer's for a unit, or why there is none.
func (v *view) hasConsumed(ctx context.Context, reader, writer *recipe.Recipe, unit recipe.AdminID, written time.Time) (Consumer, string, error) {
	table := reader.Main()
	host, err := v.StorageTable(table, unit)
	if err != nil {
		return Consumer{}, err.Error(), nil //nolint:nilerr // It blocks this input, not the survey.
	}
	if host.SaveLevel > unit.Level() || !reader.Scope.Covers(unit) {
		return Consumer{}, "it is built for finer units, any of which may still need this", nil
	}
	whole := unit.Truncate(host.SaveLevel)
	found, err := v.examine(ctx, table, whole)
	why := found.why
	switch {
	case err != nil || why != "":
	case whole == unit:
		why, err = v.gap(table, unit, found.coverage)
	default:
		why = omits(found, unit, written)
	}
	switch {
	case err != nil || why != "":
	case !found.built.IsZero() && found.built.Add(clockSlack).Before(written):
		why = "it is older than this input, so build it again"
	case found.state == Complete && !table.Geometry && reader.EntityRecipe == writer.ID:
		why = "it has no geometry of its own and reads this one's"
	}
	return Consumer{RecipeID: reader.ID, AdminID: unitOrNull(whole), Path: found.key}, why, err
}

// omits says why the output of a coarser unit may not have taken in a unit within it, or "".
func omits(coarser output, unit recipe.AdminID, written time.Time) string {
	for level := unit.Level(); level > 0; level-- {
		if coarser.coverage.Has(string(unit.Truncate(level))) {
			return ""
		}
	}
	switch {
	case len(coarser.coverage) > 0 || coarser.state == Consumed:
		return "its coverage does not include this unit"
	case olderThan(coarser.built, written):
		return "it records no coverage and is older than this input, so build it again"
	}
	return ""
}

// olderThan compares at the coarser of two precisions: S3 gives fractions of a second only in some replies.
func olderThan(a, b time.Time) bool {
	if a.Nanosecond() == 0 {
		b = b.Truncate(time.Second)
	}
	return a.Before(b)
}
