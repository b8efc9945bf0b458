package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const everySecond = "* * * * * *"

// awaitSkip waits until a run is skipped with this cause.
func (d *daemon) awaitSkip(cause string) {
	d.t.Helper()
	seen := len(d.Stderr.String())
	d.await(func() bool { return strings.Contains(d.Stderr.String()[seen:], cause) })
	assert.Zero(d.t, d.metric("settings_valid"))
}

// awaitFreshRun waits for the end of a run that read the config file after this call.
func (d *daemon) awaitFreshRun() {
	d.t.Helper()
	ended := func() int { return strings.Count(d.Stderr.String(), "run ended") }
	before := ended()
	d.await(func() bool { return ended() >= before+2 })
}

func TestScheduleFollowsAutoPurgeInItsFile(t *testing.T) {
	site := newHysdsSite(t)
	sh := site.operatorShell()
	base := sh.Read("scrubber.yaml") + "dataset-type: ifg\n"
	sh.Write("scrubber.yaml", base+"auto-purge: true\n")
	d := startSchedule(sh, "schedule", "--cron", everySecond, "--publish=false", "--dataset-type", "slc")
	d.awaitRuns("purged", 1)
	site.requirePurged("slc")

	sh.Write("scrubber.yaml", base+"auto-purge: false\n")
	d.awaitFreshRun()
	site.abandon("slc", "slc-50")
	d.awaitFreshRun()
	assert.Contains(t, site.bucket.Keys(), "products/slc/slc-50/data.h5")

	sh.Write("scrubber.yaml", base+"auto-purge: true\n")
	d.awaitRuns("purged", 2)
	outcome := d.stop()
	site.requirePurged("slc")
	assert.NotContains(t, outcome.String(), autoPurgeHint)
}

func TestScheduleSkipsRunsWhileItsFileIsBroken(t *testing.T) {
	site := newHysdsSite(t)
	sh := site.operatorShell()
	base := sh.Read("scrubber.yaml")
	sh.addSettings("exclude:\n  - ifg-*\n  - slc-*\n")
	complete := sh.Read("scrubber.yaml")
	d := startSchedule(sh, "schedule", "--cron", everySecond, "--publish=false", "--auto-purge", "--s3-endpoint", site.bucket.Endpoint)
	d.awaitFreshRun()
	assert.EqualValues(t, 1, d.metric("settings_valid"))

	for cause, text := range map[string]string{
		"lost bucket":         "",
		"lost exclude":        base,
		"an item of exclude":  base + "exclude:\n  - ifg-*\n",
		"put quotes":          complete + "grq-password: *hunter2\n",
		"unsafe-allow-recent": "min-age: 1h\n" + complete,
	} {
		sh.Write("scrubber.yaml", text)
		d.awaitSkip(cause)
	}
	require.NoError(t, os.Remove(filepath.Join(sh.Dir, "scrubber.yaml")))
	d.awaitSkip("no such file")
	assert.GreaterOrEqual(t, d.metric("skipped_runs_total"), 6.0)
	sh.Write("scrubber.yaml", complete)
	d.awaitFreshRun()
	site.requirePurged()

	sh.Write("scrubber.yaml", base+"exclude:\n  - ifg-*\n...\n")
	d.awaitRuns("purged", 1)
	assert.EqualValues(t, 1, d.metric("settings_valid"))
	assert.NotContains(t, d.get("/metrics")+d.stop().String(), "hunter2")
	site.requirePurged("slc")
}

func TestScheduleSubmitsWithTheCurrentConfigFile(t *testing.T) {
	site := newMozartSite(t)
	sh := site.operatorShell()
	base := sh.Read("scrubber.yaml")
	sh.addSettings("auto-purge: true\ndataset-type: slc\n")
	d := startSchedule(sh, site.args("schedule", "--submit", "--cron", everySecond)...)
	first := site.awaitJobs(1)[0]
	sh.Write("scrubber.yaml", base+"auto-purge: false\ndataset-type: ifg\n")
	site.runJobs(first)
	second := site.awaitJobs(2)[1]
	assert.JSONEq(t, `"ifg"`, string(second.Params["dataset_type"]))
	site.runJobs(second)
	d.awaitRuns("findings", 1)
	d.stop()
	site.requirePurged("slc")
}
