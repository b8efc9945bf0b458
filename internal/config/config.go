// Package config reads the settings from flags, variables and the config file.
package config

import (
	"slices"
	"time"

	"github.com/spf13/pflag"

	"scrubber/s3scan"
)

// Config is every setting. Each is a flag, a SCRUBBER_ variable and a key of scrubber.yaml, in that order of precedence.
type Config struct {
	File       string
	Connection s3scan.Connection
	Out        string
	JSON       bool
	AutoPurge  bool
	Rate       int
	LeaseWait  time.Duration
	TrashFor   time.Duration

	Protections Protections

	Datasets  Datasets
	Recipes   Recipes
	Cleanup   Cleanup
	Compact   Compact
	Aggregate Aggregate
	Iceberg   Iceberg
	Publish   Publish
	Submit    Submit
	Schedule  Schedule

	sections []section
	outline  Outline
	// typed has the values of the command line. overriding marks those of its flags that a variable or the file sets too.
	typed      map[*pflag.Flag][]string
	overriding map[*pflag.Flag]bool
	// purgeWithheld says that the file or a variable has auto-purge on, and that it does not count.
	purgeWithheld bool
}

// section is a group of settings. The keys of one with a name stand under that name in the file.
type section struct {
	name  string
	flags *pflag.FlagSet
}

// The groups of settings whose keys stand at the top of the file.
const (
	SharedFlags   = "shared"
	DatasetsFlags = "datasets"
)

// New returns the defaults.
func New() *Config {
	c := &Config{}
	c.defineShared(c.addSection(SharedFlags, ""))
	c.Datasets.define(c.addSection(DatasetsFlags, ""))
	c.Recipes.define(c.addSection(RecipesFlags, RecipesFlags))
	c.Cleanup.define(c.addSection(CleanupFlags, CleanupFlags))
	c.Compact.define(c.addSection(CompactFlags, CompactFlags))
	c.Aggregate.define(c)
	c.Protections.define(c.Flags(DatasetsFlags))
	c.Publish.define(c.Flags(DatasetsFlags))
	c.Submit.define(c.addSection(SubmitFlags, "submit"))
	c.Schedule.define(c.addSection(ScheduleFlags, "schedule"))
	c.Iceberg.define(c)
	return c
}

// addSection makes the flag set that Flags(group) returns. Its keys stand under name in the file, or at the top.
func (c *Config) addSection(group, name string) *pflag.FlagSet {
	flags := pflag.NewFlagSet(group, pflag.ContinueOnError)
	c.sections = append(c.sections, section{name, flags})
	return flags
}

// Flags returns a group of settings, for a command to offer.
func (c *Config) Flags(group string) *pflag.FlagSet {
	return c.sections[slices.IndexFunc(c.sections, func(s section) bool { return s.flags.Name() == group })].flags
}

func (c *Config) defineShared(flags *pflag.FlagSet) {
	flags.StringVar(&c.File, "config", "", "read settings from this YAML `file`")
	flags.StringVar(&c.Connection.Endpoint, "s3-endpoint", "", "`URL` of an S3 other than Amazon's, such as MinIO (default $AWS_ENDPOINT_URL)")
	flags.StringVar(&c.Connection.Profile, "s3-profile", "", "AWS `profile` to take credentials from (default $AWS_PROFILE)")
	flags.StringVar(&c.Out, "out", ".", "`folder` to write the report into")
	flags.BoolVar(&c.JSON, "json", false, "print the result as JSON")
	flags.BoolVar(&c.AutoPurge, "auto-purge", false, "really delete; without it nothing is deleted. In the config file or a variable it holds for schedule only")
	flags.IntVar(&c.Rate, "rate", 0, "copy and delete at most this `number` of objects a second (default 3500 on S3)")
	flags.Var(newDuration(&c.LeaseWait, 0), "lease-wait", "wait this long for another purge of the same data to finish")
	flags.Var(newDuration(&c.TrashFor, 14*24*time.Hour), "trash-for", "keep removed datasets and Iceberg files in the trash this long, unless the bucket is versioned; 0s deletes outright")
	mark(flags, perRun, "trash-for", "config", "out", "json", "auto-purge", "rate", "lease-wait", "s3-profile")
	mark(flags, address, "s3-endpoint")
}

// A trait says how a setting is recorded in a report and taken over by apply.
type trait string

const (
	// secret is never recorded, and is left out of --help, since a command line is no place for it.
	secret trait = "secret"
	// perRun is recorded, but apply does not take it over.
	perRun trait = "per-run"
	// cumulative adds up over flags, variables and files: no protection is replaced by another.
	cumulative trait = "cumulative"
	// localPath is recorded as an absolute path, unless it is a URL.
	localPath trait = "local-path"
	// signsIn is a URL that may hold a user and a password. It is recorded without them.
	signsIn trait = "signs-in"
	// address names a bucket or a server and never a key, so any @ in it ends credentials.
	address trait = "address"
)

func mark(flags *pflag.FlagSet, t trait, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		_ = flags.SetAnnotation(name, string(t), nil) // it fails only for an unknown name, as the next line does
		flag.Hidden = flag.Hidden || t == secret
	}
}

func has(flag *pflag.Flag, t trait) bool {
	_, found := flag.Annotations[string(t)]
	return found
}

// IsSecret reports whether a setting must be neither recorded nor sent on.
func IsSecret(flag *pflag.Flag) bool { return has(flag, secret) }

// IsList reports whether a flag takes several values.
func IsList(flag *pflag.Flag) bool {
	_, isList := flag.Value.(pflag.SliceValue)
	return isList
}

// IsPerRun reports whether apply leaves a setting of the reviewed run behind.
func IsPerRun(flag *pflag.Flag) bool { return has(flag, perRun) }
