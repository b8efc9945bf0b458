package tests

import (
	"encoding/json"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/report"
)

// runOutput is the output of --json.
type runOutput struct {
	State    string
	Reports  []report.Report
	Plans    []finding.Plan
	Findings []finding.Finding
}

func parseRun(t *testing.T, outcome result) runOutput {
	t.Helper()
	var output runOutput
	require.NoError(t, json.Unmarshal([]byte(outcome.Stdout), &output), outcome)
	return output
}

// verdicts maps the last part of each finding's path to its class and action.
func (o runOutput) verdicts() map[string]string {
	verdicts := map[string]string{}
	for _, f := range o.Findings {
		verdicts[path.Base(f.Path)] = string(f.Class) + " " + string(f.Action)
	}
	return verdicts
}

// find returns the finding whose path ends in name.
func (o runOutput) find(name string) finding.Finding {
	return o.Findings[slices.IndexFunc(o.Findings, func(f finding.Finding) bool { return path.Base(f.Path) == name })]
}

func (o runOutput) counted(class finding.Class) (count int64) {
	for _, tally := range o.Plans[0].Counted {
		if tally.Class == class {
			count += tally.Count
		}
	}
	return count
}

func (o runOutput) refusals() string { return strings.Join(o.Plans[0].Refusals, "\n") }

func (o runOutput) warnings() string { return strings.Join(o.Plans[0].Warnings, "\n") }

func (o runOutput) paths(action finding.Action) (paths []string) {
	for _, f := range o.Findings {
		if f.Action == action {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

func reportsIn(t *testing.T, outcome result) []report.Report {
	t.Helper()
	var output struct{ Reports []report.Report }
	require.NoError(t, json.Unmarshal([]byte(outcome.Stdout), &output), outcome)
	return output.Reports
}

// printedCommands returns the lines of a summary that are a scrubber command of one name.
func printedCommands(outcome result, name string) (commands []string) {
	for line := range strings.Lines(outcome.Stdout) {
		if strings.HasPrefix(line, "  scrubber "+name+" ") {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

// paste runs a printed command as if a user had pasted it: a real shell splits it into words. The command must succeed.
func (s *shell) paste(command string) result {
	s.t.Helper()
	words, err := exec.CommandContext(s.t.Context(), "sh", "-c", `printf '%s\0' `+command).Output()
	require.NoError(s.t, err)
	return s.Expect(0, strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")[1:]...)
}

// pasteDeleting is paste, and also requires that exactly the keys in toDelete were deleted.
func (a *archive) pasteDeleting(toDelete []string, command string) result {
	a.t.Helper()
	survivors := without(a.dataKeys(), toDelete)
	outcome := a.paste(command)
	require.Equal(a.t, survivors, a.dataKeys(), "the keys left by %s\n%s", command, outcome)
	return outcome
}

// runPrintedRestore runs the first restore command that appears in output.
func (a *archive) runPrintedRestore(code int, output string) result {
	a.t.Helper()
	command := regexp.MustCompile(`scrubber restore [^\n"]*`).FindString(output)
	require.NotEmpty(a.t, command, output)
	return a.Expect(code, strings.Fields(strings.ReplaceAll(command, "'", ""))[1:]...)
}
