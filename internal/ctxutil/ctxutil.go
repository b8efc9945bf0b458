// Package ctxutil has the two context helpers that the standard library lacks.
package ctxutil

import (
	"context"
	"time"
)

// WithGrace returns a context that ends one grace period after ctx does. It is for the work that must follow
// an interrupt, such as releasing a lock.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

// Sleep waits for delay, or until ctx ends. It returns the cause if ctx has ended.
func Sleep(ctx context.Context, delay time.Duration) error {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
