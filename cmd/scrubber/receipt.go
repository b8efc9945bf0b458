package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/openplaces/retention"
	"scrubber/internal/usage"
)

const receiptExample = " US_building-nsi-2026 --root /data --recipes src/openplaces/recipes --admin US-NC-BRU"

func newReceiptCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "receipt",
		Short:   "Show, check or discard the receipts of deleted outputs",
		Example: "  scrubber receipt check" + receiptExample,
		Args:    cobra.NoArgs,
		// Printing the help and exiting 0 would tell a script to skip its work.
		RunE: func(*cobra.Command, []string) error {
			return usage.Errorf("say what to do: receipt show, check or discard")
		},
	}
	cmd.AddCommand(
		newOutputsCommand(cfg, &cobra.Command{
			Use:     "show RECIPE",
			Short:   "Show an output's receipt; exit 4 if it has none",
			Example: "  scrubber receipt show" + receiptExample,
		}, askOfReceipts(describeReceipt, func(s retention.ReceiptStatus) bool { return s.Receipt == nil })),
		newOutputsCommand(cfg, &cobra.Command{
			Use:     "check RECIPE",
			Short:   "Exit 0 if a receipt justifies not building an output again, and 4 if not",
			Example: "  scrubber receipt check" + receiptExample + " || ./ingest.sh",
		}, askOfReceipts(describeSkip, func(s retention.ReceiptStatus) bool { return !s.Skip })),
		newDiscardCommand(cfg),
	)
	return cmd
}

func askOfReceipts(line func(retention.ReceiptStatus) string, isNo func(retention.ReceiptStatus) bool) question[retention.ReceiptStatus] {
	return func(cmd *cobra.Command, root *retention.Root, targets []retention.Target) (a answer[retention.ReceiptStatus], err error) {
		a.line = line
		if a.results, err = root.Receipts(cmd.Context(), targets); slices.ContainsFunc(a.results, isNo) {
			a.code = exitNo
		}
		return a, err
	}
}

func describeSkip(s retention.ReceiptStatus) string {
	if s.Skip {
		return "skip   " + s.Path + ": " + s.Why
	}
	return "build  " + s.Path + ": " + s.Why
}

func describeReceipt(s retention.ReceiptStatus) string {
	if s.Receipt == nil {
		return s.Path + ": " + s.Why
	}
	lines := []string{s.Path, fmt.Sprintf("  deleted     %s, reclaiming %s", s.Receipt.DeletedAt, display.Size(s.Receipt.Reclaimed))}
	if len(s.Receipt.Partitions) > 0 {
		lines = append(lines, "  partitions  "+strings.Join(s.Receipt.Partitions, ", "))
	}
	for _, consumer := range s.Receipt.Consumers {
		lines = append(lines, "  consumer    "+consumer.RecipeID+" at "+consumer.Path)
	}
	return strings.Join(lines, "\n")
}

func newDiscardCommand(cfg *config.Config) *cobra.Command {
	var inputs bool
	cmd := newOutputsCommand(cfg, &cobra.Command{
		Use:   "discard RECIPE",
		Short: "Remove an output's receipt, so that it is built again",
		Long: `Discard removes receipts and never data, so it needs no --auto-purge. It is no error if there is no receipt.
Before you reprocess a recipe, discard with --inputs: its inputs must then be built again too.`,
		Example: "  scrubber receipt discard" + receiptExample,
	}, func(cmd *cobra.Command, root *retention.Root, targets []retention.Target) (a answer[string], err error) {
		a.line = func(key string) string { return "discarded " + key }
		a.results, err = root.Discard(cmd.Context(), targets, inputs)
		return a, err
	})
	cmd.Flags().BoolVar(&inputs, "inputs", false, "discard the receipts of the recipe's direct inputs too")
	return cmd
}
