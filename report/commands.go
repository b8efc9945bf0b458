package report

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"scrubber/finding"
	"scrubber/internal/policy"
)

// CommandFlags are the flags of a run that the suggested [Commands] must repeat, because apply and restore
// do not take them from a report. Each is --name or --name=value, and must not contain a secret.
type CommandFlags struct {
	// Connect is passed to both apply and restore.
	Connect []string
	// Apply is passed to apply, unless a blocked finding needs another value for the same flag.
	Apply []string
	// Unsafe are the run's --unsafe- flags. They are passed to apply.
	Unsafe []string
}

// Commands are the possible next steps for a report, quoted for a shell. A command that does not apply is empty.
type Commands struct {
	// Apply deletes the findings that are would_delete or review, and the findings that only a limit blocks.
	Apply string `json:"apply,omitempty"`
	// Override deletes the same findings as Apply, and also the findings whose guard a flag can override.
	Override string `json:"override,omitempty"`
	// Restore undoes the purge.
	Restore string `json:"restore,omitempty"`
}

// commands returns the next steps for the report in the folder dir.
func (doc *document) commands(dir string) Commands {
	var commands Commands
	if doc.stats.restorable() {
		commands.Restore = shellCommand("restore", dir, doc.run.Flags.Connect)
	}
	if doc.stats.anyPlan(cannotBeApplied) {
		return commands
	}

	var pending, guarded []*finding.Finding
	var totals finding.Totals
	for plan, f := range findingsOf(doc.stats.views) {
		totals = plan.Totals
		switch {
		case policy.NeedsGuardOverride(f):
			guarded = append(guarded, f)
		case f.Removable():
			pending = append(pending, f)
		}
	}
	limits := policy.Limits(doc.run.Limits)
	if len(pending) > 0 {
		commands.Apply = doc.applyCommand(dir, nil, limits.FlagsToRaise(totals, pending))
	}

	// The flag that skips the trash affects every finding, so it is suggested only when no other finding is left.
	var undoable []*finding.Finding
	for _, f := range guarded {
		if !policy.NeedsSkipTrash(f) {
			undoable = append(undoable, f)
		}
	}
	if len(pending)+len(undoable) > 0 {
		guarded = undoable
	}
	if len(guarded) > 0 {
		limitFlags := limits.FlagsToRaise(policy.TotalsWith(totals, guarded), slices.Concat(pending, guarded))
		commands.Override = doc.applyCommand(dir, guarded, limitFlags)
	}
	return commands
}

// cannotBeApplied reports whether the plan has a problem that no flag of apply is sure to overcome.
func cannotBeApplied(plan *finding.Plan) bool {
	return plan.Failure != "" || plan.Interrupted || len(plan.Refusals) > plan.WaivableRefusals
}

// applyCommand returns an apply command that overrides the guards of the guarded findings.
func (doc *document) applyCommand(dir string, guarded []*finding.Finding, limitFlags []string) string {
	overrides := slices.Clone(doc.run.Flags.Unsafe)
	for _, f := range guarded {
		overrides = append(overrides, policy.GuardFlags(f)...)
	}
	slices.Sort(overrides)
	overrides = slices.Compact(overrides)

	flags := slices.Clone(doc.run.Flags.Connect)
	for _, flag := range doc.run.Flags.Apply {
		name, _, _ := strings.Cut(flag, "=")
		setsSameFlag := func(override string) bool { return strings.HasPrefix(override, name+"=") }
		if !slices.ContainsFunc(overrides, setsSameFlag) {
			flags = append(flags, flag)
		}
	}
	return shellCommand("apply", dir, slices.Concat(flags, overrides, limitFlags, []string{"--auto-purge"}))
}

func shellCommand(name, dir string, flags []string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir // Otherwise it would be read as a flag.
	}
	return shellescape.QuoteCommand(append([]string{"scrubber", name, dir}, flags...))
}
