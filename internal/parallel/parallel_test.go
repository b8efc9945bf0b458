package parallel

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestEach_RunsEveryIndexOnceWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := make([]int, 10)
		var started atomic.Int64
		release := make(chan struct{})
		done := make(chan error)
		go func() {
			done <- Each(t.Context(), 3, len(calls), func(_ context.Context, i int) error {
				started.Add(1)
				<-release
				calls[i]++
				return nil
			})
		}()
		synctest.Wait()
		assert.EqualValues(t, 3, started.Load())

		close(release)
		assert.NoError(t, <-done)
		assert.Equal(t, slices.Repeat([]int{1}, 10), calls)
	})
}

func TestEach_StopsAtTheFirstError(t *testing.T) {
	failure := errors.New("failure")
	var started, finished atomic.Int64
	firstIsRunning := make(chan struct{})
	err := Each(t.Context(), 2, 100, func(ctx context.Context, i int) error {
		started.Add(1)
		defer finished.Add(1)
		if i == 0 {
			close(firstIsRunning)
			<-ctx.Done()
			return nil
		}
		<-firstIsRunning
		return failure
	})
	assert.ErrorIs(t, err, failure)
	assert.EqualValues(t, 2, started.Load())
	assert.EqualValues(t, 2, finished.Load())
}

func TestEach_StartsNothingAfterTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	task := func(context.Context, int) error { return errors.New("a task was started") }
	assert.ErrorIs(t, Each(ctx, 2, 5, task), context.Canceled)
	assert.NoError(t, Each(ctx, 2, 0, task))
}

func TestSerialize_MakesNoCallAfterAnError(t *testing.T) {
	full := errors.New("full")
	calls := 0
	visit := Serialize(func(int) error {
		calls++
		if calls == 50 {
			return full
		}
		return nil
	})
	var failed atomic.Int64
	err := Each(t.Context(), 8, 100, func(_ context.Context, i int) error {
		if errors.Is(visit(i), full) {
			failed.Add(1)
		}
		return nil
	})
	assert.NoError(t, err)
	assert.Equal(t, 50, calls)
	assert.EqualValues(t, 51, failed.Load())
}
