package retention

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
)

// State is how far along an output is.
type State string

// The states of an output. One that is there but of no use is Missing too.
const (
	Complete State = "complete"
	Consumed State = "consumed"
	Missing  State = "missing"
)

// output is what was found of one table for one unit.
type output struct {
	state State
	// why is the reason for Missing. It names no unit or file, so that reports can group by it.
	why      string
	key      string
	coverage dataroot.Coverage
	// built is when the output was written, if that is known.
	built time.Time
}

const notBuilt = "not built yet"

func (o output) lacking(why string) output {
	o.state, o.why = Missing, why
	return o
}

// examine looks at an output's files, leaving aside how much of its unit they cover.
func (v *view) examine(ctx context.Context, table *recipe.Table, unit recipe.AdminID) (output, error) {
	key, unreachable := v.Output(table, unit)
	if unreachable != nil {
		return output{}.lacking(unreachable.Error()), nil
	}
	found, err := v.examineFile(ctx, table, key)
	if err == nil && found.why == notBuilt && table.StaysPartitioned() {
		return v.examinePartitions(ctx, table, unit, found)
	}
	return found, err
}

func (v *view) examineFile(ctx context.Context, table *recipe.Table, key string) (output, error) {
	found := output{state: Complete, key: key}
	file, err := v.file(ctx, key)
	switch {
	case err != nil:
		return found, err
	case file == nil:
		return v.examineReceipt(ctx, found)
	}
	// A file that is there decides, whatever an earlier receipt says: it is being built anew.
	found.built = file.Modified
	if !isParquet(key) {
		if file.Size == 0 {
			return found.lacking("its file is empty"), nil
		}
		return found, nil
	}
	facts, err := v.readTable(ctx, *file)
	switch found.coverage = facts.coverage; {
	case err != nil:
		return found, err
	case facts.defect != "":
		return found.lacking("its file " + facts.defect), nil
	case facts.unexplainedEmpty && table.Recipe.Stage == recipe.Ingest:
		return found.lacking("its file has no rows and no " + dataroot.EmptyReasonKey), nil
	case !table.Geometry:
		return found, nil
	}
	why, err := v.sidecarDefect(ctx, *file, facts)
	if why != "" {
		return found.lacking(why), nil
	}
	return found, err
}

func (v *view) sidecarDefect(ctx context.Context, file store.Object, facts tableFacts) (string, error) {
	sidecar, err := v.file(ctx, dataroot.GeoKey(file.Key))
	switch {
	case err != nil:
		return "", err
	case sidecar == nil && facts.joined:
		return "its file has a _join_id but no _geo sidecar; if the table has no geometry, give its recipe save_to `geometry: false`", nil
	case sidecar == nil:
		return "", nil
	}
	if facts, err = v.readTable(ctx, *sidecar); facts.defect != "" {
		return "its _geo sidecar " + facts.defect, nil
	}
	return "", err
}

// examineReceipt is the cascade rule: an output that was itself cleaned up still counts.
func (v *view) examineReceipt(ctx context.Context, found output) (output, error) {
	receipt, err := v.receipt(ctx, dataroot.ReceiptKey(found.key))
	switch {
	case err != nil:
		return found, err
	case receipt.file == nil:
		return found.lacking(notBuilt), nil
	case receipt.defect != "":
		return found.lacking("only a receipt is left, which " + receipt.defect), nil
	}
	if stale, err := v.stale(ctx, receipt); stale || err != nil {
		return found.lacking("only a receipt is left, and all of its consumers are gone"), err
	}
	found.state, found.coverage, found.built = Consumed, dataroot.NewCoverage(receipt.Partitions), receipt.sourceModified()
	return found, nil
}

// examinePartitions finds each partition in a file of its own, in its year's roll-up, or in that of all.
func (v *view) examinePartitions(ctx context.Context, table *recipe.Table, unit recipe.AdminID, absent output) (output, error) {
	partitions, unlistable := table.Partitions()
	if unlistable != nil {
		return absent.lacking(unlistable.Error()), nil
	}
	whole := output{state: Complete}
	for _, partition := range partitions {
		holders := []string{partition, recipe.AllPartitions}
		if table.PartitionKind() == "year_month" {
			holders = append(holders, partition[:4])
		}
		for _, holder := range holders {
			key, err := v.Path(table, recipe.FileSpec{Unit: unit, Partition: holder})
			if err != nil {
				return absent, err
			}
			part, err := v.examineFile(ctx, table, key)
			if err != nil {
				return absent, err
			}
			if part.state == Complete && (holder == partition || part.coverage.Has(partition)) {
				whole.key, whole.coverage = cmp.Or(whole.key, key), append(whole.coverage, partition)
				if whole.built.IsZero() || part.built.Before(whole.built) {
					whole.built = part.built
				}
				break
			}
		}
	}
	if len(whole.coverage) == 0 {
		return absent, nil
	}
	whole.coverage = dataroot.NewCoverage(whole.coverage)
	return whole, nil
}

// gap says what an output's recorded coverage lacks to be the whole of its unit, or "".
func (v *view) gap(table *recipe.Table, unit recipe.AdminID, coverage dataroot.Coverage) (string, error) {
	if len(coverage) == 0 || coverage.Has(string(unit)) {
		return "", nil
	}
	// Partitions that cannot be listed cannot be missed either.
	partitions, _ := table.Partitions()
	ofSubUnits := unit.Covers(recipe.AdminID(coverage[0]))
	if slices.ContainsFunc(partitions, coverage.Has) || len(partitions) > 0 && (!ofSubUnits || table.ProcessLevel <= unit.Level()) {
		return lacks(coverage, partitions), nil
	}
	var parts []recipe.AdminID
	if ofSubUnits {
		level := recipe.AdminID(coverage[0]).Level()
		units, err := v.units.get(level, func() (recipe.Units, error) { return v.Tree.UnitsAt(level) })
		if err != nil {
			return "", err
		}
		parts = units[unit]
	}
	if len(parts) == 0 && table.Recipe.Stage == recipe.Enrich {
		return "its coverage is not " + dataroot.CoverageAll + ", and the tree has no admin spine to check it against", nil
	}
	return lacks(coverage, parts), nil
}

func lacks[T ~string](coverage dataroot.Coverage, required []T) string {
	var lacking []string
	for _, partition := range required {
		if !coverage.Has(string(partition)) {
			lacking = append(lacking, string(partition))
		}
	}
	if len(lacking) == 0 {
		return ""
	}
	return fmt.Sprintf("its coverage lacks %s", some(lacking, ", "))
}
