package main

import (
	"errors"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"scrubber/internal/settings"
	"scrubber/job"
	"scrubber/report"
)

// newRequest turns the settings into a run. With no stages named, it does those that the settings ask for.
func newRequest(cmd *cobra.Command, s *settings.Settings, stages ...string) job.Request {
	return job.Request{
		Config:   s.Config(),
		Stages:   stages,
		Progress: cmd.ErrOrStderr(),
		Invocation: job.Invocation{
			Command:   commandName(cmd),
			Version:   buildVersion(),
			Settings:  s.Recorded(),
			Overrides: s.Overrides(),
			FollowUp:  s.FollowUpFlags(),
			Warnings:  s.Warnings(),
		},
	}
}

// runAndPrint is the body of every command that ends in a report.
func runAndPrint(cmd *cobra.Command, request job.Request) error {
	result, err := job.Run(cmd.Context(), request)
	return finishRun(cmd.OutOrStdout(), request.Config.JSON, result, err)
}

// finishRun prints a result, if there is one, and turns its state into the exit code.
func finishRun(w io.Writer, asJSON bool, result *job.Result, runErr error) error {
	if result == nil {
		return runErr
	}
	printErr := printResult(w, asJSON, result)
	if err := errors.Join(runErr, printErr); err != nil {
		return err
	}
	logFailures(result)
	return exitFor(result.State())
}

func printResult(w io.Writer, asJSON bool, result *job.Result) error {
	if asJSON {
		return report.JSON(w, result.Run, result.Reports)
	}
	return report.Summary(w, result.Run, result.Reports)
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

// logFailures repeats the failures on stderr, which is often all that cron mails.
func logFailures(result *job.Result) {
	for _, plan := range result.Plans {
		if plan.Failure != "" {
			slog.Error(plan.Stage+" failed", "cause", plan.Failure)
		}
	}
}

// logWarnings logs the warnings about the settings, for a command that writes no report.
func logWarnings(s *settings.Settings) {
	for _, warning := range s.Warnings() {
		slog.Warn(warning)
	}
}
