package job

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/grq"
	"scrubber/internal/config"
	"scrubber/internal/datasets"
	"scrubber/internal/hysds"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/usage"
	"scrubber/s3scan/inventory"
)

// DatasetsStage finds the datasets of a bucket that GRQ does not know.
var DatasetsStage = Stage{
	Name: datasets.Stage,
	Kind: finding.Datasets,
	Configured: func(c *config.Config) bool {
		return len(c.Datasets.Buckets) > 0 || len(c.Datasets.GRQ.URLs) > 0
	},
	Prepare: prepareDatasets,
}

// BucketSurvey is the surveyor of one bucket, and the sources that it will read.
type BucketSurvey struct {
	*datasets.Surveyor
	datasets.Sources
}

func prepareDatasets(ctx context.Context, s *Session) (Work, error) {
	surveyors, err := s.newSurveyors(ctx)
	if err != nil {
		return nil, err
	}
	first := surveyors[0]
	s.run.Types = config.Trimmed(s.Config.Datasets.Types)
	if s.reviewed != nil {
		s.run.Types = s.reviewed.Run.Types
	}
	if shard := first.Shard; shard != nil {
		s.run.Shard = fmt.Sprintf("shard%dof%d", shard.Number, shard.Count())
	}
	if s.run.Layout, err = json.Marshal(first.Layout.Entries); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (tasks []purge.Task, _ error) {
		for _, surveyor := range surveyors {
			tasks = append(tasks, s.datasetsTask(ctx, surveyor))
		}
		return tasks, nil
	}, nil
}

// datasetsTask surveys one bucket. A failure is in its plan, and stops no other bucket.
func (s *Session) datasetsTask(ctx context.Context, surveyor *BucketSurvey) purge.Task {
	plan, err := s.surveyDatasets(ctx, surveyor)
	if err != nil {
		plan = &finding.Plan{Kind: finding.Datasets, Stage: datasets.Stage, Root: "s3://" + surveyor.BucketName}
		markIncomplete(ctx, plan, err)
		return purge.Task{Plan: plan}
	}
	return surveyor.Task(plan)
}

// newSurveyors returns one for each bucket that has any of the chosen types, and at least one.
func (s *Session) newSurveyors(ctx context.Context) ([]*BucketSurvey, error) {
	d := &s.Config.Datasets
	for _, setting := range [][2]string{{"--shard", d.Shard}, {"--inventory", d.Inventory}} {
		if err := d.CheckOneBucket(setting[0]); err != nil && setting[1] != "" {
			return nil, err
		}
	}
	names := d.BucketNames()
	if len(names) == 0 {
		names = []string{""} // for the error that says so
	}
	var surveyors []*BucketSurvey
	unplaced := config.Trimmed(d.Types)
	for i, name := range names {
		options, err := s.Config.ForBucket(name).SurveyOptions()
		if err != nil {
			return nil, err
		}
		// Types may have buckets of their own. One that no bucket has is left to the last, for its error.
		here := slices.DeleteFunc(slices.Clone(options.Types), func(wanted string) bool { return !options.Layout.Publishes(wanted) })
		unplaced = slices.DeleteFunc(unplaced, options.Layout.Publishes)
		if i == len(names)-1 && (s.reviewed == nil || len(here) == 0) {
			here = append(here, unplaced...)
		}
		if len(here) == 0 && len(options.Types) > 0 {
			continue
		}
		options.Types = here
		surveyor, err := s.newSurveyor(ctx, options)
		if err != nil {
			return nil, err
		}
		surveyors = append(surveyors, surveyor)
	}
	return surveyors, nil
}

// surveyorFor is newSurveyor for a command that takes one bucket.
func (s *Session) surveyorFor(ctx context.Context, bucket string) (*BucketSurvey, error) {
	options, err := s.Config.ForBucket(bucket).SurveyOptions()
	if err != nil {
		return nil, err
	}
	return s.newSurveyor(ctx, options)
}

