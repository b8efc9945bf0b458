package job_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/config"
	"scrubber/finding"
	"scrubber/internal/testenv"
	"scrubber/job"
	"scrubber/report"
)

const (
	folder = "datasets/slc/v1/2024/06/05/"
	live   = folder + "LIVE/data.h5"
)

var abandoned = []string{folder + "DEAD/data.h5", folder + "DEAD/more.h5.osaka.locked.json"}

// newSite returns a bucket with one indexed dataset and one three-day-old killed upload, and the Config to purge it.
func newSite(t *testing.T) (*testenv.Bucket, config.Config) {
	bucket := testenv.NewBucket(t)
	bucket.PutAll(append([]string{live}, abandoned...), 72*time.Hour)
	grq := testenv.NewGRQ(t)
	grq.Add("v1_slc", testenv.Doc{ID: "LIVE", URLs: []string{bucket.URL() + "/" + folder + "LIVE"}})

	cfg := config.Default()
	cfg.Out = t.TempDir()
	cfg.AutoPurge = true
	cfg.S3.Endpoint = bucket.Endpoint
	cfg.Datasets.Buckets = []string{bucket.Name}
	cfg.Datasets.GRQ.URLs = []string{grq.URL}
	cfg.Datasets.GRQ.Indices = []string{grq.Alias}
	return bucket, cfg
}

func TestRun_NeedsNoFlags(t *testing.T) {
	testenv.Isolate(t)
	for name, test := range map[string]struct {
		change func(*config.Config)
		want   finding.Action
	}{
		"purge":   {func(*config.Config) {}, finding.Deleted},
		"dry run": {func(cfg *config.Config) { cfg.AutoPurge = false }, finding.WouldDelete},
		"min age": {func(cfg *config.Config) { cfg.Protections.MinAge = new(96 * time.Hour) }, finding.Kept},
		"exclude": {func(cfg *config.Config) { cfg.Protections.Exclude = []config.Exclusion{{Glob: "DE*"}} }, finding.Kept},
		"cap":     {func(cfg *config.Config) { cfg.Protections.MaxBytes = new(int64(1)) }, finding.Blocked},
	} {
		t.Run(name, func(t *testing.T) {
			bucket, cfg := newSite(t)
			test.change(&cfg)
			result, err := job.Run(t.Context(), job.Request{Config: cfg})
			require.NoError(t, err)
			require.Len(t, result.Plans[0].Findings, 1)
			assert.Equal(t, test.want, result.Plans[0].Findings[0].Action)

			assert.Contains(t, bucket.Keys(), live)
			for _, key := range abandoned {
				assert.Equal(t, test.want != finding.Deleted, slices.Contains(bucket.Keys(), key), key)
			}
		})
	}
}

func TestRun_RejectsAnUnknownStage(t *testing.T) {
	_, err := job.Run(t.Context(), job.Request{Config: config.Default(), Stages: []string{"dataset"}})
	assert.ErrorContains(t, err, `there is no stage "dataset"`)
}

func TestRun_UsesTheTrashWithAConfigThatIsNotFromDefault(t *testing.T) {
	testenv.Isolate(t)
	_, site := newSite(t)
	cfg := config.Config{AutoPurge: true, Out: site.Out, S3: site.S3, Datasets: site.Datasets}
	result, err := job.Run(t.Context(), job.Request{Config: cfg})
	require.NoError(t, err)
	assert.Equal(t, report.StatePurged, result.State())
	assert.True(t, result.Reports[0].Restorable)
}

func TestRun_RejectsNumbersThatTurnAProtectionOff(t *testing.T) {
	testenv.Isolate(t)
	for field, change := range map[string]func(*config.Config){
		"MaxShare":           func(cfg *config.Config) { cfg.Protections.MaxShare = 10 },
		"TrashFor":           func(cfg *config.Config) { cfg.TrashFor = new(-time.Hour) },
		"Protections.MinAge": func(cfg *config.Config) { cfg.Protections.MinAge = new(-time.Hour) },
		"OrphanMinAge":       func(cfg *config.Config) { cfg.Compact.OrphanMinAge = new(-time.Hour) },
		"HeapMinAge":         func(cfg *config.Config) { cfg.Compact.HeapMinAge = new(-time.Hour) },
	} {
		_, cfg := newSite(t)
		change(&cfg)
		_, err := job.Run(t.Context(), job.Request{Config: cfg})
		assert.ErrorContains(t, err, field)
	}
}
