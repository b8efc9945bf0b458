package config

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/grq"
	"scrubber/internal/datasets"
	"scrubber/internal/hysds"
	"scrubber/internal/usage"
)

// Datasets is the settings of the HySDS survey.
type Datasets struct {
	Buckets   []string
	File      string
	Types     []string
	Prefix    string
	Inventory string
	KnownAs   []string

	GRQ       grq.Config
	MozartURL string

	AllowRecent   bool
	Trust         []string
	IgnoreIndices []string

	Shard       string
	ShardRun    string
	ShardBounds []string

	// Entries stand in for File in apply: the reviewed run's file may be gone.
	Entries []hysds.Entry
}

func (d *Datasets) define(flags *pflag.FlagSet) {
	flags.Var(newNames(&d.Buckets), "bucket", "`name` of the bucket that holds the datasets; may be repeated")
	flags.StringVar(&d.File, "datasets", "", "HySDS's datasets.json `file` (default layout: datasets/{type}/{version}/{year}/{month}/{day}/{id})")
	flags.Var(newNames(&d.Types), "dataset-type", "scan only this `type`; may be repeated")
	flags.StringVar(&d.Prefix, "prefix", "", "give verdicts only below this `folder`")
	flags.StringVar(&d.Inventory, "inventory", "", "take candidates from this S3 Inventory `manifest` instead of listing")

	flags.StringSliceVar(&d.GRQ.URLs, "grq-url", nil, "`URL` of GRQ's Elasticsearch or OpenSearch; may be repeated")
	flags.StringSliceVar(&d.GRQ.Indices, "grq-index", []string{"grq", "grq_*"}, "GRQ's indices, aliases or `patterns`")
	flags.StringVar(&d.GRQ.CAFile, "grq-ca", "", "PEM `file` of a certificate authority to trust for GRQ and Mozart")
	flags.BoolVar(&d.GRQ.SkipVerify, "unsafe-skip-tls-verify", false, "accept any certificate from GRQ and Mozart")
	flags.StringVar(&d.GRQ.Username, "grq-username", "", "sign in to GRQ as this `user`, with $SCRUBBER_GRQ_PASSWORD")
	flags.StringVar(&d.GRQ.Password, "grq-password", "", "")
	flags.StringVar(&d.GRQ.APIKey, "grq-api-key", "", "")
	flags.BoolVar(&d.GRQ.SigV4, "grq-sigv4", false, "sign requests to GRQ with AWS credentials")
	flags.StringVar(&d.GRQ.Region, "grq-region", "", "AWS `region` for --grq-sigv4")
	flags.StringSliceVar(&d.KnownAs, "known-as", nil, "another `name` of the bucket in GRQ's URLs: an old bucket, an access point, a CDN's host; may be repeated")
	flags.StringVar(&d.MozartURL, "mozart-url", "", "`URL` of Mozart; a dataset whose job is queued or running is kept")

	flags.BoolVar(&d.AllowRecent, "unsafe-allow-recent", false, "allow a --min-age under 24h")
	flags.StringSliceVar(&d.Trust, "unsafe-trust-grq", nil, "believe that GRQ has lost no document of `TYPE[:YYYY-MM]`; may be repeated")
	flags.StringSliceVar(&d.IgnoreIndices, "unsafe-ignore-index", nil, "purge although this `index` is closed or red; may be repeated")

	flags.StringVar(&d.Shard, "shard", "", "do only the part `I/N` of a run; scrubber submit --shards sets this")
	flags.StringVar(&d.ShardRun, "shard-run", "", "`name` that the shards of one run share")
	flags.StringArrayVar(&d.ShardBounds, "shard-bounds", nil, "last `key` of each shard but the last")

	mark(flags, secret, "grq-password", "grq-api-key")
	mark(flags, signsIn, "grq-url", "mozart-url")
	mark(flags, address, "bucket", "known-as")
	mark(flags, localPath, "datasets", "inventory", "grq-ca")
	mark(flags, perRun, "datasets", "grq-username")
}

