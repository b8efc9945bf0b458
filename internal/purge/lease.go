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
	// leaseTerm is how long a lease is valid after its last renewal.
	leaseTerm = 10 * time.Minute
	// collisionWait is added to every wait. Two purges that start at the same moment may both back off,
	// and this gives them time to try again.
	collisionWait = 2 * time.Second
)

// Lease is a Lock that excludes every other Lease whose scope overlaps its own.
//
// Each process writes a lease file of its own, and then reads the other lease files. If two leases overlap, at least
// one process sees the other's file and backs off. So the lock works even on a store that ignores write conditions.
type Lease struct {
	Store store.Store
	Scope Scope
	// Wait is how long to wait for another purge to finish.
	Wait time.Duration
}

// leaseRecord is the content of a lease file.
type leaseRecord struct {
	recordHeader
	Holder  string    `json:"holder"`
	Renewed time.Time `json:"renewed"`
	Scope   Scope     `json:"scope"`
}

// Acquire implements Lock.
func (l Lease) Acquire(ctx context.Context) (context.Context, func(), error) {
	return Hold(ctx, &leaseHolder{Lease: l}, HoldOptions{
		Name:       "the lease",
		Wait:       l.Wait + collisionWait,
		RenewEvery: leaseTerm / 20,
	})
}

// leaseHolder is the Holder of a Lease.
type leaseHolder struct {
	Lease
	key, etag string
	// lastWrite is when the last successful write of the lease file began.
	lastWrite time.Time
}

// Take implements Holder.
func (h *leaseHolder) Take(ctx context.Context) error {
	h.key = leasesFolder + newID(h.Store.Now()) + ".json"
	if err := h.write(ctx, store.Condition{Absent: true}); err != nil {
		return err
	}
	return h.checkOtherLeases(ctx)
}

func (h *leaseHolder) write(ctx context.Context, condition store.Condition) error {
	now := time.Now()
	record := leaseRecord{
		recordHeader: format1,
		Holder:       thisProcess(),
		Renewed:      now.UTC(),
		Scope:        h.Scope,
	}
	etag, err := store.WriteJSON(ctx, h.Store, h.key, record, condition)
	if err != nil {
		return err
	}
	h.etag = etag
	h.lastWrite = now
	return nil
}

// checkOtherLeases fails with ErrLocked if a valid lease overlaps this one. It deletes the expired leases that it finds.
func (h *leaseHolder) checkOtherLeases(ctx context.Context) error {
	files, err := listRecords(ctx, h.Store, leasesFolder)
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Key == h.key {
			continue
		}
		expiry := file.Modified.Add(leaseTerm)
		if h.Store.Now().After(expiry) {
			h.Store.Delete(ctx, []string{file.Key})
			continue
		}
		other, err := readRecord[leaseRecord](ctx, h.Store, file.Key)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if other.Scope.overlaps(h.Scope) {
			return fmt.Errorf("%w by another purge (%s): run again when it has finished. "+
				"If it was killed, its lease ends at %s, or remove %s/%s",
				ErrLocked, other.Holder, expiry.UTC().Format(time.RFC3339), h.Store.URL(), file.Key)
		}
	}
	return nil
}

// Renew implements Holder.
func (h *leaseHolder) Renew(ctx context.Context) error {
	// Some stores let a conditional write create a missing key, so check first that the file exists.
	if _, err := h.Store.Stat(ctx, h.key); err != nil {
		return err
	}
	return h.write(ctx, store.Condition{ETag: h.etag})
}

// RenewBy implements Holder. The lease is given up after half its term, long before another process may take over.
func (h *leaseHolder) RenewBy() time.Time { return h.lastWrite.Add(leaseTerm / 2) }

// Release implements Holder.
func (h *leaseHolder) Release(ctx context.Context) {
	ctx, cancel := ctxutil.WithGrace(ctx, gracePeriod)
	defer cancel()
	h.Store.Delete(ctx, []string{h.key})
}
