package schedule

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/config"
	"scrubber/internal/settings"
	"scrubber/internal/testenv"
)

func TestReloader_WaitsForAWriterAndKeepsTheSchedule(t *testing.T) {
	testenv.Isolate(t)
	file := filepath.Join(t.TempDir(), "scrubber.yaml")
	save := func(text string) { assert.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }
	load := func() (*settings.Settings, error) {
		s := settings.New()
		require.NoError(t, s.Flags.Shared.Set("config", file))
		return s, s.Load()
	}
	save("bucket: a\n")
	first, err := load()
	require.NoError(t, err)
	reloader := NewReloader(first, load)
	var cfg config.Config
	prepare := func(current *settings.Settings) (Work, error) {
		cfg = current.Config()
		return func(context.Context) (Outcome, error) { return Outcome{}, nil }, nil
	}

	synctest.Test(t, func(t *testing.T) {
		// No earlier version has the exclude, so only waiting shows that the file is incomplete.
		const start = "bucket: a\nauto-purge: true\nschedule: {submit: true}\n"
		save(start)
		time.AfterFunc(settleTime/2, func() { save(start + "exclude: keep\n") })
		_, err := reloader.Prepare(t.Context(), prepare)
		require.ErrorContains(t, err, "still being written")

		_, err = reloader.Prepare(t.Context(), prepare)
		require.NoError(t, err)
		assert.True(t, cfg.AutoPurge)
		assert.Equal(t, []config.Exclusion{{Glob: "keep"}}, cfg.Protections.Exclude)
		assert.Equal(t, first.Config().Schedule, cfg.Schedule)
	})
}
