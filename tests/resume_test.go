package tests

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// killPurgeAt kills an unattended purge just before it deletes a key with this text.
func (a *archive) killPurgeAt(text string, more ...string) {
	a.killAt(os.Kill, func(call *testenv.Call) bool { return deletes(call, text) }, append(more, "--auto-purge")...)
	a.removeLeases()
}

func TestResume_OnlyWhatThePurgeItselfBegan(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.torn(slcFolder + "WHOLE")
	a.killPurgeAt("WHOLE")
	a.bucket.Delete(keys[2])
	assert.Equal(t, "unindexed review", a.scan(0, nil, "--auto-purge").verdicts()["WHOLE"], "an operator has removed the lock")
}

func TestResume_KeepsBothPartsInTheTrashForTheNewPeriod(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	keys := a.torn(slcFolder + "X")
	a.killPurgeAt("data.h5", "--trash-for", "1s")
	time.Sleep(2 * time.Second)
	a.scan(0, nil, "--auto-purge", "--exclude", "X")
	dir := a.scan(0, keys[1:], "--auto-purge").Reports[0].Dir
	a.Expect(0, "restore", dir)
	assert.Subset(t, a.dataKeys(), keys)
}

func TestResume_ARestoreFailsWithoutTheFirstJournal(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		keys := a.torn(slcFolder + "X")
		a.killPurgeAt("data.h5")
		first := a.ownKeys("journals/")
		dir := a.scan(0, keys[1:], "--auto-purge").Reports[0].Dir
		a.bucket.Put(first[len(first)-1], "{", 0)
		assert.Contains(t, a.Expect(1, "restore", dir).Stdout, "is missing or damaged")
	})
}

func (a *archive) killCommandAt(matches func(*testenv.Call) bool, args ...string) {
	a.t.Helper()
	outcome := a.signalAt(os.Kill, matches, func() []string { return append(args, "--s3-endpoint", a.s3URL) })
	require.Negative(a.t, outcome.Code, outcome)
	a.removeLeases()
}

func TestApply_FinishesWhatAStoppedOneHasBegun(t *testing.T) {
	onEachBucket(t, func(t *testing.T, a *archive) {
		victims := a.upload(longAgo, slcFolder+"WHOLE")
		everything := a.dataKeys()
		reviewed := a.scan(0, nil).Reports[0].Dir
		a.killCommandAt(func(call *testenv.Call) bool { return deletes(call, "data.h5") }, "apply", reviewed, "--auto-purge")
		require.Equal(t, victims[:1], without(everything, a.dataKeys()))

		a.scan(0, nil, "--auto-purge", "--exclude", "WHOLE")
		require.Len(t, a.ownKeys("unfinished/"), 1, "the note stays while anything is half deleted")
		applied := a.expectLosing(0, victims, "apply", reviewed, "--auto-purge")
		assert.Empty(t, a.ownKeys("unfinished/"))
		a.Expect(0, "restore", applied.Reports[0].Dir)
		assert.Equal(t, everything, a.dataKeys())
	})
}

func TestApply_DoesNotFinishWhatHasGrownSince(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.upload(longAgo, slcFolder+"WHOLE")
	reviewed := a.scan(0, nil).Reports[0].Dir
	a.killCommandAt(func(call *testenv.Call) bool { return deletes(call, "data.h5") }, "apply", reviewed, "--auto-purge")
	a.put(longAgo, slcFolder+"WHOLE/unreviewed.h5")
	a.expectLosing(0, nil, "apply", reviewed, "--auto-purge")
	a.scan(0, nil, "--auto-purge")
}
