package report

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"scrubber/finding"
)

func TestSummary_Trash(t *testing.T) {
	plan := datasetsPlan(orphan("datasets/A", "slc"))
	plan.TrashUntil = time.Date(2026, time.March, 28, 2, 0, 0, 0, time.UTC)
	dryRun := summaryOf(t, "x", plan)
	assert.Contains(t, dryRun, "would hide the bytes in the trash until 2026-03-28 02:00 UTC")
	assert.NotContains(t, dryRun, "  scrubber restore")

	purge(plan, true).Versioned = false
	purged := summaryOf(t, "x", plan)
	assert.Contains(t, purged, "3.0 MiB hidden in the trash until 2026-03-28 02:00 UTC.")
	assert.Contains(t, purged, "  scrubber restore x\n")
	assert.NotContains(t, dryRun+purged, "versioned")
}

func TestSummary_PutBack(t *testing.T) {
	plan := datasetsPlan(orphan("datasets/A", "slc"))
	plan.Executed = true
	plan.Findings[0].Action = finding.PutBack
	assert.Equal(t, StateFailed, runOf(plan).State())
	assert.Contains(t, summaryOf(t, "x", plan), "\nPut back 1 finding (3.0 MiB) that a purge had removed, and that turned out to be wanted. Nothing was deleted.\n")
}

func TestCommands_AFlagThatARowNeedsReplacesTheRunsOwn(t *testing.T) {
	review, archived := orphan("datasets/A", "slc"), orphan("datasets/B", "slc")
	review.Action = finding.Review
	archived.Action, archived.Needs = finding.Blocked, []string{"--trash-for=0s", "--unsafe-trust-grq=a b"}
	run := runOf(datasetsPlan(review, archived, archived))
	run.Flags = CommandFlags{Connect: []string{"--s3-profile=ops"}, Apply: []string{"--trash-for=3d"}, Unsafe: []string{"--unsafe-trust-grq=ifg"}}

	written := writeOne(t, run)

	start := "scrubber apply " + written.Dir + " --s3-profile=ops "
	assert.Equal(t, "--trash-for=3d --unsafe-trust-grq=ifg --auto-purge", strings.TrimPrefix(written.Commands.Apply, start))
	assert.Empty(t, written.Commands.Override, "it would take the other row past the trash")

	run.Plans[0].Findings[0].Action = finding.Deleted
	written = writeOne(t, run)
	start = "scrubber apply " + written.Dir + " --s3-profile=ops "
	assert.Equal(t, "--trash-for=0s '--unsafe-trust-grq=a b' --unsafe-trust-grq=ifg --auto-purge", strings.TrimPrefix(written.Commands.Override, start))
}
