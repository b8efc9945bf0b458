package purge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"scrubber/internal/ctxutil"
	"scrubber/internal/store"
)

const (
	leasesFolder = store.Housekeeping + "leases/"
	// leaseTerm is how long a lease outlives its last renewal.
	leaseTerm = 10 * time.Minute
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
	return Hold(ctx, &heldLease{Lease: l}, l.Wait+contestTime)
}

type heldLease struct {
	Lease
	key, etag string
	written   time.Time
}

// Take implements Holder.
func (h *heldLease) Take(ctx context.Context) error {
	h.key = leasesFolder + newID(h.Store.Now()) + ".json"
	if err := h.write(ctx, store.Condition{Absent: true}); err != nil {
		return err
	}
	return h.checkOthers(ctx)
}

func (h *heldLease) write(ctx context.Context, condition store.Condition) error {
	now := time.Now()
	record := leaseRecord{versioned: format1, Holder: thisProcess(), Renewed: now.UTC(), Scope: h.Scope}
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
		expiry := lease.Modified.Add(leaseTerm)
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

// Keep implements Holder. It gives the lease up at half its term, long before others may take over.
func (h *heldLease) Keep(ctx context.Context, lose context.CancelCauseFunc) {
	giveUp := time.AfterFunc(time.Until(h.written.Add(leaseTerm/2)), func() {
		lose(errors.New("the lease could not be renewed"))
	})
	defer giveUp.Stop()
	renewals := time.NewTicker(leaseTerm / 20)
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
		giveUp.Reset(time.Until(h.written.Add(leaseTerm / 2)))
	}
}

// Release implements Holder.
func (h *heldLease) Release(ctx context.Context) {
	ctx, cancel := ctxutil.WithGrace(ctx, grace)
	defer cancel()
	h.Store.Delete(ctx, []string{h.key})
}
