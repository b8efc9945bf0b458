package retention

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/parallel"
)

// Target names one output.
type Target struct {
	RecipeID string         `json:"recipe_id"`
	AdminID  recipe.AdminID `json:"admin_id"`
	// Path is relative to the data root.
	Path string `json:"path"`

	table *recipe.Table
}

// UnitsOf replaces each unit above a table's save level by those within it that have a file or a receipt,
// if there are any. With no units it starts from the recipe's scope.
func (r *Root) UnitsOf(ctx context.Context, table *recipe.Table, given []recipe.AdminID) (units []recipe.AdminID, err error) {
	if len(given) == 0 {
		given = []recipe.AdminID{table.Recipe.Scope}
	}
	for _, unit := range given {
		var built []recipe.AdminID
		if host, homeless := r.StorageTable(table, unit); homeless == nil && unit.Level() < host.SaveLevel {
			if built, err = r.newView().builtUnits(ctx, table, unit); err != nil {
				return nil, err
			}
		}
		if units = append(units, built...); len(built) == 0 {
			units = append(units, unit)
		}
	}
	return units, nil
}

// Targets returns a table's outputs for units of its save level.
func (r *Root) Targets(table *recipe.Table, units []recipe.AdminID) (targets []Target, err error) {
	for _, unit := range units {
		key, err := r.Output(table, unit)
		if err != nil {
			return nil, err
		}
		targets = append(targets, Target{RecipeID: table.Recipe.ID, AdminID: unit, Path: key, table: table})
	}
	return targets, nil
}

// answerAll asks one question about each target, all from the same look at the root.
func answerAll[T any](ctx context.Context, r *Root, targets []Target, ask func(context.Context, *view, Target) (T, error)) ([]T, error) {
	v, answers := r.newView(), make([]T, len(targets))
	return answers, parallel.Each(ctx, workers, len(targets), func(ctx context.Context, i int) (err error) {
		answers[i], err = ask(ctx, v, targets[i])
		return err
	})
}

// Status is the state of one output, and why.
type Status struct {
	Target
	State    State    `json:"state"`
	Why      string   `json:"why"`
	Coverage []string `json:"coverage,omitempty"`
}

// Status checks outputs. Partitions, if any, are what their coverage must include, instead of everything.
func (r *Root) Status(ctx context.Context, targets []Target, partitions []string) ([]Status, error) {
	return answerAll(ctx, r, targets, func(ctx context.Context, v *view, target Target) (Status, error) {
		found, err := v.examine(ctx, target.table, target.AdminID)
		why := found.why
		switch {
		case err != nil || why != "":
		case len(partitions) == 0:
			why, err = v.gap(target.table, target.AdminID, found.coverage)
		case len(found.coverage) > 0 || found.state == Consumed:
			why = lacks(found.coverage, partitions)
		}
		status := Status{Target: target, State: Missing, Why: why, Coverage: found.coverage}
		if status.Path = cmp.Or(found.key, target.Path); why == "" {
			status.State, status.Why = found.state, "its files pass every check"
			if found.state == Consumed {
				status.Why = "it was deleted on purpose, and a receipt stands in for it"
			}
		}
		return status, err
	})
}

// ReceiptStatus is an output's receipt, and whether that justifies not building the output again.
type ReceiptStatus struct {
	Target
	// Receipt is nil if there is none that can be read.
	Receipt *Receipt `json:"receipt"`
	Skip    bool     `json:"skip"`
	Why     string   `json:"why"`
}

// Receipts reads and checks the receipts of outputs.
func (r *Root) Receipts(ctx context.Context, targets []Target) ([]ReceiptStatus, error) {
	return answerAll(ctx, r, targets, func(ctx context.Context, v *view, target Target) (ReceiptStatus, error) {
		standing := ReceiptStatus{Target: target, Why: "there is no receipt"}
		receipt, err := v.receipt(ctx, dataroot.ReceiptKey(target.Path))
		switch {
		case receipt.defect != "":
			standing.Why = "the receipt " + receipt.defect
		case receipt.valid():
			var void string
			void, err = v.voids(ctx, target, receipt.Receipt)
			standing.Receipt, standing.Skip = &receipt.Receipt, void == ""
			standing.Why = cmp.Or(void, "the receipt records every consumer, and all of them are there")
		}
		return standing, err
	})
}

// voids says why a receipt does not justify skipping its output, or "".
func (v *view) voids(ctx context.Context, target Target, receipt Receipt) (string, error) {
	for _, variable := range []string{"SNAKEMAKE", "OPENPLACES_ORCHESTRATED"} {
		if os.Getenv(variable) != "" {
			return variable + " is set, and an orchestrator needs the file itself", nil
		}
	}
	readers := v.graph.Readers(target.table.Recipe, target.AdminID)
	switch {
	case !v.Config.HonorReceipts:
		return "retention.cleanup.honor_receipts is false in the openplaces config", nil
	case len(receipt.Consumers) == 0:
		return "the receipt records no consumer", nil
	case len(readers.Unresolved) > 0:
		return "unresolved: " + some(readers.Unresolved, "; "), nil
	}
	for _, reader := range readers.Sure {
		if !slices.ContainsFunc(receipt.Consumers, func(c Consumer) bool { return c.RecipeID == reader.ID }) {
			return reader.ID + " reads it, but the receipt does not record that consumer", nil
		}
	}
	for _, consumer := range receipt.Consumers {
		if found, err := v.presenceOf(ctx, consumer); found != present || err != nil {
			return fmt.Sprintf("the consumer %s is not at %s", consumer.RecipeID, consumer.Path), err
		}
	}
	return "", nil
}

// Discard removes the receipts of outputs, and with inputs set those of their direct inputs,
// so that all are built again. It returns the receipts that existed.
func (r *Root) Discard(ctx context.Context, targets []Target, inputs bool) ([]string, error) {
	var outputs []string
	for _, target := range targets {
		if outputs = append(outputs, target.Path); !inputs {
			continue
		}
		run := &cleanupRun{
			Cleanup: Cleanup{Recipe: target.table.Recipe, Units: []recipe.AdminID{target.AdminID}, DirectInputs: true},
			Survey:  &Survey{root: r},
		}
		keys, err := run.findNodes(ctx, r.newView())
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, keys...)
	}
	v, discarded := r.newView(), []string{}
	for _, output := range slices.Compact(slices.Sorted(slices.Values(outputs))) {
		file, err := v.file(ctx, dataroot.ReceiptKey(output))
		if err == nil && file != nil {
			err = r.Store.Delete(ctx, []string{file.Key})[0].Err //nolint:forbidigo // A receipt is our own record, not data.
		}
		if err != nil {
			return discarded, err
		}
		if file != nil {
			discarded = append(discarded, file.Key)
		}
	}
	return discarded, nil
}
