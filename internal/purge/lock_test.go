package purge

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/store"
)

// The term is not a multiple of the interval, so that the deadline and a renewal never fall on the same instant.
const (
	fakeRenewEvery = 10 * time.Second
	fakeTerm       = 35 * time.Second
)

// fakeHolder always gets the lock. Its renewals call renew.
type fakeHolder struct {
	renew     func(ctx context.Context) error
	renewedAt time.Time
	released  bool
}

func (h *fakeHolder) Take(context.Context) error {
	h.renewedAt = time.Now()
	return nil
}

func (h *fakeHolder) Renew(ctx context.Context) error {
	if err := h.renew(ctx); err != nil {
		return err
	}
	h.renewedAt = time.Now()
	return nil
}

func (h *fakeHolder) RenewBy() time.Time { return h.renewedAt.Add(fakeTerm) }

func (h *fakeHolder) Release(context.Context) { h.released = true }

// renewals returns a renew function that gives the results in turn, and then repeats the last one.
func renewals(results ...error) func(context.Context) error {
	return func(context.Context) error {
		result := results[0]
		if len(results) > 1 {
			results = results[1:]
		}
		return result
	}
}

func TestHold_EndsTheContextWhenTheLockIsLost(t *testing.T) {
	timeout := errors.New("timeout")
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	tests := map[string]struct {
		renew func(context.Context) error
		after time.Duration
		cause string
	}{
		"the file is overwritten":      {renewals(nil, store.ErrChanged), 2 * fakeRenewEvery, "the lock was lost"},
		"the file is removed":          {renewals(fs.ErrNotExist), fakeRenewEvery, "the lock was lost"},
		"every renewal fails":          {renewals(timeout), fakeTerm, "the lock could not be renewed"},
		"a renewal hangs":              {hang, fakeTerm, "the lock could not be renewed"},
		"a success moves the deadline": {renewals(timeout, nil, timeout), 2*fakeRenewEvery + fakeTerm, "could not be renewed"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				holder := &fakeHolder{renew: test.renew}
				lockCtx, release, err := Hold(t.Context(), holder, HoldOptions{Name: "the lock", RenewEvery: fakeRenewEvery})
				require.NoError(t, err)

				<-lockCtx.Done()
				assert.Equal(t, test.after, time.Since(start))
				assert.ErrorContains(t, context.Cause(lockCtx), test.cause)
				assert.NotErrorIs(t, context.Cause(lockCtx), fs.ErrNotExist, "a cancelled request must not look like a missing key")
				release()
				assert.True(t, holder.released)
			})
		})
	}
}