// BucketNames are the buckets, once each, also where they were given as s3://NAME.
func (d *Datasets) BucketNames() []string {
	var names []string
	for _, text := range Trimmed(d.Buckets) {
		if name := strings.TrimSuffix(strings.TrimPrefix(text, "s3://"), "/"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// BucketName is the first bucket, or "".
func (d *Datasets) BucketName() string { return append(d.BucketNames(), "")[0] }

// CheckOneBucket is for what cannot work on several.
func (d *Datasets) CheckOneBucket(what string) error {
	if names := d.BucketNames(); len(names) > 1 {
		return usage.Errorf("%s takes one bucket, and the settings name %s: choose one with --bucket", what, strings.Join(names, " and "))
	}
	return nil
}

// CheckOneTypedBucket is for a command whose argument names the bucket, whatever the file lists.
func (c *Config) CheckOneTypedBucket(what string) error {
	if !c.isTyped(c.Lookup("bucket")) {
		return nil
	}
	return c.Datasets.CheckOneBucket(what)
}

// ForBucket returns a copy of the settings with one bucket.
func (c *Config) ForBucket(name string) *Config {
	narrowed := *c
	narrowed.Datasets.Buckets = []string{name}
	return &narrowed
}

// Layout reads the datasets.json, if there is one.
func (d *Datasets) Layout() (*hysds.Layout, error) {
	entries := d.Entries
	if d.File != "" {
		var err error
		if entries, err = hysds.ReadDatasets(d.File); err != nil {
			return nil, usage.Errorf("--datasets: %w", err)
		}
	}
	if entries == nil {
		entries = hysds.DefaultEntries()
	}
	return hysds.NewLayout(entries, d.BucketName()), nil
}

// SurveyOptions checks the settings that need no server.
func (c *Config) SurveyOptions() (datasets.Options, error) {
	d := &c.Datasets
	options := datasets.Options{
		BucketName: d.BucketName(), KnownAs: Trimmed(d.KnownAs), Types: Trimmed(d.Types), Prefix: d.Prefix,
		MinAge: c.Protections.MinAge, AllowRecent: d.AllowRecent, IgnoreIndices: Trimmed(d.IgnoreIndices),
	}
	switch {
	case options.BucketName == "":
		return options, usage.Errorf("--bucket is missing: name the bucket that holds the datasets")
	case strings.Contains(options.BucketName, "/"):
		return options, usage.Errorf("--bucket %q is more than a bucket's name: give the folder with --prefix", options.BucketName)
	case c.Lookup("prefix").Changed && namesNoFolder(d.Prefix):
		return options, usage.Errorf("--prefix is empty, or the top of the bucket: give a folder, or leave the flag out to scan everything")
	case len(d.GRQ.URLs) == 0:
		return options, usage.Errorf("--grq-url is missing: give the URL of GRQ's Elasticsearch or OpenSearch, such as http://localhost:9200")
	}
	var err error
	if options.Layout, err = d.Layout(); err != nil {
		return options, err
	}
	for _, text := range d.Trust {
		trust, err := datasets.ParseTrust(text)
		if err != nil {
			return options, usage.Wrap(err)
		}
		options.Trust = append(options.Trust, trust)
	}
	if d.Shard != "" {
		options.Shard, err = datasets.ParseShard(d.Shard, d.ShardRun, d.ShardBounds)
	}
	return options, usage.Wrap(err)
}

// namesNoFolder is true of what unset shell variables leave of "$A/$B" or "s3://BUCKET/$A".
func namesNoFolder(prefix string) bool {
	if rest, isURL := strings.CutPrefix(prefix, "s3://"); isURL {
		_, prefix, _ = strings.Cut(rest, "/")
	}
	return strings.Trim(prefix, "/ \t\r\n") == ""
}

// Trimmed lets a list be written "a, b".
func Trimmed(list []string) []string {
	var items []string
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
