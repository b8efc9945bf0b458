// Package ctxutil has the two context helpers that the standard library lacks.
package ctxutil

import (
	"context"
	"time"
)

// WithGrace returns a context that ends one grace period after ctx does. Use it for work that must still
// be done after an interrupt, such as releasing a lock.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return extended, func() {
		stop()
		cancel()
	}
}

// Sleep waits for delay, or until ctx ends. It returns the cause of ctx, which is nil unless ctx has ended.
func Sleep(ctx context.Context, delay time.Duration) error {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
