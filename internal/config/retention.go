package config

import (
	"time"

	"github.com/spf13/pflag"

	"scrubber/internal/openplaces/retention"
)

// The groups of settings of the two stages, and their sections in the file.
const (
	CleanupFlags = "cleanup"
	CompactFlags = "compact"
)

const forceUsage = "delete although the cluster queue has jobs of yours"

// Cleanup is the settings of cleanup.
type Cleanup struct {
	Recipes []string
	Stages  []string
	Request retention.Cleanup
}

func (c *Cleanup) define(flags *pflag.FlagSet) {
	flags.Var(newNames(&c.Recipes), "recipe", "")
	flags.Lookup("recipe").Hidden = true // On the command line it is the argument.
	flags.Var(newNames(&c.Stages), "stage", "consider only upstream recipes of this `stage`, such as ingest; may be repeated")
	flags.BoolVar(&c.Request.Aggressive, "aggressive", false, "treat core outputs as until_consumed too, except enrich evidence and pinned recipes")
	flags.BoolVar(&c.Request.IncludeImages, "include-images", false, "delete leftover image caches too")
	flags.BoolVar(&c.Request.DirectInputs, "direct-inputs", false, "consider only the recipe's own inputs: the hook for the end of a stage")
	flags.BoolVar(&c.Request.Force, "force", false, forceUsage)
	mark(flags, perRun, "force")
}

// Compact is the settings of compact.
type Compact struct {
	Enabled                  bool
	Buckets, Recipes, Delete []string
	Request                  retention.Compact
}

func (c *Compact) define(flags *pflag.FlagSet) {
	c.Buckets = []string{"cache", "heap", "external", "core", "out"}
	flags.BoolVar(&c.Enabled, "enabled", true, "")
	flags.Lookup("enabled").Hidden = true // It lets a config file ask for the stage with nothing else set.
	flags.Var(newNames(&c.Buckets), "buckets", "the `buckets` to scan")
	flags.Var(newNames(&c.Recipes), "only-recipes", "report and delete only the files of these recipe `IDs`; verdicts still use the whole tree")
	flags.Var(newNames(&c.Delete), "delete", "what --auto-purge may delete: any of the `kinds` consumed, heap and orphans")
	flags.Var(newDuration(&c.Request.OrphanMinAge, 14*24*time.Hour), "orphan-min-age", "no younger file counts as an orphan")
	flags.Var(newDuration(&c.Request.HeapMinAge, 24*time.Hour), "unsafe-heap-min-age", "younger heap files may belong to a running job, and stay")
	flags.Var((*size)(&c.Request.MinBytes), "min-size", "only count files smaller than this, such as 10MB, unless they are to be deleted")
	flags.BoolVar(&c.Request.IncludeShared, "include-shared", false, "delete orphans in the shared bucket external too")
	flags.BoolVar(&c.Request.Force, "force", false, forceUsage)
	mark(flags, perRun, "force")
}

// AnySet reports whether a setting of the group was given.
func (c *Config) AnySet(group string) (set bool) {
	c.Flags(group).VisitAll(func(flag *pflag.Flag) { set = set || flag.Changed })
	return set
}
