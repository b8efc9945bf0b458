// Package parallel runs many small tasks on a fixed number of goroutines.
package parallel

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each calls task for every index from 0 to count-1, with at most concurrency calls in parallel. The concurrency must
// be at least 1. Once a call fails or ctx ends, Each cancels the context of the running calls and starts no more.
// It waits for the running calls and returns the first error.
func Each(ctx context.Context, concurrency, count int, task func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var started atomic.Int64
	for range min(count, concurrency) {
		group.Go(func() error {
			for {
				i := int(started.Add(1)) - 1
				if i >= count {
					return nil
				}
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := task(ctx, i); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// Serialize wraps visit for use by several goroutines, so that its calls never overlap.
// Once visit has failed, the wrapper returns that error without calling visit again.
func Serialize[T any](visit func(T) error) func(T) error {
	var mu sync.Mutex
	var err error
	return func(value T) error {
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			err = visit(value)
		}
		return err
	}
}
