package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/doctor"
)

func newDoctorCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, the permissions, the bucket and GRQ",
		Long: `Doctor tries what a run with the same settings needs, and gives each failure with its fix.
It writes and deletes only a key of its own under .scrubber/doctor/, and never deletes data.
What only a purge needs is a warning; with --auto-purge, or auto-purge in the settings of a schedule, it is a failure.`,
		Example: `  scrubber doctor --bucket my-archive --grq-url http://grq:9200 --datasets datasets.json
  scrubber doctor --config scrubber.yaml --auto-purge --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, cfg) },
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.DatasetsFlags))
	return cmd
}

func runDoctor(cmd *cobra.Command, cfg *config.Config) error {
	out := cmd.OutOrStdout()
	var checks []doctor.Check
	tally := map[doctor.Health]int{}
	tell := func(check doctor.Check) {
		if cmd.Context().Err() != nil {
			return // a check that was cut short says nothing about its server
		}
		checks = append(checks, check)
		if tally[check.Health]++; !cfg.JSON {
			printCheck(out, check)
		}
	}
	// Doctor deletes no data, and the schedule that reads these settings will need to.
	if cfg.AllowStoredPurge() {
		tell(doctor.Check{Name: "auto-purge", Health: doctor.Passed, Detail: "scrubber schedule will purge, so what a purge needs must pass; other commands need --auto-purge"})
	}
	doctor.Run(cmd.Context(), newRequest(cmd, cfg), tell)

	err := cmd.Context().Err()
	switch {
	case err != nil:
	case cfg.JSON:
		err = printJSON(out, struct {
			OK     bool           `json:"ok"`
			Checks []doctor.Check `json:"checks"`
		}{tally[doctor.Failed] == 0, checks})
	default:
		_, err = fmt.Fprintf(out, "\n%d passed, %d warned, %d failed.\n", tally[doctor.Passed], tally[doctor.Warned], tally[doctor.Failed])
	}
	switch {
	case err != nil || tally[doctor.Failed] == 0:
		return err
	case slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Name == doctor.SettingsCheck && c.Health == doctor.Failed }):
		return exitError(exitUsage)
	}
	return exitError(exitFailed)
}

func printCheck(w io.Writer, check doctor.Check) {
	const line = "%-7s  %-20s  %s\n"
	mark := string(check.Health)
	if check.Health == doctor.Failed || check.Health == doctor.Warned {
		mark = strings.ToUpper(mark)
	}
	fmt.Fprintf(w, line, mark, check.Name, display.Printable(check.Detail))
	if check.Fix != "" {
		fmt.Fprintf(w, line, "", "", "Fix: "+display.Printable(check.Fix))
	}
}
