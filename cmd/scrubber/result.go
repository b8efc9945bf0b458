package main

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/job"
	"scrubber/report"
)

// newRequest describes a command's run. With no stages it does those that the settings ask for.
func newRequest(cmd *cobra.Command, cfg *config.Config, stages ...job.Stage) job.Request {
	return job.Request{
		Command: strings.TrimPrefix(cmd.CommandPath(), "scrubber "), Version: buildVersion(),
		Config: cfg, Stages: stages, Progress: cmd.ErrOrStderr(),
	}
}

// offerProtections gives a command of one stage those protections for which it has no flag of its own.
func offerProtections(cmd *cobra.Command, cfg *config.Config) {
	for _, name := range []string{"exclude", "min-age", "max-delete-bytes"} {
		if cmd.Flags().Lookup(name) == nil {
			cmd.Flags().AddFlag(cfg.Lookup(name))
		}
	}
}

// runStages is the body of every command that ends in a report.
func runStages(cmd *cobra.Command, cfg *config.Config, stages ...job.Stage) error {
	result, err := job.Run(cmd.Context(), newRequest(cmd, cfg, stages...))
	return conclude(cmd, cfg, result, err)
}

// conclude prints a result, if there is one, and turns its state into the exit code.
func conclude(cmd *cobra.Command, cfg *config.Config, result *job.Result, err error) error {
	if result == nil {
		return err
	}
	if err := errors.Join(err, printResult(cmd.OutOrStdout(), cfg, result)); err != nil {
		return err
	}
	logFailures(result)
	return exitFor(result.State())
}

func exitFor(state report.State) error {
	switch state {
	case report.StateFailed, report.StateInterrupted:
		return exitError(exitFailed)
	case report.StateRefused:
		return exitError(exitRefused)
	}
	return nil
}

// logFailures tells whoever reads only stderr, as cron's mail often does.
func logFailures(result *job.Result) {
	for _, plan := range result.Plans {
		if plan.Failure != "" {
			slog.Error(plan.Stage+" failed", "cause", plan.Failure)
		}
	}
}

func printResult(w io.Writer, cfg *config.Config, result *job.Result) error {
	if cfg.JSON {
		return report.JSON(w, result.Run, result.Reports)
	}
	return report.Summary(w, result.Run, result.Reports)
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
