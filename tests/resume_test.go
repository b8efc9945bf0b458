package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// killPurgeAt kills an unattended purge just before it deletes a key with this text.
func (a *archive) killPurgeAt(text string, more ...string) {
	a.killRunAt(func(call *testenv.Call) bool { return isDeleteOf(call, text) }, append(more, "--auto-purge")...)
	a.removeLeases()
}

func TestResume_OnlyWhatThePurgeItselfBegan(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.abandonNearlyComplete(slcFolder + "WHOLE")
	a.killPurgeAt("WHOLE")
	a.bucket.Delete(keys[2])
	assert.Equal(t, "unindexed review", a.expectRun(0, nil, "--auto-purge").verdicts()["WHOLE"], "an operator has removed the lock")
}

func TestResume_KeepsBothPartsInTheTrashForTheNewPeriod(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.abandonNearlyComplete(slcFolder + "X")
	a.killPurgeAt("data.h5", "--trash-for", "1s")
	waitForTrashToExpire()
	a.expectRun(0, nil, "--auto-purge", "--exclude", "X")
	dir := a.expectRun(0, keys[1:], "--auto-purge").Reports[0].Dir
	a.Expect(0, "restore", dir)
	assert.Subset(t, a.dataKeys(), keys)
}

func TestResume_ARestoreFailsWithoutTheFirstJournal(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		keys := a.abandonNearlyComplete(slcFolder + "X")
		a.killPurgeAt("data.h5")
		first := a.housekeepingKeys("journals/")
		dir := a.expectRun(0, keys[1:], "--auto-purge").Reports[0].Dir
		a.bucket.Put(first[len(first)-1], "{", 0)
		assert.Contains(t, a.Expect(1, "restore", dir).Stdout, "is missing or damaged")
	})
}

func TestApply_FinishesAKilledApply(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		toDelete := a.upload(longAgo, slcFolder+"WHOLE")
		everything := a.dataKeys()
		reviewed := a.expectRun(0, nil).Reports[0].Dir
		a.killCommandAt(func(call *testenv.Call) bool { return isDeleteOf(call, "data.h5") }, "apply", reviewed, "--auto-purge")
		require.Equal(t, toDelete[:1], without(everything, a.dataKeys()))

		a.expectRun(0, nil, "--auto-purge", "--exclude", "WHOLE")
		require.Len(t, a.housekeepingKeys("unfinished/"), 1, "the note is kept while anything is partly deleted")
		applied := a.expectDeleting(0, toDelete, "apply", reviewed, "--auto-purge")
		assert.Empty(t, a.housekeepingKeys("unfinished/"))
		a.Expect(0, "restore", applied.Reports[0].Dir)
		assert.Equal(t, everything, a.dataKeys())
	})
}

func TestApply_DoesNotFinishWhatHasGrownSince(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.upload(longAgo, slcFolder+"WHOLE")
	reviewed := a.expectRun(0, nil).Reports[0].Dir
	a.killCommandAt(func(call *testenv.Call) bool { return isDeleteOf(call, "data.h5") }, "apply", reviewed, "--auto-purge")
	a.put(longAgo, slcFolder+"WHOLE/unreviewed.h5")
	a.expectDeleting(0, nil, "apply", reviewed, "--auto-purge")
	a.expectRun(0, nil, "--auto-purge")
}
