package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"scrubber/finding"
)

func TestCommands_AFindingsFlagReplacesTheRunsFlag(t *testing.T) {
	review := orphan("datasets/A", "slc")
	archived := orphan("datasets/B", "slc")
	review.Action = finding.Review
	archived.Action = finding.Blocked
	archived.Needs = []string{"--trash-for=0s", "--unsafe-trust-grq=a b"}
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
