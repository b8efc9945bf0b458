package tests

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// writesDatasets matches what the purge policy denies: a write outside the scrubber's folder, and the lifting of a delete marker.
func writesDatasets(call *testenv.Call) bool {
	return (call.Operation() == "CopyObject" || call.Operation() == "DeleteObject") && !strings.HasPrefix(call.Key(), ".scrubber/")
}

func TestPutBack_ForAPublisherInsideTheWindow(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		live, keys := a.dataKeys(), a.torn(slcFolder+"RACED")
		a.before(func(call *testenv.Call) bool { return deletes(call, osakaLock) }, func() { a.index(slcFolder + "RACED") })

		outcome := a.Expect(1, a.command("run", "--auto-purge")...)
		assert.Contains(t, outcome.Stdout, "RACED: PUBLISHED WHILE IT WAS BEING DELETED")
		assert.ElementsMatch(t, keys[:2], without(a.dataKeys(), live), "the lock does not come back")
		assert.Empty(t, a.scan(0, nil, "--auto-purge").Findings)
	})
}

func TestPutBack_ARoleThatMayNotWritePrintsTheCommand(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		live, keys := a.dataKeys(), a.torn(slcFolder+"RACED")
		other := a.torn(slcFolder + "OTHER")
		publish := sync.OnceFunc(func() { a.bucket.Put(keys[0], "new", 0) })
		a.onS3(func(call *testenv.Call) {
			if deletes(call, "data.h5") {
				publish()
			} else if writesDatasets(call) {
				call.FailS3(403, "AccessDenied")
			}
		})
		output := a.Expect(1, a.command("run", "--auto-purge")...).Stdout
		require.Equal(t, keys[:1], without(a.dataKeys(), live))

		a.runPrinted(0, strings.ReplaceAll(output, a.s3URL, a.bucket.Endpoint))
		assert.ElementsMatch(t, keys[:2], without(a.dataKeys(), live), "neither the lock nor %q", other)
		assert.Equal(t, "new", a.bucket.Get(keys[0]))
	})
}

func TestPutBack_WhatWentWithoutProofAndHasADocumentAgain(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		live := a.dataKeys()
		wanted := a.upload(longAgo, slcFolder+"BY_URL", slcFolder+"BY_ID")
		a.put(longAgo, slcFolder+"BY_URL/_publish.context.json")
		a.upload(longAgo, slcFolder+"WASTE", slcFolder+"PUBLISHED_AGAIN")
		a.torn(slcFolder + "PROVEN")
		a.reviewAndApply(0, without(a.dataKeys(), live), "--trash-for", "1s", "--unsafe-trust-grq", "slc")
		time.Sleep(2 * time.Second)
		a.index(slcFolder+"BY_URL", slcFolder+"PROVEN", slcFolder+"PUBLISHED_AGAIN")
		a.grq.Add(slcIndex, testenv.Doc{ID: "BY_ID", Version: "v1"})
		live = append(live, a.put(0, slcFolder+"PUBLISHED_AGAIN/other.h5")...)

		assert.Regexp(t, `scrubber restore \S+ --only \S+BY_ID --only \S+BY_URL --s3`, a.scan(0, nil).warnings())
		a.deny(writesDatasets)
		denied := a.scan(1, nil, "--auto-purge")
		assert.Contains(t, denied.warnings(), "scrubber restore")
		assert.Equal(t, "unindexed failed", denied.verdicts()["BY_URL"])

		a.direct()
		run := parseScan(t, a.Expect(1, a.command("run", "--auto-purge", "--json")...))
		assert.Equal(t, map[string]string{"BY_URL": "unindexed put_back", "BY_ID": "unindexed put_back", "PROVEN": "missing kept"}, run.verdicts())
		assert.ElementsMatch(t, wanted, without(a.dataKeys(), live), "no marker, and nothing of the others")
		assert.Empty(t, a.scan(0, nil, "--auto-purge").warnings())
		assert.Empty(t, a.trashed())
	})
}

func TestPutBack_TheTrashStaysWhileGRQCannotTell(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.upload(longAgo, slcFolder+"WHOLE")
	a.reviewAndApply(0, keys, "--trash-for", "1s")
	time.Sleep(2 * time.Second)
	a.grq.Add("old", a.document(slcFolder+"WHOLE"))
	a.grq.Close("old")
	assert.Contains(t, a.scan(0, nil, "--auto-purge").warnings(), "its trash stays")
	assert.ElementsMatch(t, keys, a.trashed())
}

