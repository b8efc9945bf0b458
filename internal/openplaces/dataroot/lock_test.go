package dataroot

import (
	"context"
	"io/fs"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/sandbox"
	"scrubber/internal/store"
	"scrubber/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const foreign = "41@node:0123456789ab 2026-01-31T12:00:00Z"

// onBothStores passes a function that plants a foreign lock of some age.
func onBothStores(t *testing.T, test func(t *testing.T, s store.Store, plant func(key string, age time.Duration))) {
	t.Run("disk", func(t *testing.T) {
		s, err := store.OpenLocal(t.TempDir())
		require.NoError(t, err)
		test(t, s, func(key string, age time.Duration) {
			require.NoError(t, sandbox.WriteData(s.URL(), []sandbox.DataFile{{Key: key, Body: []byte(foreign), Age: age}}))
		})
	})
	t.Run("s3", func(t *testing.T) {
		bucket, connection := testenv.NewBucket(t), new(store.Connection)
		connection.Endpoint = bucket.Endpoint
		s, err := store.Open(t.Context(), connection, bucket.URL())
		require.NoError(t, err)
		test(t, s, func(key string, age time.Duration) { bucket.Put(key, foreign, age) })
	})
}

func lockOn(s store.Store, unit recipe.AdminID) Lock {
	return Lock{Store: s, Units: []recipe.AdminID{unit}, Wait: time.Millisecond}
}

func textOf(t *testing.T, s store.Store, key string) string {
	text, _, err := s.Read(t.Context(), key, maxLockSize)
	require.NoError(t, err)
	return string(text)
}

func TestOverlappingLocksExcludeEachOther(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store, _ func(string, time.Duration)) {
		units := []recipe.AdminID{recipe.Global, "US-NC", "US-NC-WA", "US-NC-WAR"}
		keys := []string{".openplaces.lock", ".openplaces.US-NC.lock", ".openplaces.US-NC-WA.lock", ".openplaces.US-NC-WAR.lock"}
		for i, first := range units {
			_, release, err := lockOn(s, first).Acquire(t.Context())
			require.NoError(t, err)
			assert.Regexp(t, `^\d+@.*:[0-9a-f]{12} \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$`, textOf(t, s, keys[i]))
			for j, second := range units {
				_, releaseSecond, err := lockOn(s, second).Acquire(t.Context())
				if siblings := i+j == 5; siblings {
					require.NoError(t, err)
					releaseSecond()
				} else {
					require.ErrorIs(t, err, purge.ErrLocked, "%q then %q", first, second)
				}
			}
			release()
			left, err := store.All(t.Context(), s, "")
			require.NoError(t, err)
			require.Empty(t, left)
		}
	})
}

func TestOneRivalAtATimeTakesOverAStaleLock(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store, plant func(string, time.Duration)) {
		plant(".openplaces.lock", 59*time.Minute)
		_, _, err := lockOn(s, "US").Acquire(t.Context())
		require.ErrorContains(t, err, "41@node")

		plant(".openplaces.lock", 61*time.Minute)
		var inside atomic.Int32
		var rivals sync.WaitGroup
		for _, unit := range []recipe.AdminID{"", "", "", "US", "US", "US-VT"} {
			rivals.Go(func() {
				_, release, err := Lock{Store: s, Units: []recipe.AdminID{unit}, Wait: time.Minute}.Acquire(t.Context())
				if assert.NoError(t, err) {
					assert.EqualValues(t, 1, inside.Add(1))
					time.Sleep(10 * time.Millisecond)
					inside.Add(-1)
					release()
				}
			})
		}
		rivals.Wait()
	})
}

func TestAHolderRefreshesItsLockAndNoticesItsLoss(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store, plant func(string, time.Duration)) {
		const key = ".openplaces.lock"
		lock := Lock{Store: s, StaleAfter: 8 * time.Second}
		held, release, err := lock.Acquire(t.Context())
		require.NoError(t, err)
		first, err := s.Stat(t.Context(), key)
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			now, err := s.Stat(t.Context(), key)
			return err == nil && now.ETag != first.ETag
		}, time.Minute, 20*time.Millisecond)
		require.NoError(t, held.Err())

		plant(key, 0)
		<-held.Done()
		require.ErrorContains(t, context.Cause(held), "was lost")
		release()
		assert.Equal(t, foreign, textOf(t, s, key), "a successor's lock is not ours to remove")
	})
}

func TestACancelledHolderStillReleases(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store, _ func(string, time.Duration)) {
		ctx, cancel := context.WithCancel(t.Context())
		_, release, err := lockOn(s, "US").Acquire(ctx)
		require.NoError(t, err)
		require.Contains(t, textOf(t, s, lockKey("US")), "@")
		cancel()
		release()
		_, err = s.Stat(t.Context(), lockKey("US"))
		assert.ErrorIs(t, err, fs.ErrNotExist)
	})
}
