package config

import (
	"slices"
	"time"

	"github.com/spf13/pflag"

	"scrubber/finding"
	"scrubber/internal/datasets"
	"scrubber/internal/policy"
	"scrubber/internal/usage"
)

// Protections are the settings that hold for every stage.
type Protections struct {
	Exclude []string
	// MinAge is the datasets' own age. Where it is set, it lengthens that of every other stage.
	MinAge time.Duration
	Limits policy.Limits
}

func (p *Protections) define(flags *pflag.FlagSet) {
	p.Limits.MaxShare = 0.1
	flags.StringArrayVar(&p.Exclude, "exclude", nil, "keep whatever has a path or name that matches this `glob`, in which * crosses folders; may be repeated")
	flags.Var(newDuration(&p.MinAge, datasets.SafeMinAge), "min-age", "keep whatever is younger than this (default 1d for datasets)")
	flags.Lookup("min-age").DefValue = "0" // --help shows any other default.
	flags.Var((*share)(&p.Limits.MaxShare), "max-delete-share", "refuse a dataset type of which more than 20 datasets and this share would go")
	flags.Int64Var(&p.Limits.MaxDatasets, "max-delete", 0, "refuse to delete more than this `number` of datasets")
	flags.Var((*size)(&p.Limits.MaxBytes), "max-delete-bytes", "refuse to delete more than this in the whole run, such as 2TB")
	mark(flags, cumulative, "exclude")
}

// Policy returns the protections of a run. The review is nil, except for apply.
func (c *Config) Policy(review *policy.Review) (*policy.Policy, error) {
	limits := c.Protections.Limits
	// Whoever writes a cap of 0 means "none may go", not "no cap".
	if c.Lookup("max-delete").Changed && limits.MaxDatasets < 1 || c.Lookup("max-delete-bytes").Changed && limits.MaxBytes < 1 {
		return nil, usage.Errorf("--max-delete and --max-delete-bytes must be above 0: leave them out for no cap, or leave out --auto-purge to delete nothing")
	}
	settings := policy.Settings{
		Exclusions: slices.Concat(c.exclusions("exclude", ""), c.exclusions("iceberg.exclude", finding.Iceberg)),
		Limits:     limits, Review: review,
	}
	if c.Lookup("min-age").Changed {
		settings.MinAge = c.Protections.MinAge
	}
	protections, err := policy.New(settings)
	return protections, usage.Wrap(err)
}

func (c *Config) exclusions(setting string, kind finding.Kind) []policy.Exclusion {
	flag := c.Lookup(setting)
	var exclusions []policy.Exclusion
	for _, text := range Values(flag) {
		exclusions = append(exclusions, policy.Exclusion{Text: text, Kind: kind, Typed: slices.Contains(c.typed[flag], text)})
	}
	return exclusions
}
