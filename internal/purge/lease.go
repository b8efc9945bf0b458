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

const (
	leasesFolder = store.Housekeeping + "leases/"
	// LeaseTerm is how long a lease outlives its last renewal.
	LeaseTerm = 10 * time.Minute
	// contestTime lets two purgers that began in the same instant, and both stepped back, sort it out.
	contestTime = 2 * time.Second
)

// Lease is a Lock that purgers with overlapping scopes exclude each other by.
//
// Each writes a lease of its own and then reads the others'. Of two that overlap, at least one sees
// the other and steps back, so the exclusion holds even on a store that ignores write conditions.
type Lease struct {
	Store store.Store
	Scope Scope
	// Wait is how long to wait for another purger to finish.
	Wait time.Duration
}

type leaseRecord struct {
	versioned
	Holder  string    `json:"holder"`
	Renewed time.Time `json:"renewed"`
	Scope   Scope     `json:"scope"`
}

// Acquire implements Lock.
func (l Lease) Acquire(ctx context.Context) (context.Context, func(), error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 15*time.Second
	mine, err := backoff.Retry(ctx, func() (*heldLease, error) {
		mine, err := l.try(ctx)
		if err != nil && !errors.Is(err, ErrLocked) {
			return nil, backoff.Permanent(fmt.Errorf("take the lease: %w", err))
		}
		return mine, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(l.Wait+contestTime))
	if err != nil {
		return nil, nil, err
	}

	held, lose := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		mine.keep(held, lose)
	}()
	return held, func() {
		lose(context.Canceled)
		<-stopped
		mine.drop(ctx)
	}, nil
}

func (l Lease) try(ctx context.Context) (*heldLease, error) {
	mine := &heldLease{Lease: l, key: leasesFolder + newID(l.Store.Now()) + ".json"}
	err := mine.write(ctx, store.Condition{Absent: true})
	if err == nil {
		err = mine.checkOthers(ctx)
	}
	if err != nil {
		mine.drop(ctx)
		return nil, err
	}
	return mine, nil
}

type heldLease struct {
	Lease
	key, etag string
	written   time.Time
}

func (h *heldLease) write(ctx context.Context, condition store.Condition) error {
	now := time.Now()
	record := leaseRecord{versioned: current, Holder: thisProcess(), Renewed: now.UTC(), Scope: h.Scope}
	etag, err := store.WriteJSON(ctx, h.Store, h.key, record, condition)
	if err == nil {
		h.etag, h.written = etag, now
	}
	return err
}

func (h *heldLease) checkOthers(ctx context.Context) error {
	leases, err := records(ctx, h.Store, leasesFolder)
	if err != nil {
		return err
	}
	for _, lease := range leases {
		if lease.Key == h.key {
			continue
		}
		expiry := lease.Modified.Add(LeaseTerm)
		if h.Store.Now().After(expiry) {
			h.Store.Delete(ctx, []string{lease.Key})
			continue
		}
		other, err := readRecord[leaseRecord](ctx, h.Store, lease.Key)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if other.Scope.Overlaps(h.Scope) {
			return fmt.Errorf("%w by another purge (%s): run again when it has finished. If it was killed, its lease ends at %s, or remove %s/%s",
				ErrLocked, other.Holder, expiry.UTC().Format(time.RFC3339), h.Store.URL(), lease.Key)
		}
	}
	return nil
}

// keep renews the lease until ctx ends. It gives the lease up at half its term, long before others may take over.
func (h *heldLease) keep(ctx context.Context, lose context.CancelCauseFunc) {
	giveUp := time.AfterFunc(time.Until(h.written.Add(LeaseTerm/2)), func() {
		lose(errors.New("the lease could not be renewed"))
	})
	defer giveUp.Stop()
	renewals := time.NewTicker(LeaseTerm / 20)
	defer renewals.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-renewals.C:
		}
		// Some stores let a conditional write create a key that is gone, so look first.
		_, err := h.Store.Stat(ctx, h.key)
		if err == nil {
			err = h.write(ctx, store.Condition{ETag: h.etag})
		}
		if errors.Is(err, store.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
			lose(fmt.Errorf("the lease %s/%s was lost to somebody else", h.Store.URL(), h.key))
		}
		giveUp.Reset(time.Until(h.written.Add(LeaseTerm / 2)))
	}
}

func (h *heldLease) drop(ctx context.Context) {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	h.Store.Delete(ctx, []string{h.key})
}
