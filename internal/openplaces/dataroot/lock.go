package dataroot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

const (
	lockPrefix = ".openplaces."
	// MaxUnitLocks is the most units that are locked one by one. More take the global lock.
	MaxUnitLocks = 32
	maxLockSize  = 4 << 10
	releaseTime  = 3 * time.Second
)

// Lock is the data lock of openplaces: a file at the top of the root for each unit, or one for all.
// Locks of overlapping units exclude each other, and so the global one excludes every other.
type Lock struct {
	Store store.Store
	// Units are what to lock. None means the whole root.
	Units []recipe.AdminID
	// Wait is how long to wait for another holder: ten seconds by default.
	Wait time.Duration
	// StaleAfter is the age from which a lock file counts as abandoned: an hour by default.
	StaleAfter time.Duration
}

var _ purge.Lock = Lock{}

func lockKey(unit recipe.AdminID) string {
	if unit == recipe.Global {
		return lockPrefix + "lock"
	}
	return lockPrefix + string(unit) + ".lock"
}

func lockedUnit(key string) (unit recipe.AdminID, isLock bool) {
	rest, isLock := strings.CutSuffix(key, ".lock")
	return recipe.AdminID(rest[min(len(rest), len(lockPrefix)):]), isLock
}

// Acquire implements purge.Lock.
func (l Lock) Acquire(ctx context.Context) (context.Context, func(), error) {
	l.StaleAfter = cmp.Or(l.StaleAfter, time.Hour)
	if l.Units = slices.Compact(slices.Sorted(slices.Values(l.Units))); len(l.Units) == 0 || len(l.Units) > MaxUnitLocks {
		l.Units = []recipe.AdminID{recipe.Global}
	}
	h := &holder{Lock: l, etags: map[string]string{}}
	h.host, _ = os.Hostname()
	var nonce [6]byte
	_, _ = rand.Read(nonce[:]) // It never fails.
	h.token = fmt.Sprintf("%d@%s:%x", os.Getpid(), h.host, nonce)
	return purge.Hold(ctx, h, cmp.Or(l.Wait, 10*time.Second))
}

type holder struct {
	Lock
	host, token string
	// etags holds the lock files that this holder may have written.
	etags map[string]string
}

// Take writes its own files before it looks for others, so that of two rivals at least one sees the other.
func (h *holder) Take(ctx context.Context) error {
	for _, unit := range h.Units {
		if err := h.claim(ctx, lockKey(unit)); err != nil {
			return err
		}
	}
	files, err := h.Store.ListTop(ctx, lockPrefix)
	if err != nil {
		return err
	}
	for _, file := range files {
		unit, isLock := lockedUnit(file.Key)
		if _, own := h.etags[file.Key]; own || !isLock || !slices.ContainsFunc(h.Units, unit.Overlaps) {
			continue
		}
		if _, err := h.abandoned(ctx, file.Key); err != nil {
			return err
		}
	}
	return nil
}

func (h *holder) claim(ctx context.Context, key string) error {
	condition, err := h.abandoned(ctx, key)
	if err == nil {
		err = h.write(ctx, key, condition)
	}
	// openplaces takes over without a condition, so only reading the file back shows who won.
	if errors.Is(err, store.ErrChanged) || err == nil && !h.owns(ctx, key) {
		return fmt.Errorf("%w: another process took %s/%s first: run again when it has finished", purge.ErrLocked, h.Store.URL(), key)
	}
	return err
}

// abandoned returns the condition under which a lock file may be written, or ErrLocked if somebody holds it.
func (h *holder) abandoned(ctx context.Context, key string) (store.Condition, error) {
	text, file, err := h.Store.Read(ctx, key, maxLockSize)
	if errors.Is(err, fs.ErrNotExist) {
		return store.Condition{Absent: true}, nil
	}
	if err != nil {
		return store.Condition{}, err
	}
	token, _, _ := strings.Cut(string(text), " ")
	if expiry := file.Modified.Add(h.StaleAfter); h.Store.Now().Before(expiry) {
		return store.Condition{}, fmt.Errorf("%w by %s: run again when it has finished. If it was killed, remove %s/%s or wait until %s",
			purge.ErrLocked, h.describe(token), h.Store.URL(), key, expiry.UTC().Format(time.RFC3339))
	}
	return store.Condition{ETag: file.ETag}, nil
}

// describe only hints at a dead holder: containers may share a host name and still not see each other's processes.
func (h *holder) describe(token string) string {
	pid, rest, _ := strings.Cut(token, "@")
	number, err := strconv.Atoi(pid)
	if err == nil && number > 0 && strings.HasPrefix(rest, h.host+":") && errors.Is(syscall.Kill(number, 0), syscall.ESRCH) {
		return fmt.Sprintf("%q, which seems to have ended", token)
	}
	return strconv.Quote(token)
}

func (h *holder) write(ctx context.Context, key string, condition store.Condition) error {
	line := h.token + " " + time.Now().UTC().Format(time.RFC3339)
	etag, err := h.Store.Write(ctx, key, strings.NewReader(line), condition)
	h.etags[key] = cmp.Or(etag, h.etags[key])
	return err
}

func (h *holder) owns(ctx context.Context, key string) bool {
	text, _, err := h.Store.Read(ctx, key, maxLockSize)
	return err == nil && strings.HasPrefix(string(text), h.token+" ")
}

// Keep refreshes the lock files until ctx ends. It gives up well before others may take over.
func (h *holder) Keep(ctx context.Context, lose context.CancelCauseFunc) {
	giveUp := time.AfterFunc(h.StaleAfter/2, func() { lose(errors.New("the data lock could not be refreshed")) })
	defer giveUp.Stop()
	refreshes := time.NewTicker(h.StaleAfter / 20)
	defer refreshes.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-refreshes.C:
		}
		switch err := h.refresh(ctx); {
		case err == nil:
			giveUp.Reset(h.StaleAfter / 2)
		case errors.Is(err, store.ErrChanged), errors.Is(err, fs.ErrNotExist):
			lose(fmt.Errorf("the data lock was lost: %w", err))
		}
	}
}

func (h *holder) refresh(ctx context.Context) error {
	for key, etag := range h.etags {
		// Some stores let a conditional write create a key that is gone, so look first.
		if _, err := h.Store.Stat(ctx, key); err != nil {
			return err
		}
		if err := h.write(ctx, key, store.Condition{ETag: etag}); err != nil {
			return err
		}
	}
	return nil
}

// Release removes only the files that are still this holder's. One that stays goes stale in time.
func (h *holder) Release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTime)
	defer cancel()
	for key := range h.etags {
		if h.owns(ctx, key) {
			h.Store.Delete(ctx, []string{key}) //nolint:forbidigo // It is our own lock file.
		}
	}
	clear(h.etags)
}
