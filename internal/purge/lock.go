package purge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/cenkalti/backoff/v5"

	"scrubber/internal/store"
)

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("locked")

// Lock excludes other purges.
type Lock interface {
	// Acquire returns a context that ends if the lock is lost, and a function that releases the lock.
	// If another process holds the lock, the error wraps ErrLocked and names that process.
	Acquire(ctx context.Context) (lockCtx context.Context, release func(), err error)
}

// Holder reads and writes the files of a lock that is kept in storage. Hold calls its methods one at a time.
type Holder interface {
	// Take makes one attempt to take the lock. It fails with ErrLocked if another process holds the lock.
	Take(ctx context.Context) error
	// Renew extends the lock. An error that matches store.ErrChanged or fs.ErrNotExist means that the lock is lost.
	// After any other error, Renew is called again at the next interval.
	Renew(ctx context.Context) error
	// RenewBy returns the time at which the lock must be given up, unless it is renewed first.
	RenewBy() time.Time
	// Release removes whatever Take has written. It is also called after Take has failed.
	Release(ctx context.Context)
}

// HoldOptions describe a lock to Hold.
type HoldOptions struct {
	// Name is what errors call the lock, such as "the lease".
	Name string
	// Wait is how long to keep trying while another process holds the lock.
	Wait time.Duration
	// RenewEvery is the interval between renewals.
	RenewEvery time.Duration
}

// Hold implements Lock.Acquire for a Holder: it takes the lock, and renews it in the background until it is released.
func Hold(ctx context.Context, holder Holder, options HoldOptions) (context.Context, func(), error) {
	if err := takeWithRetries(ctx, holder, options.Wait); err != nil {
		return nil, nil, err
	}
	lockCtx, cancel := context.WithCancelCause(ctx)
	renewalsStopped := make(chan struct{})
	go func() {
		defer close(renewalsStopped)
		keepRenewing(lockCtx, cancel, holder, options)
	}()
	release := func() {
		cancel(context.Canceled)
		<-renewalsStopped
		holder.Release(ctx)
	}
	return lockCtx, release, nil
}

func takeWithRetries(ctx context.Context, holder Holder, wait time.Duration) error {
	take := func() (struct{}, error) {
		err := holder.Take(ctx)
		if err == nil {
			return struct{}{}, nil
		}
		holder.Release(ctx)
		if errors.Is(err, ErrLocked) {
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(fmt.Errorf("take the lock: %w", err))
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 50 * time.Millisecond
	pauses.MaxInterval = min(wait/4, 15*time.Second)
	_, err := backoff.Retry(ctx, take, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(wait))
	return err
}

// keepRenewing renews the lock until ctx ends. It calls cancel if the lock is lost, or is not renewed in time.
func keepRenewing(ctx context.Context, cancel context.CancelCauseFunc, holder Holder, options HoldOptions) {
	// The deadline has a timer of its own, so that it also fires while a renewal hangs.
	deadline := time.AfterFunc(time.Until(holder.RenewBy()), func() {
		cancel(errors.New(options.Name + " could not be renewed"))
	})
	defer deadline.Stop()
	ticker := time.NewTicker(options.RenewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := holder.Renew(ctx)
		if errors.Is(err, store.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
			// Do not wrap err. Cancelled requests return this cause, and must not appear to have found a key missing.
			cancel(errors.New(options.Name + " was lost to somebody else: " + err.Error()))
		}
		deadline.Reset(time.Until(holder.RenewBy()))
	}
}
