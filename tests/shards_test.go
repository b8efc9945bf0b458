package tests

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/testenv"
)

func (a *archive) shardCommand(run string, number int, bounds []string, more ...string) []string {
	args := a.command("run", append(more, "--json", "--shard", fmt.Sprintf("%d/%d", number, len(bounds)+1), "--shard-run", run)...)
	for _, bound := range bounds {
		args = append(args, "--shard-bounds", bound)
	}
	return args
}

// shards runs every shard, all at once or one after the other, and returns their outputs.
func (a *archive) shards(code int, run string, atOnce bool, bounds []string, more ...string) (outputs []scanned) {
	a.t.Helper()
	var processes []*process
	for i := range len(bounds) + 1 {
		if processes = append(processes, a.Start(a.shardCommand(run, i+1, bounds, more...)...)); !atOnce {
			processes[i].Wait()
		}
	}
	for _, p := range processes {
		outcome := p.Wait()
		require.Equal(a.t, code, outcome.Code, outcome)
		outputs = append(outputs, parseScan(a.t, outcome))
	}
	return outputs
}

func TestShards_GiveTheVerdictsOfOneRun(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.publish(longAgo, slcFolder+"X-v2", slcFolder+"X.zip")
	victims := slices.Concat(a.upload(longAgo, slcFolder+"X"), a.put(longAgo, slcFolder+"X"+osakaLock))
	a.upload(longAgo, slcFolder+"Z_FAR_FROM_ANY_BACKED")
	// The first shard alone would take its one orphan of May for covered.
	a.publish(ageOn(time.May, 1), numbered(slcFolder+"A_MAY", 3)...)
	a.upload(ageOn(time.May, 1), append(numbered(slcFolder+"Y_MAY", 4), slcFolder+"A_LOST")...)
	a.index(slcFolder + "X0")
	a.bucket.StartUpload(slcFolder+"X/big.h5", longAgo)
	whole := a.scan(0, nil)
	require.Equal(t, "unindexed blocked", whole.verdicts()["A_LOST"])

	for i, cut := range []string{"X", "X-v2", "X-v2/data.h5", "X" + osakaLock, "X.zip", "X/X.dataset.json", "X0"} {
		var rows []finding.Finding
		var backed int64
		for _, shard := range a.shards(0, fmt.Sprint("dry", i), i%2 == 0, []string{slcFolder + "B", slcFolder + cut}) {
			rows, backed = append(rows, shard.Findings...), backed+shard.counted("backed")
		}
		assert.ElementsMatch(t, whole.Findings, rows, "cut at %s", cut)
		assert.Equal(t, whole.counted("backed"), backed, "cut at %s", cut)
	}

	survivors := without(a.dataKeys(), victims)
	reports := map[string]bool{}
	for _, shard := range a.shards(0, "purge", true, []string{slcFolder + "B", slcFolder + "X-v2"}, "--auto-purge") {
		reports[shard.Reports[0].ID] = true
	}
	assert.Len(t, reports, 3)
	assert.Equal(t, survivors, a.dataKeys())
}

func TestShards_CannotWeakenTheLimits(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.abandon(longAgo, append(numbered(slcFolder+"A", 12), numbered(slcFolder+"Z", 12)...)...)
	everything, bounds := a.dataKeys(), []string{slcFolder + "GOOD_00003"}
	for _, shard := range a.shards(3, "first", false, bounds, "--auto-purge") {
		assert.Contains(t, shard.refusals(), "24 of the 32 slc datasets")
	}
	// Shards that may not share their counts each count everything.
	a.onS3(func(call *testenv.Call) {
		if strings.HasPrefix(call.Key(), ".scrubber/shards/") {
			call.FailS3(http.StatusForbidden, "AccessDenied")
		}
	})
	a.shards(3, "second", true, bounds, "--auto-purge", "--max-delete-share", "100%", "--max-delete", "20")
	assert.Equal(t, everything, a.dataKeys())
}

func TestShards_ApplyJudgesCoverageAfresh(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	others := numbered(slcFolder+"Z", 20)
	a.upload(longAgo, append(others, slcFolder+"A_UNINDEXED")...)
	a.indexIn("lost", others...)
	first := a.shards(0, "dry", false, []string{slcFolder + "M"})[0]
	require.Equal(t, "unindexed review", first.verdicts()["A_UNINDEXED"])

	a.grq.Do(http.MethodDelete, "/"+a.grq.Index("lost"), "")
	assert.Equal(t, "unindexed blocked", a.expectLosing(0, nil, "apply", first.Reports[0].Dir, "--auto-purge").verdicts()["A_UNINDEXED"])
}
