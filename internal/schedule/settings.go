package schedule

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"scrubber/internal/config"
	"scrubber/internal/usage"
)

// settleTime is how long a changed file must stay the same before it is used.
const settleTime = time.Second

// Settings follows the config file from run to run.
type Settings struct {
	// last is the latest reading that a run could use.
	last *config.Config
	load func() (*config.Config, error)
}

// NewSettings starts from the settings that the schedule was started with. load reads the same flags, variables and file anew.
func NewSettings(first *config.Config, load func() (*config.Config, error)) *Settings {
	// A pipe, such as /dev/stdin, can be read only once.
	if info, err := os.Stat(first.File); err == nil && !info.Mode().IsRegular() {
		load = func() (*config.Config, error) { return first, nil }
	}
	return &Settings{last: first, load: load}
}

// Prepare reads the settings again and hands them to prepare, or says why there must be no run.
func (s *Settings) Prepare(ctx context.Context, prepare func(*config.Config) (Work, error)) (Work, error) {
	cfg, err := s.load()
	if err != nil {
		return nil, err
	}
	cfg.AllowStoredPurge()
	if !cfg.Outline().Equal(s.last.Outline()) {
		if err := s.checkChange(ctx, cfg); err != nil {
			return nil, fmt.Errorf("%s: %w", cfg.File, err)
		}
		slog.Info("the config file has changed", "file", cfg.File, "auto-purge", cfg.AutoPurge)
	}
	if cfg.Schedule != s.last.Schedule {
		slog.Warn("the changes under schedule: take effect only after a restart", "file", cfg.File)
		cfg.Schedule = s.last.Schedule
	}
	work, err := prepare(cfg)
	if err != nil {
		return nil, err
	}
	s.last = cfg
	return work, nil
}

func (s *Settings) checkChange(ctx context.Context, changed *config.Config) error {
	if err := changed.Outline().CheckWhole(s.last.Outline()); err != nil {
		return err
	}
	// These would stop the next start, so they are better found now.
	if _, err := New(changed.Schedule); err != nil {
		return err
	}
	if !sleepUntil(ctx, time.Now().Add(settleTime)) {
		return ctx.Err()
	}
	if again, err := s.load(); err != nil || !again.Outline().Equal(changed.Outline()) {
		return usage.Errorf("it is still being written")
	}
	return nil
}
