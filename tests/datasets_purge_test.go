package tests

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

func TestPurge_KeepsWhatChangedAfterTheScan(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.abandon(longAgo, slcFolder+"REWRITTEN", slcFolder+"GREW", slcFolder+"INDEXED", slcFolder+"NEW_INDEX", slcFolder+"UPLOADING", slcFolder+"COMPLETED")
	toDelete := a.abandon(longAgo, slcFolder+"UNTOUCHED")
	resumed := slcFolder + "RESUMED/huge.h5"
	uploadID := a.bucket.StartUpload(resumed, 2*oneDay)
	// A completed multipart upload carries the time at which it began.
	backdated := slcFolder + "COMPLETED/huge.h5"
	survivors := append(without(a.dataKeys(), toDelete), slcFolder+"GREW/new.h5", backdated)

	a.afterScan(func() {
		a.put(0, slcFolder+"REWRITTEN/data.h5", slcFolder+"GREW/new.h5")
		a.put(2*oneDay, backdated)
		a.grq.AddUnrefreshed(slcIndex, a.document(slcFolder+"INDEXED"))
		a.grq.AddUnrefreshed("v1_slc-2027.01", a.document(slcFolder+"NEW_INDEX"))
		a.bucket.StartUpload(slcFolder+"UPLOADING/huge.h5", 0)
		_, err := a.bucket.Client.UploadPart(context.Background(), &s3.UploadPartInput{
			Bucket: &a.bucket.Name, Key: &resumed, UploadId: &uploadID, PartNumber: new(int32(2)), Body: strings.NewReader("more"),
		})
		assert.NoError(t, err)
	})
	run := parseRun(t, a.Expect(0, a.command("run", "--auto-purge", "--json")...))
	assert.Equal(t, map[string]string{
		"REWRITTEN": "abandoned kept", "GREW": "abandoned kept", "INDEXED": "abandoned kept", "NEW_INDEX": "abandoned kept",
		"UPLOADING": "abandoned kept", "COMPLETED": "abandoned kept", "huge.h5": "stale-upload kept", "UNTOUCHED": "abandoned deleted",
	}, run.verdicts())
	assert.ElementsMatch(t, survivors, a.dataKeys())
	assert.Len(t, a.bucket.Uploads(), 2)
}

func TestPurge_APublisherInsideTheWindowIsReported(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.bucket.EnableVersioning()
	live := a.dataKeys()
	a.abandon(longAgo, slcFolder+"RACED")
	a.beforeRequest(func(call *testenv.Call) bool { return isDeleteOf(call, "RACED") }, func() { a.publish(0, slcFolder+"RACED") })

	outcome := a.Expect(1, a.command("run", "--auto-purge")...)
	assert.Contains(t, outcome.Stdout, "RACED: PUBLISHED WHILE IT WAS BEING DELETED")
	assert.ElementsMatch(t, filesOf(slcFolder+"RACED"), without(a.dataKeys(), live), "the publisher's file comes back, and the old lock does not")
}

func TestPurge_AKillLeavesItResumable(t *testing.T) {
	t.Parallel()
	folder := slcFolder + "ORPHAN"
	datasetJSON := folder + "/ORPHAN.dataset.json"
	data := folder + "/data.h5"
	lock := folder + osakaLock
	for before, left := range map[string][]string{"ORPHAN.dataset.json": {lock, datasetJSON, data}, "data.h5": {lock, data}, osakaLock: {lock}} {
		t.Run("before "+before, func(t *testing.T) {
			t.Parallel()
			a := newHealthyArchive(t)
			live := a.dataKeys()
			a.put(longAgo, datasetJSON, data, lock)
			a.killRunAt(func(call *testenv.Call) bool { return isDeleteOf(call, before) }, "--auto-purge")
			require.Equal(t, left, without(a.dataKeys(), live))

			assert.Contains(t, a.expectRun(0, nil).warnings(), "has not finished")
			assert.Contains(t, a.expectRun(3, nil, "--auto-purge").refusals(), "another purge")
			a.expireLeases()
			a.expectRun(0, nil, "--auto-purge", "--dataset-type", "unrelated")
			a.expectRun(0, nil, "--auto-purge", "--prefix", slcFolder+"GOOD_00000")
			assert.Contains(t, a.expectRun(0, left, "--auto-purge").warnings(), "has not finished")
			last := a.expectRun(0, nil, "--auto-purge")
			assert.Equal(t, "clean", last.State)
			assert.Empty(t, last.warnings())
		})
	}
}

