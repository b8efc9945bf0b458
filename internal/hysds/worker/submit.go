package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"scrubber/internal/config"
	"scrubber/internal/datasets"
	"scrubber/internal/hysds"
	"scrubber/internal/usage"
	"scrubber/job"
)

// submittedSettings go to the job, each as the parameter of that name in job-spec.json. How to connect is the worker's business.
var submittedSettings = []string{
	"bucket", "dataset-type", "auto-purge", "prefix", "exclude", "min-age", "inventory", "grq-index", "known-as",
	"max-delete-share", "max-delete", "max-delete-bytes", "rate", "lease-wait", "trash-for",
	"unsafe-allow-recent", "unsafe-trust-grq", "unsafe-ignore-index", "shard", "shard-run", "shard-bounds",
}

func parameterOf(setting string) string { return strings.ReplaceAll(setting, "-", "_") }

// Submitter sends the configured run to Mozart.
type Submitter struct {
	cfg    *config.Config
	mozart *hysds.Mozart
}

// NewSubmitter checks the settings, so that a mistake shows now rather than on a worker. It sends no request.
func NewSubmitter(cfg *config.Config) (*Submitter, error) {
	d, s := &cfg.Datasets, &cfg.Submit
	switch {
	case d.MozartURL == "":
		return nil, usage.Errorf("--mozart-url is missing: give the URL of Mozart, such as https://mozart:8888")
	case !strings.HasPrefix(s.JobType, "job-") || !strings.Contains(s.JobType, ":"):
		return nil, usage.Errorf("--job-type must name the installed job and its version, such as job-scrubber:v1.0.0")
	case s.Priority < 0 || s.Priority > 9:
		return nil, usage.Errorf("--priority must be from 0 to 9")
	case s.Shards < 1 || s.Shards > datasets.MaxShards:
		return nil, usage.Errorf("--shards must be from 1 to %d", datasets.MaxShards)
	case s.Shards > 1 && d.Shard != "":
		return nil, usage.Errorf("--shards works out every --shard: give only one of them")
	case s.Shards > 1 && len(d.GRQ.URLs) == 0:
		return nil, usage.Errorf("--shards needs --grq-url: GRQ's documents tell where to split the keys")
	case d.Inventory != "" && !strings.HasPrefix(d.Inventory, "s3://"):
		return nil, usage.Errorf("--inventory must be an s3:// URL: the worker cannot read a file of this machine")
	}
	if err := checkForWorker(cfg); err != nil {
		return nil, err
	}
	warnOfUnsent(cfg)
	mozart, err := hysds.NewMozart(d.MozartURL, d.GRQ.CAFile, d.GRQ.SkipVerify)
	return &Submitter{cfg, mozart}, usage.Wrap(err)
}

func warnOfUnsent(c *config.Config) {
	for _, own := range []string{"datasets", "s3-endpoint", "s3-profile"} {
		if c.Lookup(own).Changed {
			slog.Warn("this setting is not sent to Mozart: the worker uses its own", "setting", own)
		}
	}
	for _, stage := range job.ConfiguredStages(c) {
		if stage.Name != job.DatasetsStage.Name {
			slog.Warn("this stage is not sent to Mozart: use scrubber run for it", "stage", stage.Name)
		}
	}
}

// checkForWorker checks the survey's settings, but for those that need the worker's files.
func checkForWorker(c *config.Config) error {
	if err := c.Datasets.CheckOneBucket("a HySDS job"); err != nil {
		return err
	}
	if _, err := c.Policy(nil); err != nil {
		return err
	}
	trial := *c
	trial.Datasets.GRQ.URLs = []string{"the worker's"}
	if c.Datasets.File == "" {
		trial.Datasets.Types, trial.Datasets.Prefix = nil, ""
	}
	options, err := trial.SurveyOptions()
	if err == nil {
		_, err = datasets.New(options)
	}
	return usage.Wrap(err)
}

// Submit queues the jobs of one run. With an error it returns those that Mozart took before.
func (s *Submitter) Submit(ctx context.Context) (jobs []Submitted, err error) {
	parts, err := s.split(ctx)
	if err != nil {
		return nil, err
	}
	cfg := s.cfg.Submit
	for _, part := range parts {
		name := "scrubber-" + s.cfg.Datasets.BucketName() + part.suffix
		params := s.parameters()
		maps.Copy(params, part.params)
		id, err := s.mozart.Submit(ctx, hysds.Submission{
			Type: cfg.JobType, Queue: cfg.Queue, Name: name, Priority: cfg.Priority, Tags: config.Trimmed(cfg.Tags), Params: params,
		})
		if err != nil {
			return jobs, fmt.Errorf("job %d of %d: %w", len(jobs)+1, len(parts), err)
		}
		jobs = append(jobs, Submitted{ID: id, Name: name, Status: hysds.JobQueued})
	}
	return jobs, nil
}

func (s *Submitter) parameters() map[string][]string {
	params := map[string][]string{}
	for _, setting := range submittedSettings {
		if flag := s.cfg.Lookup(setting); flag.Changed {
			params[parameterOf(setting)] = config.Values(flag)
		}
	}
	params["auto_purge"] = []string{strconv.FormatBool(s.cfg.AutoPurge)}
	return params
}

// part is what sets one job of a run apart.
type part struct {
	suffix string
	params map[string][]string
}

func (s *Submitter) split(ctx context.Context) (parts []part, err error) {
	d, shards := &s.cfg.Datasets, s.cfg.Submit.Shards
	if shards > 1 {
		bounds, err := job.ShardBounds(ctx, s.cfg, shards)
		if err != nil {
			return nil, err
		}
		run := time.Now().UTC().Format("20060102T150405-") + rand.Text()[:8]
		for number := 1; number <= shards; number++ {
			parts = append(parts, part{fmt.Sprintf("-shard%dof%d", number, shards), map[string][]string{
				"shard": {fmt.Sprintf("%d/%d", number, shards)}, "shard_run": {run}, "shard_bounds": bounds,
			}})
		}
		return parts, nil
	}

	types := slices.Compact(slices.Sorted(slices.Values(config.Trimmed(d.Types))))
	// A cap is for the whole run, and a job for each type would multiply it.
	if limits := s.cfg.Protections.Limits; len(types) == 0 || limits.MaxDatasets > 0 || limits.MaxBytes > 0 {
		return []part{{}}, nil
	}
	for _, datasetType := range types {
		parts = append(parts, part{"-" + datasetType, map[string][]string{"dataset_type": {datasetType}}})
	}
	return parts, nil
}
