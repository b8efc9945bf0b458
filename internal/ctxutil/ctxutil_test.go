package ctxutil

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWithGrace_EndsOneGracePeriodAfterItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		parent, cancelParent := context.WithTimeout(t.Context(), time.Hour)
		defer cancelParent()
		ctx, cancel := WithGrace(parent, time.Minute)
		defer cancel()
		<-ctx.Done()
		assert.Equal(t, time.Hour+time.Minute, time.Since(start))
	})
}

func TestWithGrace_CancelEndsItImmediately(t *testing.T) {
	ctx, cancel := WithGrace(t.Context(), time.Hour)
	assert.NoError(t, ctx.Err())
	cancel()
	assert.ErrorIs(t, ctx.Err(), context.Canceled)
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		cause := errors.New("lease lost")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
		defer cancel()

		assert.NoError(t, Sleep(ctx, time.Second))
		assert.Equal(t, time.Second, time.Since(start))
		assert.ErrorIs(t, Sleep(ctx, time.Hour), cause)
		assert.Equal(t, time.Minute, time.Since(start))
		assert.ErrorIs(t, Sleep(ctx, 0), cause)
	})
}
