package store_test

import (
	"bytes"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/store"
	"scrubber/internal/testenv"
	"scrubber/s3scan"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func openAt(t *testing.T, endpoint, location string) store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), &store.Connection{Connection: s3scan.Connection{Endpoint: endpoint}}, location)
	require.NoError(t, err)
	return s
}

func onEachStore(t *testing.T, test func(*testing.T, store.Store)) {
	t.Run("local", func(t *testing.T) { test(t, openAt(t, "", t.TempDir())) })
	t.Run("bucket", func(t *testing.T) {
		bucket := testenv.NewBucket(t)
		test(t, openAt(t, bucket.Endpoint, bucket.URL()))
	})
	t.Run("prefix", func(t *testing.T) {
		bucket := testenv.NewBucket(t)
		bucket.Put("root-2/a/f", "a neighbour", 0)
		test(t, openAt(t, bucket.Endpoint, bucket.URL()+"/root/"))
		assert.Equal(t, "a neighbour", bucket.Get("root-2/a/f"))
	})
}

func put(t *testing.T, s store.Store, key, body string) string {
	t.Helper()
	etag, err := s.Write(t.Context(), key, strings.NewReader(body), store.Condition{})
	require.NoError(t, err)
	return etag
}

func keysIn(t *testing.T, s store.Store, folder string) []string {
	t.Helper()
	objects, err := store.All(t.Context(), s, folder)
	require.NoError(t, err)
	var keys []string
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

func TestStore_ReadsWhatItWrote(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		etag := put(t, s, "a/f", "0123456789")
		body, object, err := s.Read(t.Context(), "a/f", 10)
		require.NoError(t, err)
		assert.Equal(t, "0123456789", string(body))
		assert.Equal(t, etag, object.ETag)
		assert.WithinDuration(t, s.Now(), object.Modified, time.Minute)
		_, _, err = s.Read(t.Context(), "a/f", 9)
		assert.ErrorContains(t, err, "limit")

		part := make([]byte, 3)
		require.NoError(t, s.ReadAt(t.Context(), "a/f", part, 7))
		assert.Equal(t, "789", string(part))
		assert.Error(t, s.ReadAt(t.Context(), "a/f", part, 8))
		for _, absent := range []string{"b", "a", "a/f/g"} {
			_, err = s.Stat(t.Context(), absent)
			assert.ErrorIs(t, err, fs.ErrNotExist, absent)
		}
	})
}

func TestStore_ListsAndDeletesExactKeys(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		toDelete := []string{"a/\x01", "a/ f", "a/f ", "a/x%20y", "a/雪&<"}
		toKeep := []string{"a-2/f", "a/f", "a/x y", "a/\uFFFD"}
		for _, key := range append(toDelete, toKeep...) {
			put(t, s, key, "x")
		}
		assert.Len(t, keysIn(t, s, "a/"), 8)
		assert.Empty(t, keysIn(t, s, "absent/"))
		for _, result := range s.Delete(t.Context(), append(toDelete, "absent", "a/x%20y")) {
			assert.Equal(t, store.Deletion{}, result)
		}
		assert.Equal(t, toKeep, keysIn(t, s, ""))
	})
}

func TestStore_OneConditionalWriterWins(t *testing.T) {
	onEachStore(t, func(t *testing.T, s store.Store) {
		race := func(condition store.Condition, base int) int32 {
			var winners atomic.Int32
			var writers sync.WaitGroup
			for i := range 6 {
				writers.Go(func() {
					if _, err := s.Write(t.Context(), "lock", strings.NewReader(strings.Repeat("x", base+i)), condition); err == nil {
						winners.Add(1)
					} else {
						assert.ErrorIs(t, err, store.ErrChanged)
					}
				})
			}
			writers.Wait()
			return winners.Load()
		}
		assert.EqualValues(t, 1, race(store.Condition{Absent: true}, 1))
		assert.EqualValues(t, 1, race(store.Condition{ETag: put(t, s, "lock", "")}, 10))
		assert.Equal(t, []string{"lock"}, keysIn(t, s, ""))
	})
}

func TestS3_AConditionalWriteSucceedsIfItsReplyIsLost(t *testing.T) {
	bucket := testenv.NewBucket(t)
	var lost atomic.Bool
	proxy := testenv.NewProxy(t, bucket.Endpoint, func(call *testenv.Call) {
		if call.Operation() == "PutObject" && !lost.Swap(true) {
			call.Forward()
			call.Drop()
		}
	})
	etag, err := openAt(t, proxy.URL, bucket.URL()).Write(t.Context(), "lock", strings.NewReader("mine"), store.Condition{Absent: true})
	require.NoError(t, err)
	assert.NotEmpty(t, etag)
}

func TestS3_WritesLargeBodiesInParts(t *testing.T) {
	bucket := testenv.NewBucket(t)
	s := openAt(t, bucket.Endpoint, bucket.URL())
	body := append(make([]byte, 64<<20), "end"...)
	_, err := s.Write(t.Context(), "large", bytes.NewReader(body), store.Condition{Absent: true})
	require.NoError(t, err)
	end := make([]byte, 3)
	require.NoError(t, s.ReadAt(t.Context(), "large", end, 64<<20))
	assert.Equal(t, "end", string(end))
	assert.Empty(t, bucket.Uploads())
}

func TestS3_SendsNoDeleteAfterSendBy(t *testing.T) {
	bucket := testenv.NewBucket(t)
	bucket.PutAll([]string{"batched", "single "}, 0)
	objects := []store.Object{{Key: "batched"}, {Key: "single "}}
	for _, result := range openAt(t, bucket.Endpoint, bucket.URL()).DeleteUnchanged(t.Context(), objects, time.Now()) {
		assert.ErrorContains(t, result.Err, "too old")
	}
	assert.Len(t, bucket.Keys(), 2)
}
