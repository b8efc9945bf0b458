package tests

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

func TestPutBack_ForAPublisherInsideTheWindow(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		live := a.dataKeys()
		keys := a.abandonNearlyComplete(slcFolder + "RACED")
		a.beforeRequest(func(call *testenv.Call) bool { return isDeleteOf(call, osakaLock) }, func() { a.index(slcFolder + "RACED") })

		outcome := a.Expect(1, a.command("run", "--auto-purge")...)
		assert.Contains(t, outcome.Stdout, "RACED: PUBLISHED WHILE IT WAS BEING DELETED")
		assert.ElementsMatch(t, keys[:2], without(a.dataKeys(), live), "the lock does not come back")
		assert.Empty(t, a.expectRun(0, nil, "--auto-purge").Findings)
	})
}

func TestPutBack_ARoleThatMayNotWritePrintsTheCommand(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		live := a.dataKeys()
		keys := a.abandonNearlyComplete(slcFolder + "RACED")
		other := a.abandonNearlyComplete(slcFolder + "OTHER")
		publish := sync.OnceFunc(func() { a.bucket.Put(keys[0], "new", 0) })
		a.proxyS3(func(call *testenv.Call) {
			if isDeleteOf(call, "data.h5") {
				publish()
			} else if writesDatasets(call) {
				call.FailS3(403, "AccessDenied")
			}
		})
		output := a.Expect(1, a.command("run", "--auto-purge")...).Stdout
		require.Equal(t, keys[:1], without(a.dataKeys(), live))

		a.runPrintedRestore(0, strings.ReplaceAll(output, a.s3URL, a.bucket.Endpoint))
		assert.ElementsMatch(t, keys[:2], without(a.dataKeys(), live), "neither the lock nor %q", other)
		assert.Equal(t, "new", a.bucket.Get(keys[0]))
	})
}

func TestPutBack_ADatasetDeletedWithoutProofThatIsIndexedAgain(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		live := a.dataKeys()
		wanted := a.upload(longAgo, slcFolder+"BY_URL", slcFolder+"BY_ID")
		a.put(longAgo, slcFolder+"BY_URL/_publish.context.json")
		a.upload(longAgo, slcFolder+"WASTE", slcFolder+"PUBLISHED_AGAIN")
		a.abandonNearlyComplete(slcFolder + "PROVEN")
		a.reviewAndApply(0, without(a.dataKeys(), live), "--trash-for", "1s", "--unsafe-trust-grq", "slc")
		waitForTrashToExpire()
		a.index(slcFolder+"BY_URL", slcFolder+"PROVEN", slcFolder+"PUBLISHED_AGAIN")
		a.grq.Add(slcIndex, testenv.Doc{ID: "BY_ID", Version: "v1"})
		live = append(live, a.put(0, slcFolder+"PUBLISHED_AGAIN/other.h5")...)

		assert.Regexp(t, `scrubber restore \S+ --only \S+BY_ID --only \S+BY_URL --s3`, a.expectRun(0, nil).warnings())
		a.deny(writesDatasets)
		denied := a.expectRun(1, nil, "--auto-purge")
		assert.Contains(t, denied.warnings(), "scrubber restore")
		assert.Equal(t, "unindexed failed", denied.verdicts()["BY_URL"])

		a.removeProxies()
		run := parseRun(t, a.Expect(1, a.command("run", "--auto-purge", "--json")...))
		assert.Equal(t, map[string]string{"BY_URL": "unindexed put_back", "BY_ID": "unindexed put_back", "PROVEN": "missing kept"}, run.verdicts())
		assert.ElementsMatch(t, wanted, without(a.dataKeys(), live), "no marker, and nothing of the others")
		assert.Empty(t, a.expectRun(0, nil, "--auto-purge").warnings())
		assert.Empty(t, a.trashed())
	})
}

func TestPutBack_TheTrashIsKeptWhileAnIndexIsClosed(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.upload(longAgo, slcFolder+"WHOLE")
	a.reviewAndApply(0, keys, "--trash-for", "1s")
	waitForTrashToExpire()
	a.grq.Add("old", a.document(slcFolder+"WHOLE"))
	a.grq.Close("old")
	assert.Contains(t, a.expectRun(0, nil, "--auto-purge").warnings(), "its trash stays")
	assert.ElementsMatch(t, keys, a.trashed())
}

