package purge

import (
	"context"

	"scrubber/internal/parallel"
)

// eachUntilError calls do for the items in parallel. After an error, or once ctx has ended, it starts no further call.
// Calls in progress are not cancelled, so that the outcome of every delete request is known.
func eachUntilError[T any](ctx context.Context, concurrency int, items []T, do func(T) error) error {
	err := parallel.Each(ctx, concurrency, len(items), func(_ context.Context, i int) error { return do(items[i]) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// forEach calls do for every item in parallel. It continues after ctx has ended, so that each item gets an outcome.
func forEach[T any](ctx context.Context, concurrency int, items []T, do func(T)) {
	_ = eachUntilError(context.WithoutCancel(ctx), concurrency, items, func(item T) error {
		do(item)
		return nil
	})
}
