package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/display"
	"scrubber/internal/doctor"
	"scrubber/internal/settings"
)

func newDoctorCommand(s *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, the permissions, the bucket and GRQ",
		Long: `Doctor tries what a run with the same settings needs, and gives each failure with its fix.
It writes and deletes only a key of its own under .scrubber/doctor/, and never deletes data.
What only a purge needs is a warning; with --auto-purge, or auto-purge in the settings of a schedule, it is a failure.`,
		Example: `  scrubber doctor --bucket my-archive --grq-url http://grq:9200 --datasets datasets.json
  scrubber doctor --config scrubber.yaml --auto-purge --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, s) },
	}
	addFlags(cmd, s.Flags.Datasets)
	return cmd
}

func runDoctor(cmd *cobra.Command, s *settings.Settings) error {
	ctx := cmd.Context()
	out := cmd.OutOrStdout()
	// Doctor deletes no data, but a schedule with these settings would.
	schedulePurges := s.AcceptStoredAutoPurge()
	cfg := s.Config()

	var checks []doctor.Check
	record := func(check doctor.Check) {
		if ctx.Err() != nil {
			return // An interrupted check says nothing about its server.
		}
		checks = append(checks, check)
		if !cfg.JSON {
			printCheck(out, check)
		}
	}
	if schedulePurges {
		record(doctor.Check{
			Name:   "auto-purge",
			Status: doctor.Passed,
			Detail: "scrubber schedule will purge, so what a purge needs must pass; other commands need --auto-purge",
		})
	}
	doctor.Run(ctx, cfg, record)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := printDiagnosis(out, cfg.JSON, checks); err != nil {
		return err
	}
	return exitForChecks(checks)
}

func printDiagnosis(w io.Writer, asJSON bool, checks []doctor.Check) error {
	counts := map[doctor.Status]int{}
	for _, check := range checks {
		counts[check.Status]++
	}
	if asJSON {
		return printJSON(w, struct {
			OK     bool           `json:"ok"`
			Checks []doctor.Check `json:"checks"`
		}{counts[doctor.Failed] == 0, checks})
	}
	_, err := fmt.Fprintf(w, "\n%d passed, %d warned, %d failed.\n",
		counts[doctor.Passed], counts[doctor.Warned], counts[doctor.Failed])
	return err
}

func exitForChecks(checks []doctor.Check) error {
	var exit error
	for _, check := range checks {
		if check.Status != doctor.Failed {
			continue
		}
		if check.Name == doctor.SettingsCheck {
			return exitError(exitUsage)
		}
		exit = exitError(exitFailed)
	}
	return exit
}

func printCheck(w io.Writer, check doctor.Check) {
	const line = "%-7s  %-20s  %s\n"
	label := string(check.Status)
	if check.Status == doctor.Failed || check.Status == doctor.Warned {
		label = strings.ToUpper(label)
	}
	fmt.Fprintf(w, line, label, check.Name, display.Printable(check.Detail))
	if check.Fix != "" {
		fmt.Fprintf(w, line, "", "", "Fix: "+display.Printable(check.Fix))
	}
}
