package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/display"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/settings"
	"scrubber/internal/usage"
)

const receiptExample = " US_building-nsi-2026 --root /data --recipes src/openplaces/recipes --admin US-NC-BRU"

func newReceiptCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "receipt",
		Short:   "Show, check or discard the receipts of deleted outputs",
		Example: "  scrubber receipt check" + receiptExample,
		Args:    cobra.NoArgs,
		// Printing the help would exit with 0, which a script would take for "skip the build".
		RunE: func(*cobra.Command, []string) error {
			return usage.Errorf("say what to do: receipt show, check or discard")
		},
	}
	cmd.AddCommand(newReceiptShowCommand(s), newReceiptCheckCommand(s), newReceiptDiscardCommand(s))
	return cmd
}

func newReceiptShowCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show RECIPE",
		Short:   "Show an output's receipt; exit 4 if it has none",
		Example: "  scrubber receipt show" + receiptExample,
	}
	runOnOutputs(cmd, s, func(outputs recipeOutputs) error {
		return printReceipts(cmd, outputs, formatReceipt, func(r retention.ReceiptStatus) bool { return r.Receipt == nil })
	})
	return cmd
}

func newReceiptCheckCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check RECIPE",
		Short:   "Exit 0 if a receipt justifies not building an output again, and 4 if not",
		Example: "  scrubber receipt check" + receiptExample + " || ./ingest.sh",
	}
	runOnOutputs(cmd, s, func(outputs recipeOutputs) error {
		return printReceipts(cmd, outputs, formatSkipOrBuild, func(r retention.ReceiptStatus) bool { return !r.Skip })
	})
	return cmd
}

// printReceipts prints each output's receipt, and exits with exitNo if isNo is true of any.
func printReceipts(
	cmd *cobra.Command,
	outputs recipeOutputs,
	format func(retention.ReceiptStatus) string,
	isNo func(retention.ReceiptStatus) bool,
) error {
	receipts, err := outputs.root.Receipts(cmd.Context(), outputs.targets)
	if err != nil {
		return err
	}
	if err := printEach(cmd, outputs.asJSON, receipts, format); err != nil {
		return err
	}
	if slices.ContainsFunc(receipts, isNo) {
		return exitError(exitNo)
	}
	return nil
}

func formatSkipOrBuild(r retention.ReceiptStatus) string {
	if r.Skip {
		return "skip   " + r.Path + ": " + r.Why
	}
	return "build  " + r.Path + ": " + r.Why
}

func formatReceipt(r retention.ReceiptStatus) string {
	receipt := r.Receipt
	if receipt == nil {
		return r.Path + ": " + r.Why
	}
	lines := []string{
		r.Path,
		fmt.Sprintf("  deleted     %s, reclaiming %s", receipt.DeletedAt, display.Size(receipt.Reclaimed)),
	}
	if len(receipt.Partitions) > 0 {
		lines = append(lines, "  partitions  "+strings.Join(receipt.Partitions, ", "))
	}
	for _, consumer := range receipt.Consumers {
		lines = append(lines, "  consumer    "+consumer.RecipeID+" at "+consumer.Path)
	}
	return strings.Join(lines, "\n")
}

func newReceiptDiscardCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard RECIPE",
		Short: "Remove an output's receipt, so that it is built again",
		Long: `Discard removes receipts and never data, so it needs no --auto-purge. It is no error if there is no receipt.
Before you reprocess a recipe, discard with --inputs: its inputs must then be built again too.`,
		Example: "  scrubber receipt discard" + receiptExample,
	}
	withInputs := cmd.Flags().Bool("inputs", false, "discard the receipts of the recipe's direct inputs too")
	runOnOutputs(cmd, s, func(outputs recipeOutputs) error {
		keys, err := outputs.root.Discard(cmd.Context(), outputs.targets, *withInputs)
		if err != nil {
			return err
		}
		return printEach(cmd, outputs.asJSON, keys, func(key string) string { return "discarded " + key })
	})
	return cmd
}
