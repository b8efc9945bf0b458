package purge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Holder is one process's claim to a lock that is kept in storage.
type Holder interface {
	// Take fails with ErrLocked if somebody else holds the lock.
	Take(ctx context.Context) error
	// Keep renews the lock until ctx ends, and calls lose if it cannot.
	Keep(ctx context.Context, lose context.CancelCauseFunc)
	// Release removes whatever Take has written, also after it failed.
	Release(ctx context.Context)
}

// Hold is Lock.Acquire for a Holder. It waits this long for another holder.
func Hold(ctx context.Context, h Holder, wait time.Duration) (context.Context, func(), error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, min(wait/4, 15*time.Second)
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := h.Take(ctx)
		if err != nil {
			h.Release(ctx)
		}
		if err != nil && !errors.Is(err, ErrLocked) {
			err = backoff.Permanent(fmt.Errorf("take the lock: %w", err))
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(wait))
	if err != nil {
		return nil, nil, err
	}

	held, lose := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		h.Keep(held, lose)
	}()
	return held, func() {
		lose(context.Canceled)
		<-stopped
		h.Release(ctx)
	}, nil
}
