package purge

import (
	"context"
	"errors"

	"scrubber/finding"
	"scrubber/internal/store"
	"scrubber/s3scan"
)

// Surveyor is what the purge asks of whoever made the plan.
type Surveyor interface {
	// Confirm looks at storage and at the source of truth afresh, changes nothing, and returns one Confirmation for each finding.
	// It may be asked about a finding again, about several groups at once, and in a dry run. An error ends the purge.
	Confirm(ctx context.Context, group []*finding.Finding) ([]Confirmation, error)
}

// Confirmation is the result of a fresh look at one finding.
type Confirmation struct {
	// KeepReason, if set, is why the finding stays after all.
	KeepReason string
	// Phases are the exact objects to delete. A wave starts only if all of the earlier ones went.
	Phases [][]store.Object
	// Markers show that the data is not whole. They go last, and are never put back.
	Markers []store.Object
	// Upload is a multipart upload to abort.
	Upload *store.Upload
	// Folder, if set, is the folder that the finding belongs to. The scope is then checked by it, as shards are cut by folders.
	Folder string
	// Before, if set, runs before the first delete, to write a receipt for instance. An error keeps the data.
	BeforeDelete func(ctx context.Context) error
}

// Rechecker is a Surveyor whose writers do not honour the lock.
// The purge looks through it while it deletes, and once more afterwards.
type Rechecker interface {
	// Look returns one Observation for each page. Beside an error it returns none, unless the error is itself a sign of a writer.
	Recheck(ctx context.Context, pages []RecheckRequest) ([]Observation, error)
}

// RecheckRequest is the part of a finding to look at.
type RecheckRequest struct {
	Finding *finding.Finding
	// Span is nil for the whole of it. Otherwise the look covers its markers and these keys.
	Span *s3scan.Range
}

// Observation is a page as it is now.
type Observation struct {
	Objects []store.Object
	// Writer, if set, is a sign of a writer that the objects do not show, such as a new document.
	Writer string
}

// PutBackChecker is a Surveyor that removes some findings on a person's word, without proof, and can tell later that they are wanted after all.
type PutBackChecker interface {
	HasProof(*finding.Finding) bool
	// Wanted says for each whether the source of truth has come to claim it. It fails if it cannot tell.
	Referenced(ctx context.Context, removed []UnprovenDelete) ([]bool, error)
}

// UnprovenDelete names a finding that went without proof.
type UnprovenDelete struct {
	Path  string        `json:"path"`
	Class finding.Class `json:"class"`
	ID    string        `json:"id,omitempty"`
	Group string        `json:"group,omitempty"`
}

// ErrLocked means that somebody else holds the lock.
var ErrLocked = errors.New("locked")

// Lock keeps other purgers away.
type Lock interface {
	// Acquire returns a context that ends if the lock is lost, and the function that gives the lock back.
	// If somebody else holds it, the error wraps ErrLocked and names them.
	Acquire(ctx context.Context) (held context.Context, release func(), err error)
}
