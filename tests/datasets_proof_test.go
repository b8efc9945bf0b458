package tests

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/testenv"
)

// beforeDeath is the age of the products that a job uploaded before it died, longAgo.
const beforeDeath = longAgo + 10*time.Minute

func contextOf(folder string) string { return folder + "/" + path.Base(folder) + ".context.json" }

// produce writes whole datasets as a task of the default publisher does, and returns their keys.
func (a *archive) produce(age time.Duration, task string, folders ...string) []string {
	keys := a.upload(age, folders...)
	for _, folder := range folders {
		keys = append(keys, contextOf(folder))
		a.bucket.Put(contextOf(folder), fmt.Sprintf(`{"_prov": {"wasGeneratedBy": "task_id:%s"}}`, task), age)
	}
	return keys
}

// tear leaves the publish context of a task that died longAgo, and returns its key.
func (a *archive) tear(task, folder string) []string {
	a.bucket.Put(folder+"/_publish.context.json", fmt.Sprintf(`{"payload_id": "job-%s", "task_id": %[1]q}`, task), longAgo)
	return []string{folder + "/_publish.context.json"}
}

func madeBy(task string) testenv.Doc {
	return testenv.Doc{ID: "made by " + task, Prov: map[string]string{"wasGeneratedBy": "task_id:" + task}}
}

func TestRun_ATornProductCondemnsTheEarlierOnesOfItsTask(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	victims := append(a.tear("dead", slcFolder+"A_TORN"), a.produce(beforeDeath, "dead", numbered(slcFolder+"BURST", 26)...)...)
	assert.Contains(t, a.scan(3, nil, "--auto-purge").refusals(), "26 of the 34 slc datasets", "they count toward the limits")

	a.produce(longAgo-time.Minute, "dead", slcFolder+"TRIAGE")
	run := a.scan(0, victims, "--auto-purge", "--max-delete-share", "100%")
	assert.Len(t, run.paths(finding.Deleted), 27)
	assert.EqualValues(t, "abandoned", run.row("BURST_00025").Class)
	assert.Regexp(t, "the task dead, .* "+slcFolder+"A_TORN", run.row("BURST_00025").Reason)
	assert.Equal(t, "unindexed review", run.verdicts()["TRIAGE"], "the proven do not block their month")
}

func TestRun_WhatIsNoProofOfADeadTask(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	victims := slices.Concat(a.tear("dead", slcFolder+"TORN"), a.tear("", slcFolder+"TORN_NO_ID"), a.tear("named", slcFolder+"TORN_NAMED"),
		a.tear("unmapped", slcFolder+"TORN_UNMAPPED"), a.tear("denied", slcFolder+"TORN_DENIED"), a.produce(beforeDeath, "dead", slcFolder+"PROVEN"))
	a.publish(longAgo, slcFolder+"BACKED")
	a.tear("backed", slcFolder+"BACKED")
	a.upload(longAgo, slcFolder+"WHOLE")
	a.tear("whole", slcFolder+"WHOLE")
	a.tear("young", slcFolder+"YOUNG")
	a.put(time.Hour, slcFolder+"YOUNG/data.h5")
	for _, task := range []string{"", "named", "unmapped", "denied", "backed", "whole", "young", "other"} {
		a.produce(beforeDeath, task, slcFolder+"OF_"+task)
	}
	a.produce(longAgo+25*time.Hour, "dead", slcFolder+"TOO_EARLY")
	a.produce(beforeDeath, "dead", slcFolder+"CUT_OFF", slcFolder+"UNREADABLE")
	a.bucket.Put(contextOf(slcFolder+"CUT_OFF"), `{"_prov": {"wasGeneratedBy": "task_id:dead"`, beforeDeath)
	a.grq.Add(slcIndex, madeBy("named"))
	a.grq.Do(http.MethodPut, "/"+a.grq.Index("unmapped"), `{"mappings": {"enabled": false}}`)
	a.grq.Do(http.MethodPut, "/"+a.grq.Index("unmapped")+"/_doc/1?refresh=true", `{"prov": {"wasGeneratedBy": ["task_id:unmapped"]}}`)

	var read sync.Map
	a.onS3(func(call *testenv.Call) {
		if call.Operation() == "GetObject" {
			read.Store(call.Key(), true)
			if call.Key() == contextOf(slcFolder+"UNREADABLE") || call.Key() == slcFolder+"TORN_DENIED/_publish.context.json" {
				call.FailS3(http.StatusForbidden, "AccessDenied")
			}
		}
	})
	a.scan(0, victims, "--auto-purge")
	_, wasted := read.Load(contextOf(slcFolder + "TOO_EARLY"))
	assert.False(t, wasted, "no torn dataset is near it")
}