// newSurveyor checks the settings and makes the clients that need no request.
func (s *Session) newSurveyor(ctx context.Context, options datasets.Options) (*BucketSurvey, error) {
	options.Policy, options.DeletesUnindexed = s.policy, s.Config.AutoPurge && s.reviewed != nil
	checked, err := datasets.New(options)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	d := &s.Config.Datasets
	client, err := newGRQ(ctx, d)
	if err != nil {
		return nil, err
	}
	s.grqClients = append(s.grqClients, client)
	surveyor := &BucketSurvey{Surveyor: checked, Sources: datasets.Sources{GRQ: client, Progress: s.Progress}}
	if d.MozartURL != "" {
		if surveyor.Mozart, err = hysds.NewMozart(d.MozartURL, d.GRQ.CAFile, d.GRQ.SkipVerify); err != nil {
			return nil, usage.Wrap(err)
		}
	}
	return surveyor, nil
}

// newGRQ returns a client for GRQ. It sends no request.
func newGRQ(ctx context.Context, d *config.Datasets) (*grq.Client, error) {
	cfg := d.GRQ
	cfg.URLs, cfg.Indices = config.Trimmed(cfg.URLs), config.Trimmed(cfg.Indices)
	client, err := grq.New(ctx, cfg)
	return client, usage.Wrap(err)
}

func (s *Session) surveyDatasets(ctx context.Context, surveyor *BucketSurvey) (*finding.Plan, error) {
	if err := s.openStorage(ctx, surveyor); err != nil {
		return nil, err
	}
	// Most of the heap stays live to the end, so the default would nearly double the peak.
	defer debug.SetGCPercent(debug.SetGCPercent(60))
	return surveyor.Survey(ctx, surveyor.Sources)
}

func (s *Session) openStorage(ctx context.Context, surveyor *BucketSurvey) (err error) {
	if surveyor.Bucket, err = store.OpenS3(ctx, s.Connection, surveyor.BucketName, ""); err != nil {
		return err
	}
	if manifest := s.Config.Datasets.Inventory; manifest != "" {
		surveyor.Inventory, err = inventory.Open(ctx, s.Config.Connection, manifest, surveyor.BucketName)
	}
	return err
}

// ShardBounds returns the keys that split the configured datasets into count shards.
func ShardBounds(ctx context.Context, cfg *config.Config, count int) ([]string, error) {
	if count < 1 || count > datasets.MaxShards {
		return nil, usage.Errorf("--shards must be from 1 to %d", datasets.MaxShards)
	}
	surveyor, err := newSession(Request{Config: cfg}).surveyorFor(ctx, cfg.Datasets.BucketName())
	if err != nil {
		return nil, err
	}
	return surveyor.ShardBounds(ctx, surveyor.GRQ, count)
}

// Explain returns the evidence and the verdict for the dataset at s3://BUCKET/KEY.
func Explain(ctx context.Context, request Request, url string) (*datasets.Explanation, error) {
	rest, isS3 := strings.CutPrefix(url, "s3://")
	bucket, key, _ := strings.Cut(rest, "/")
	if strings.Contains(bucket, ":") { // as GRQ's documents spell it, with the endpoint first
		bucket, key, _ = strings.Cut(key, "/")
	}
	if !isS3 || bucket == "" || key == "" {
		return nil, usage.Errorf("%q is not of the form s3://BUCKET/KEY", url)
	}
	if err := request.Config.CheckOneTypedBucket("explain"); err != nil {
		return nil, err
	}
	d := &request.Config.Datasets
	d.Prefix, d.Types, d.Shard = "", nil, ""
	s := newSession(request)
	if err := s.loadPolicy(); err != nil {
		return nil, err
	}
	surveyor, err := s.surveyorFor(ctx, bucket)
	if err != nil {
		return nil, err
	}
	if err := s.openStorage(ctx, surveyor); err != nil {
		return nil, err
	}
	return datasets.Explain(ctx, surveyor.Options, surveyor.Sources, key, func(task purge.Task) { purge.Inspect(ctx, s.purgeOptions(), task) })
}
