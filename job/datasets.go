package job

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"

	"scrubber/grq"
	"scrubber/internal/config"
	"scrubber/internal/datasets"
	"scrubber/internal/finding"
	"scrubber/internal/hysds"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/s3scan/inventory"
)

// DatasetsStage finds the datasets of a bucket that GRQ does not know.
var DatasetsStage = Stage{
	Name: datasets.Stage,
	Kind: finding.Datasets,
	Configured: func(c *config.Config) bool {
		return c.Datasets.Bucket != "" || len(c.Datasets.GRQ.URLs) > 0
	},
	Prepare: prepareDatasets,
}

// basis is what apply needs of a datasets run besides its settings. It is stored in the plan file.
type basis struct {
	Entries []hysds.Entry   `json:"entries"`
	Totals  datasets.Totals `json:"totals"`
}

func prepareDatasets(ctx context.Context, s *Session) (Work, error) {
	surveyor, err := s.newSurveyor(ctx)
	if err != nil {
		return nil, err
	}
	s.run.Types = surveyor.Types
	if s.review != nil {
		surveyor.Reviewed, s.run.Types = &s.review.basis.Totals, s.review.Run.Types
		surveyor.Spare = s.review.newExcludes(surveyor.Exclude)
	}
	if shard := surveyor.Shard; shard != nil {
		s.run.Shard = fmt.Sprintf("shard%dof%d", shard.Number, shard.Count())
	}
	return func(ctx context.Context) ([]purge.Task, error) {
		var task purge.Task
		plan, err := s.surveyDatasets(ctx, surveyor)
		if err == nil {
			task = surveyor.Task(plan)
		} else {
			task.Plan = &finding.Plan{Kind: finding.Datasets, Stage: datasets.Stage, Root: "s3://" + surveyor.BucketName}
			markIncomplete(ctx, task.Plan, err)
		}
		s.run.Layout, err = json.Marshal(basis{surveyor.Layout.Entries, surveyor.Totals})
		return []purge.Task{task}, err
	}, nil
}

// newSurveyor checks the settings and makes the clients that need no request.
func (s *Session) newSurveyor(ctx context.Context) (*datasets.Surveyor, error) {
	options, err := s.Config.SurveyOptions()
	if err != nil {
		return nil, err
	}
	surveyor, err := datasets.New(options)
	if err != nil {
		return nil, config.AsUsage(err)
	}
	d := &s.Config.Datasets
	if surveyor.GRQ, err = newGRQ(ctx, d); err != nil {
		return nil, err
	}
	s.grqRequests, surveyor.Progress = surveyor.GRQ.Requests, s.Progress
	if d.MozartURL != "" {
		if surveyor.Mozart, err = hysds.NewMozart(d.MozartURL, d.GRQ.CAFile, d.GRQ.SkipVerify); err != nil {
			return nil, config.AsUsage(err)
		}
	}
	return surveyor, nil
}

// newGRQ returns a client for GRQ. It sends no request.
func newGRQ(ctx context.Context, d *config.Datasets) (*grq.Client, error) {
	cfg := d.GRQ
	cfg.URLs, cfg.Indices = config.Trimmed(cfg.URLs), config.Trimmed(cfg.Indices)
	client, err := grq.New(ctx, cfg)
	return client, config.AsUsage(err)
}

func (s *Session) surveyDatasets(ctx context.Context, surveyor *datasets.Surveyor) (*finding.Plan, error) {
	if err := s.openStorage(ctx, surveyor); err != nil {
		return nil, err
	}
	// Most of the heap stays live to the end, so the default would nearly double the peak.
	defer debug.SetGCPercent(debug.SetGCPercent(60))
	return surveyor.Survey(ctx)
}

func (s *Session) openStorage(ctx context.Context, surveyor *datasets.Surveyor) (err error) {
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
		return nil, config.Usagef("--shards must be from 1 to %d", datasets.MaxShards)
	}
	surveyor, err := newSession(Request{Config: cfg}).newSurveyor(ctx)
	if err != nil {
		return nil, err
	}
	return surveyor.ShardBounds(ctx, count)
}

// Explain returns the evidence and the verdict for the dataset at s3://BUCKET/KEY.
func Explain(ctx context.Context, request Request, url string) (*datasets.Explanation, error) {
	rest, isS3 := strings.CutPrefix(url, "s3://")
	bucket, key, _ := strings.Cut(rest, "/")
	if strings.Contains(bucket, ":") { // as GRQ's documents spell it, with the endpoint first
		bucket, key, _ = strings.Cut(key, "/")
	}
	if !isS3 || bucket == "" || key == "" {
		return nil, config.Usagef("%q is not of the form s3://BUCKET/KEY", url)
	}
	d := &request.Config.Datasets
	d.Bucket, d.Prefix, d.Types, d.Shard = bucket, "", nil, ""
	s := newSession(request)
	surveyor, err := s.newSurveyor(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.openStorage(ctx, surveyor); err != nil {
		return nil, err
	}
	return datasets.Explain(ctx, surveyor.Options, surveyor.Sources, key)
}
