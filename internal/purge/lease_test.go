package purge

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/s3scan"
)

func TestLease_OutlastsItsTermWhileItIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemoryStore()
		held, release, err := Lease{Store: m, Scope: FolderScope("a/")}.Acquire(t.Context())
		require.NoError(t, err)
		time.Sleep(3*leaseTerm + time.Second) // The extra second avoids the instant of a renewal.
		require.NoError(t, held.Err())

		_, _, err = Lease{Store: m, Scope: FolderScope("a/b/")}.Acquire(t.Context())
		assert.ErrorIs(t, err, ErrLocked)
		_, releaseOther, err := Lease{Store: m, Scope: FolderScope("a-2/")}.Acquire(t.Context())
		require.NoError(t, err)
		releaseOther()
		release()
		assert.Empty(t, m.keys(""))
	})
}

func TestLease_HasOneHolderAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemoryStore()
		m.onWrite = func(string) error { time.Sleep(20 * time.Millisecond); return nil }
		var holders atomic.Int32
		var purgers sync.WaitGroup
		for range 8 {
			purgers.Go(func() {
				_, release, err := Lease{Store: m, Wait: time.Hour}.Acquire(t.Context())
				if assert.NoError(t, err) {
					assert.EqualValues(t, 1, holders.Add(1))
					time.Sleep(time.Minute + 5*time.Second) // ends between two renewals
					holders.Add(-1)
					release()
				}
			})
		}
		purgers.Wait()
	})
}

func TestScope_OverlapsIfAndOnlyIfAKeyIsInBoth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"", "a", "b", "aa", "ab", "ba", "bb", "a/", "a/b"}
	word := func() string { return words[random.IntN(len(words))] }
	for range 5000 {
		a := s3scan.Range{Prefix: word(), After: word(), Until: word()}
		b := s3scan.Range{Prefix: word(), After: word(), Until: word()}
		shared := false
		for _, stem := range words {
			for _, end := range []string{"", "\x00", "/", "a", "z"} {
				shared = shared || a.Contains(stem+end) && b.Contains(stem+end)
			}
		}
		require.Equal(t, shared, Scope{a}.overlaps(Scope{b}), "%q %q", a, b)
	}
}
