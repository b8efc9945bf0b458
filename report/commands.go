package report

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"scrubber/finding"
	"scrubber/internal/policy"
)

// CommandFlags are what apply and restore need besides a report. Each is --name or --name=value, and none holds a secret.
type CommandFlags struct {
	// Connect is for both commands.
	Connect []string
	// Apply gives way to a flag of the same name that a row needs.
	Apply  []string
	Unsafe []string
}

// Commands are the next steps for a report, complete and quoted for a shell. One that does not apply is empty.
type Commands struct {
	// Apply deletes the rows that are would_delete or review, or that only a limit blocks.
	Apply string `json:"apply,omitempty"`
	// Override deletes those, and the blocked rows that a flag releases.
	Override string `json:"override,omitempty"`
	Restore  string `json:"restore,omitempty"`
}

func (doc *document) commands(dir string) Commands {
	var commands Commands
	d := doc.digest
	if d.restorable() {
		commands.Restore = command("restore", dir, doc.run.Flags.Connect)
	}
	// No flag of apply is sure to get past these.
	if d.anyPlan(func(p *finding.Plan) bool {
		return p.Failure != "" || p.Interrupted || len(p.Refusals) > p.WaivableRefusals
	}) {
		return commands
	}
	var pending, guarded []*finding.Finding
	var totals finding.Totals
	for plan, row := range rowsOf(d.sections) {
		totals = plan.Totals
		switch {
		case policy.NeedsGuardOverride(row):
			guarded = append(guarded, row)
		case row.Removable():
			pending = append(pending, row)
		}
	}
	if len(pending) > 0 {
		commands.Apply = doc.applyCommand(dir, nil, policy.Limits(doc.run.Limits).FlagsToRaise(totals, pending))
	}
	// The flag that skips the trash holds for all rows, so it is offered only once no other row is left.
	if undoable := slices.DeleteFunc(slices.Clone(guarded), policy.NeedsSkipTrash); len(pending)+len(undoable) > 0 {
		guarded = undoable
	}
	if len(guarded) > 0 {
		commands.Override = doc.applyCommand(dir, guarded, policy.Limits(doc.run.Limits).FlagsToRaise(policy.TotalsWith(totals, guarded), slices.Concat(pending, guarded)))
	}
	return commands
}

func (doc *document) applyCommand(dir string, guarded []*finding.Finding, limits []string) string {
	flags := doc.run.Flags
	overrides := slices.Clone(flags.Unsafe)
	for _, row := range guarded {
		overrides = append(overrides, policy.GuardFlags(row)...)
	}
	overrides = slices.Compact(slices.Sorted(slices.Values(overrides)))
	carried := slices.DeleteFunc(slices.Clone(flags.Apply), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return slices.ContainsFunc(overrides, func(override string) bool { return strings.HasPrefix(override, name+"=") })
	})
	return command("apply", dir, slices.Concat(flags.Connect, carried, overrides, limits, []string{"--auto-purge"}))
}

func command(name, dir string, flags []string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	return shellescape.QuoteCommand(append([]string{"scrubber", name, dir}, flags...))
}
