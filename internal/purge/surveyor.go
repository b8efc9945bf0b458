package purge

import (
	"context"
	"errors"

	"scrubber/internal/finding"
	"scrubber/internal/store"
)

// Surveyor is what the purge asks of whoever made the plan.
type Surveyor interface {
	// Confirm looks at storage and at the source of truth afresh, under the lock, and returns one Order
	// for each finding. It may be asked about a finding again, and about two groups at once.
	// An error ends the purge.
	Confirm(ctx context.Context, group []*finding.Finding) ([]Order, error)
}

// Order is the result of a fresh look at one finding.
type Order struct {
	// Keep, if set, is why the finding stays after all.
	Keep string
	// Waves are the exact objects to delete. A wave starts only if all of the earlier ones went.
	Waves [][]store.Object
	// Upload is a multipart upload to abort.
	Upload *store.Upload
	// Before, if set, runs before the first delete, to write a receipt for instance. An error keeps the data.
	Before func(ctx context.Context) error
}

// Watcher is a Surveyor whose writers do not honour the lock, so that it must look again after deleting.
type Watcher interface {
	// LookAgain returns, for each finding that lost objects, an alarm if a writer turned up meanwhile, else "".
	LookAgain(ctx context.Context, group []*finding.Finding) ([]string, error)
}

// ErrLocked means that somebody else holds the lock.
var ErrLocked = errors.New("locked")

// Lock keeps other purgers away.
type Lock interface {
	// Acquire returns a context that ends if the lock is lost, and the function that gives the lock back.
	// If somebody else holds it, the error wraps ErrLocked and names them.
	Acquire(ctx context.Context) (held context.Context, release func(), err error)
}