func TestPutBack_SparesWhatThePublisherWritesMeanwhile(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.torn(slcFolder + "RACED")
	publish := sync.OnceFunc(func() { a.put(0, slcFolder+"RACED/first.h5") })
	goOn := sync.OnceFunc(func() { a.bucket.Put(keys[1], "new", 0) })
	a.onS3(func(call *testenv.Call) {
		if deletes(call, osakaLock) {
			publish()
		} else if startsRestoring(call) {
			goOn()
		}
	})
	assert.Contains(t, a.Expect(1, a.command("run", "--auto-purge")...).Stdout, "was put back (1)")
	assert.Equal(t, "new", a.bucket.Get(keys[1]))
}

func TestPutBack_LaterRunsRememberOneThatDidNotHappen(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed=", killed), func(t *testing.T) {
			t.Parallel()
			a := newHealthyArchive(t)
			live, keys := a.dataKeys(), a.torn(slcFolder+"RACED")
			publish := sync.OnceFunc(func() { a.bucket.Put(keys[0], "new", 0); a.index(slcFolder + "RACED") })
			putsBack := func(call *testenv.Call) bool {
				if deletes(call, osakaLock) {
					publish()
				}
				return writesDatasets(call)
			}
			if killed {
				a.killAt(os.Kill, putsBack, "--auto-purge", "--trash-for", "1s")
				a.removeLeases()
			} else {
				a.deny(putsBack)
				a.Expect(1, a.command("run", "--auto-purge", "--trash-for", "1s")...)
				a.direct()
			}
			time.Sleep(2 * time.Second)
			a.scan(0, nil, "--auto-purge")

			a.runPrinted(0, a.scan(0, nil, "--auto-purge").warnings())
			assert.ElementsMatch(t, keys[:2], without(a.dataKeys(), live))
			a.scan(0, nil, "--auto-purge")
			assert.Empty(t, a.scan(0, nil).warnings())
			assert.Empty(t, a.trashed())
		})
	}
}

func TestPutBack_NotForAnotherDeleter(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.torn(slcFolder + "X")
	var met atomic.Bool
	a.onS3(func(call *testenv.Call) {
		if deletes(call, "dataset.json") && !met.Swap(true) {
			a.bucket.Delete(keys[1])
			a.bucket.Delete(keys[2])
			time.Sleep(6 * time.Second) // so that the next wave needs a new look
		}
	})
	assert.Contains(t, a.scan(1, keys, "--auto-purge").row("X").BlockedBy, "was removed by somebody else, while")
}

func TestPutBack_NotOnTheWordOfAnotherVenue(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	live := a.dataKeys()
	a.reviewAndApply(0, a.upload(longAgo, slcFolder+"X"))
	sister := testenv.NewGRQ(t)
	for _, id := range append(numbered("GOOD", 8), "X") {
		sister.Add(slcIndex, testenv.Doc{ID: id, Version: "v1", URLs: []string{"s3://sister/" + slcFolder + id}})
	}
	a.grq, a.grqURL = sister, sister.URL
	assert.Contains(t, a.scan(0, nil, "--auto-purge").warnings(), "its trash stays")
	assert.Equal(t, live, a.dataKeys())
}

func TestPutBack_IsForgottenOnceALaterPurgeHasRemovedTheFolder(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.torn(slcFolder + "RACED")
	publish := sync.OnceFunc(func() { a.bucket.Put(keys[0], "new", 0) })
	a.deny(func(call *testenv.Call) bool {
		if deletes(call, osakaLock) {
			publish()
		}
		return writesDatasets(call)
	})
	a.Expect(1, a.command("run", "--auto-purge", "--trash-for", "1s")...)
	a.direct()
	time.Sleep(2 * time.Second)

	a.bucket.Delete(keys[0])
	a.scan(0, a.put(longAgo, slcFolder+"RACED/retry.h5"+osakaLock), "--auto-purge", "--trash-for", "0s")
	assert.Empty(t, a.scan(0, nil, "--auto-purge").warnings())
	assert.Empty(t, a.trashed())
}