func TestPutBack_SparesWhatThePublisherWritesMeanwhile(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.abandonNearlyComplete(slcFolder + "RACED")
	publish := sync.OnceFunc(func() { a.put(0, slcFolder+"RACED/first.h5") })
	publishMore := sync.OnceFunc(func() { a.bucket.Put(keys[1], "new", 0) })
	a.proxyS3(func(call *testenv.Call) {
		if isDeleteOf(call, osakaLock) {
			publish()
		} else if startsRestoring(call) {
			publishMore()
		}
	})
	assert.Contains(t, a.Expect(1, a.command("run", "--auto-purge")...).Stdout, "was put back (1)")
	assert.Equal(t, "new", a.bucket.Get(keys[1]))
}

func TestPutBack_LaterRunsWarnOfAnUnfinishedPutBack(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed=", killed), func(t *testing.T) {
			t.Parallel()
			a := newHealthyArchive(t)
			live := a.dataKeys()
			keys := a.abandonNearlyComplete(slcFolder + "RACED")
			publish := sync.OnceFunc(func() {
				a.bucket.Put(keys[0], "new", 0)
				a.index(slcFolder + "RACED")
			})
			putsBack := func(call *testenv.Call) bool {
				if isDeleteOf(call, osakaLock) {
					publish()
				}
				return writesDatasets(call)
			}
			if killed {
				a.killRunAt(putsBack, "--auto-purge", "--trash-for", "1s")
				a.removeLeases()
			} else {
				a.deny(putsBack)
				a.Expect(1, a.command("run", "--auto-purge", "--trash-for", "1s")...)
				a.removeProxies()
			}
			waitForTrashToExpire()
			a.expectRun(0, nil, "--auto-purge")

			a.runPrintedRestore(0, a.expectRun(0, nil, "--auto-purge").warnings())
			assert.ElementsMatch(t, keys[:2], without(a.dataKeys(), live))
			a.expectRun(0, nil, "--auto-purge")
			assert.Empty(t, a.expectRun(0, nil).warnings())
			assert.Empty(t, a.trashed())
		})
	}
}

func TestPutBack_NotForAnotherDeleter(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.abandonNearlyComplete(slcFolder + "X")
	var done atomic.Bool
	a.proxyS3(func(call *testenv.Call) {
		if isDeleteOf(call, "dataset.json") && !done.Swap(true) {
			a.bucket.Delete(keys[1])
			a.bucket.Delete(keys[2])
			// A confirmation is reused for five seconds. Waiting longer makes the next phase check again.
			time.Sleep(6 * time.Second)
		}
	})
	assert.Contains(t, a.expectRun(1, keys, "--auto-purge").find("X").BlockedBy, "was removed by somebody else, while")
}

func TestPutBack_IgnoresTheGRQOfAnotherVenue(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	live := a.dataKeys()
	a.reviewAndApply(0, a.upload(longAgo, slcFolder+"X"))
	otherVenue := testenv.NewGRQ(t)
	for _, id := range append(numbered("GOOD", 8), "X") {
		otherVenue.Add(slcIndex, testenv.Doc{ID: id, Version: "v1", URLs: []string{"s3://sister/" + slcFolder + id}})
	}
	a.grq = otherVenue
	a.grqURL = otherVenue.URL
	assert.Contains(t, a.expectRun(0, nil, "--auto-purge").warnings(), "its trash stays")
	assert.Equal(t, live, a.dataKeys())
}

func TestPutBack_IsForgottenOnceALaterPurgeHasRemovedTheFolder(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.abandonNearlyComplete(slcFolder + "RACED")
	publish := sync.OnceFunc(func() { a.bucket.Put(keys[0], "new", 0) })
	a.deny(func(call *testenv.Call) bool {
		if isDeleteOf(call, osakaLock) {
			publish()
		}
		return writesDatasets(call)
	})
	a.Expect(1, a.command("run", "--auto-purge", "--trash-for", "1s")...)
	a.removeProxies()
	waitForTrashToExpire()

	a.bucket.Delete(keys[0])
	a.expectRun(0, a.put(longAgo, slcFolder+"RACED/retry.h5"+osakaLock), "--auto-purge", "--trash-for", "0s")
	assert.Empty(t, a.expectRun(0, nil, "--auto-purge").warnings())
	assert.Empty(t, a.trashed())
}
