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

	"scrubber/internal/config"
	"scrubber/internal/testenv"
)

func TestSettings_WaitForAWriterAndKeepTheirOwnSection(t *testing.T) {
	testenv.Isolate(t)
	file := filepath.Join(t.TempDir(), "scrubber.yaml")
	save := func(text string) { assert.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }
	load := func() (*config.Config, error) {
		cfg := config.New()
		cfg.File = file
		return cfg, cfg.Load()
	}
	save("bucket: a\n")
	first, err := load()
	require.NoError(t, err)
	settings := NewSettings(first, load)
	var cfg *config.Config
	prepare := func(current *config.Config) (Work, error) {
		cfg = current
		return func(context.Context) (Outcome, error) { return Outcome{}, nil }, nil
	}

	synctest.Test(t, func(t *testing.T) {
		// No earlier reading has the exclude, so only time shows that more is to come.
		const start = "bucket: a\nauto-purge: true\nschedule: {submit: true}\n"
		save(start)
		time.AfterFunc(settleTime/2, func() { save(start + "exclude: keep\n") })
		_, err := settings.Prepare(t.Context(), prepare)
		require.ErrorContains(t, err, "still being written")

		_, err = settings.Prepare(t.Context(), prepare)
		require.NoError(t, err)
		assert.True(t, cfg.AutoPurge)
		assert.Equal(t, []string{"keep"}, cfg.Protections.Exclude)
		assert.Equal(t, first.Schedule, cfg.Schedule)
	})
}
