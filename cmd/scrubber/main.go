// Command scrubber collects the garbage of science data archives.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/usage"
)

// The exit codes besides 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitRefused = 3
)

// exitError ends the program with a code, after the command has said all there is to say.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	// A reader that has gone away, such as head, must not kill a purge before its report is written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	os.Exit(execute(ctx, os.Args[1:]))
}

func execute(ctx context.Context, args []string) int {
	cfg, started := config.New(), false
	root := newRootCommand(cfg, args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.DisableFlagParsing { // the shell asks for completions
			return nil
		}
		if err := errors.Join(cfg.CheckCommandLine(cmd.Flags(), args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		started = true
		return cfg.Load()
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return config.WithoutValue(err) })
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitError](err); ok {
		return int(code)
	}
	for line := range strings.Lines(config.Redact(err.Error())) {
		fmt.Fprintln(os.Stderr, "scrubber:", display.Printable(strings.TrimSpace(line)))
	}
	if !started {
		fmt.Fprintf(os.Stderr, "See %s --help.\n", cmd.CommandPath())
	}
	if !started || usage.Is(err) {
		return exitUsage
	}
	return exitFailed
}

// logWarnings is for a command that has no report to hold the warnings about its settings.
func logWarnings(cfg *config.Config) {
	for _, warning := range cfg.Warnings() {
		slog.Warn(warning)
	}
}

// loadAgain returns the settings of a command line that has been run, with the file as it is now.
func loadAgain(args []string) (*config.Config, error) {
	cfg := config.New()
	cmd, flags, err := newRootCommand(cfg, args).Find(args)
	if err != nil {
		return nil, err
	}
	if err := cmd.ParseFlags(flags); err != nil {
		return nil, err
	}
	return cfg, cfg.Load()
}

func newRootCommand(cfg *config.Config, args []string) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "scrubber",
		Short: "A garbage collector for science data archives",
		Long: `scrubber finds what killed uploads and finished pipelines leave behind, says why for every verdict,
and deletes nothing without --auto-purge.

Exit codes: 0 done, 1 failed, 2 wrong usage or settings, 3 a guard refused the purge.`,
		Example: `  scrubber demo
  scrubber run --bucket my-archive --grq-url http://grq:9200`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().AddFlagSet(cfg.Flags(config.SharedFlags))
	root.AddCommand(
		newDemoCommand(cfg),
		newRunCommand(cfg),
		newExplainCommand(cfg),
		newApplyCommand(cfg),
		newRestoreCommand(cfg),
		newScheduleCommand(cfg, func() (*config.Config, error) { return loadAgain(args) }),
		newSubmitCommand(cfg),
		newJobCommand(cfg),
		newCleanupCommand(cfg),
		newCompactCommand(cfg),
		newStatusCommand(cfg),
		newReceiptCommand(cfg),
		newAggregateCommand(cfg),
		newIcebergCommand(cfg),
		newDoctorCommand(cfg),
		newVersionCommand(cfg),
	)
	root.InitDefaultCompletionCmd()
	addCompletionExamples(root)
	return root
}

// addCompletionExamples gives cobra's own commands what every other has.
func addCompletionExamples(root *cobra.Command) {
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  source <(scrubber completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  scrubber completion " + shell.Name()
	}
}