func TestPurge_ASignalStopsBetweenBatchesWithAnAccurateReport(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			a := newHealthyArchive(t)
			orphans := a.abandon(longAgo, numbered(slcFolder+"ORPHAN", 15)...)
			// With --rate 2, the second batch is due a second after the first.
			outcome := a.runWithHook(func(call *testenv.Call) bool { return isDeleteOf(call, "ORPHAN") },
				func(_ *testenv.Call, running *process) { running.Signal(signal) },
				"--auto-purge", "--unsafe-trust-grq", "slc", "--rate", "2", "--trash-for", "0s", "--json")
			require.Equal(t, 1, outcome.Code, outcome)

			run := parseRun(t, outcome)
			gone := without(orphans, a.dataKeys())
			require.Contains(t, []int{1, 2}, len(gone), "the batch under way, and no other")
			require.Len(t, run.Reports, 1)
			assert.True(t, run.Plans[0].Interrupted)
			for _, f := range run.Findings {
				lost := slices.DeleteFunc(slices.Clone(gone), func(key string) bool { return !strings.HasPrefix(key, f.Path+"/") })
				assert.EqualValues(t, len(lost), f.DeletedObjects, f.Path)
				assert.EqualValues(t, map[bool]string{true: "failed", false: "kept"}[len(lost) > 0], f.Action, f.Path)
			}
			assert.Empty(t, a.housekeepingKeys("leases/"))
			a.expectRun(0, orphans, "--auto-purge", "--unsafe-trust-grq", "slc")
		})
	}
}

func TestRun_ASignalDuringTheScanStillReports(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	toDelete := a.abandon(longAgo, slcFolder+"ORPHAN")
	isListing := func(call *testenv.Call) bool { return call.Operation() == "ListObjectsV2" }
	outcome := a.runWithHook(isListing, func(call *testenv.Call, running *process) {
		running.Signal(syscall.SIGTERM)
		<-call.Request.Context().Done() // The process cancels the request once it has handled the signal.
	}, "--auto-purge", "--json")
	assert.Equal(t, 1, outcome.Code)
	run := parseRun(t, outcome)
	assert.Equal(t, "interrupted", run.State)
	assert.Len(t, run.Reports, 1)
	assert.Subset(t, a.dataKeys(), toDelete)
}

func TestPurge_AFailedKeyKeepsTheMarkers(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	toDelete := a.put(longAgo, slcFolder+"EASY"+osakaLock)
	stuck := a.abandon(longAgo, slcFolder+"STUCK")
	toDelete = append(toDelete, a.put(longAgo, slcFolder+"STUCK/STUCK.dataset.json", slcFolder+"STUCK/input/input.dataset.json")...)
	a.proxyS3(func(call *testenv.Call) {
		if isDeleteOf(call, "STUCK/data.h5") {
			failKeys(call, "AccessDenied")
		}
	})
	run := a.expectRun(1, toDelete, "--auto-purge")
	assert.Equal(t, map[string]string{"EASY": "abandoned deleted", "STUCK": "abandoned failed"}, run.verdicts())
	assert.Contains(t, run.find("STUCK").BlockedBy, "STUCK/data.h5: api error AccessDenied")

	var slowed atomic.Bool
	a.proxyS3(func(call *testenv.Call) {
		if isDeleteOf(call, "") && !slowed.Swap(true) {
			failKeys(call, "SlowDown")
		}
	})
	a.expectRun(0, stuck, "--auto-purge")
}

func TestPurge_ADeleteThatDidNothingIsNotReportedAsDone(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	lock := a.put(longAgo, slcFolder+"ORPHAN"+osakaLock)[0]
	a.proxyS3(func(call *testenv.Call) {
		if isDeleteOf(call, "") {
			call.Fail(http.StatusOK, "<DeleteResult><Deleted><Key>"+lock+"</Key></Deleted></DeleteResult>")
		}
	})
	assert.Contains(t, a.expectRun(1, nil, "--auto-purge").find("ORPHAN").BlockedBy, "is still there")
}

func TestPurge_SendsContentMD5(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.proxyS3(func(call *testenv.Call) {
		digest := md5.Sum(call.Body)
		if call.Operation() == "DeleteObjects" && call.Request.Header.Get("Content-MD5") != base64.StdEncoding.EncodeToString(digest[:]) {
			call.FailS3(http.StatusBadRequest, "MissingContentMD5")
		}
	})
	a.expectRun(0, a.abandon(longAgo, slcFolder+"ORPHAN"), "--auto-purge")
}

func TestPurge_TwoConcurrentPurges(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	live := a.dataKeys()
	a.abandon(longAgo, slcFolder+"ORPHAN")
	otherType := a.abandon(longAgo, "datasets/ifg/v1/2015/06/05/ELSEWHERE")
	deleting := make(chan struct{})
	proceed := make(chan struct{})
	a.beforeRequest(func(call *testenv.Call) bool { return isDeleteOf(call, "") }, func() {
		close(deleting)
		<-proceed
	})
	first := a.Start(a.command("run", "--auto-purge", "--dataset-type", "slc")...)
	<-deleting
	a.removeProxies()

	assert.Contains(t, a.expectRun(3, nil, "--auto-purge").refusals(), "another purge")
	a.expectRun(0, otherType, "--auto-purge", "--dataset-type", "ifg")
	waiting := make(chan struct{})
	a.afterScan(func() { close(waiting) })
	second := a.Start(a.command("run", "--auto-purge", "--lease-wait", "2m", "--json")...)
	<-waiting
	close(proceed)

	assert.Equal(t, 0, first.Wait().Code)
	assert.Equal(t, map[string]string{"ORPHAN": "abandoned kept"}, parseRun(t, second.Wait()).verdicts())
	assert.Equal(t, live, a.dataKeys())
}
