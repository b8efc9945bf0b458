package schedule

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"scrubber/internal/settings"
	"scrubber/internal/usage"
)

// settleTime is how long a changed file must stay the same before it is used.
const settleTime = time.Second

// Reloader reads the config file again before each run, and rejects a file that may be half-written.
type Reloader struct {
	// last is the latest version of the settings that a run could use.
	last *settings.Settings
	load func() (*settings.Settings, error)
}

// NewReloader takes the settings that the schedule started with, and a function that reads them again.
func NewReloader(first *settings.Settings, load func() (*settings.Settings, error)) *Reloader {
	// A pipe, such as /dev/stdin, can be read only once.
	if info, err := os.Stat(first.File()); err == nil && !info.Mode().IsRegular() {
		load = func() (*settings.Settings, error) { return first, nil }
	}
	return &Reloader{last: first, load: load}
}

// Prepare reads the settings again and passes them to prepare. An error means that the run must be skipped.
func (r *Reloader) Prepare(ctx context.Context, prepare func(*settings.Settings) (Work, error)) (Work, error) {
	current, err := r.load()
	if err != nil {
		return nil, err
	}
	current.AcceptStoredAutoPurge()
	if !current.Snapshot().Equal(r.last.Snapshot()) {
		if err := r.checkChange(ctx, current); err != nil {
			return nil, fmt.Errorf("%s: %w", current.File(), err)
		}
		slog.Info("the config file has changed", "file", current.File(), "auto-purge", current.Config().AutoPurge)
	}
	if running := r.last.Config().Schedule; current.Config().Schedule != running {
		slog.Warn("the changes under schedule: take effect only after a restart", "file", current.File())
		current.SetSchedule(running)
	}
	work, err := prepare(current)
	if err != nil {
		return nil, err
	}
	r.last = current
	return work, nil
}

func (r *Reloader) checkChange(ctx context.Context, changed *settings.Settings) error {
	if err := changed.Snapshot().CheckNotTruncated(r.last.Snapshot()); err != nil {
		return err
	}
	// A mistake in the schedule section would stop the next restart, so report it now.
	if _, err := New(changed.Config().Schedule); err != nil {
		return err
	}
	if !sleepUntil(ctx, time.Now().Add(settleTime)) {
		return ctx.Err()
	}
	again, err := r.load()
	if err != nil || !again.Snapshot().Equal(changed.Snapshot()) {
		return usage.Errorf("it is still being written")
	}
	return nil
}