func TestRun_AnIndexThatDropsProvenanceMayNameAnyTask(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.grq.Do(http.MethodPut, "/"+a.grq.Index("lean"), `{"mappings": {"_source": {"excludes": ["prov"]}}}`)
	a.produce(beforeDeath, "dead", slcFolder+"EARLIER")
	assert.Equal(t, "unindexed review", a.scan(0, a.tear("dead", slcFolder+"TORN"), "--auto-purge").verdicts()["EARLIER"])
}

func TestRun_ADeadTaskInEveryScope(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	const otherType = "datasets/ifg/v1/2015/06/05/OTHER_TYPE"
	near, far := slcFolder+"X_NEAR", slcFolder+"A_FAR"
	farKeys := a.produce(beforeDeath, "dead", far)
	rest := append(a.produce(beforeDeath, "dead", near, otherType), a.tear("dead", slcFolder+"Z_TORN")...)
	whole := a.scan(0, nil)
	require.Len(t, whole.paths(finding.WouldDelete), 4)

	manifest := a.inventory(a.dataKeys(), intact)
	assert.Equal(t, whole.Findings, a.scan(0, nil, "--inventory", manifest).Findings)

	explained := a.Expect(0, a.command("explain", a.bucket.URL()+"/"+far)...).Stdout
	assert.Contains(t, explained, whole.row("A_FAR").Reason)
	assert.Regexp(t, `Task +dead: the _publish.context.json of `+slcFolder+"Z_TORN", explained)
	assert.Regexp(t, `Task +dead: the _publish.context.json`, a.Expect(0, a.command("explain", a.bucket.URL()+"/"+otherType)...).Stdout)

	shards := a.shards(0, "cut", true, []string{slcFolder + "M"})
	assert.Empty(t, shards[0].paths(finding.WouldDelete))
	assert.Equal(t, []string{near, slcFolder + "Z_TORN"}, shards[1].paths(finding.WouldDelete))

	a.scan(0, farKeys, "--prefix", far, "--auto-purge")
	a.scan(0, rest, "--inventory", manifest, "--auto-purge")
}

func TestPurge_KeepsTheProductsOfATaskThatShowsLife(t *testing.T) {
	t.Parallel()
	const torn, earlier = slcFolder + "TORN", slcFolder + "EARLIER"
	for why, revive := range map[string]func(*archive, *testenv.Mozart){
		"a document from its job":   func(a *archive, _ *testenv.Mozart) { a.index(torn) },
		"written to after the scan": func(a *archive, _ *testenv.Mozart) { a.put(0, torn+"/data.h5") },
		"queued or running":         func(_ *archive, mozart *testenv.Mozart) { mozart.SetStatus("job-dead", "job-queued") },
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			a, mozart := newHealthyArchive(t), testenv.NewMozart()
			keys := append(a.produce(beforeDeath, "dead", earlier), a.tear("dead", torn)...)
			a.afterScan(func() { revive(a, mozart) })

			run := parseScan(t, a.Expect(0, a.command("run", "--auto-purge", "--json", "--mozart-url", testenv.Serve(t, mozart))...))
			assert.Subset(t, a.dataKeys(), keys)
			assert.Equal(t, "abandoned kept", run.verdicts()["EARLIER"])
			assert.Contains(t, run.row("EARLIER").BlockedBy, why)
		})
	}
}

func TestPurge_TheProofOutlastsTheTornDataset(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	torn := a.tear("dead", slcFolder+"TORN")
	victims := append(a.produce(beforeDeath, "dead", slcFolder+"EARLIER"), torn...)
	a.afterScan(func() { a.bucket.Delete(torn[0]) })
	assert.Equal(t, "abandoned deleted", a.scan(0, victims, "--auto-purge").verdicts()["EARLIER"])
}

func TestRun_ADatasetThatTheScrubberToreIsNoProof(t *testing.T) {
	for name, tear := range map[string]func(a *archive, last []string){
		"a killed apply": func(a *archive, _ []string) {
			a.killCommandAt(func(c *testenv.Call) bool { return deletes(c, "data.h5") }, "apply", a.scan(0, nil).Reports[0].Dir, "--auto-purge", "--exclude", "KEEP")
		},
		"a killed restore": func(a *archive, last []string) {
			dir := a.reviewAndApply(0, last, "--exclude", "KEEP").Reports[0].Dir
			a.killCommandAt(func(c *testenv.Call) bool { return writesDatasets(c) && strings.HasSuffix(c.Key(), "data.h5") }, "restore", dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newHealthyArchive(t)
			a.bucket.EnableVersioning()
			kept := a.produce(beforeDeath, "T", slcFolder+"KEEP")
			tear(a, append(a.upload(longAgo, slcFolder+"LAST"), a.tear("T", slcFolder+"LAST")...))

			run := parseScan(t, a.Expect(0, a.command("run", "--auto-purge", "--json")...))
			assert.Equal(t, "unindexed review", run.verdicts()["KEEP"])
			assert.Subset(t, a.dataKeys(), kept)
		})
	}
}
