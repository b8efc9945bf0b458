package config

import "time"

// Recipes says where an openplaces project's recipes and data are.
type Recipes struct {
	// Root is the data root: a folder or an S3 URL. It defaults to data_root in the openplaces config.
	Root string
	// Tree is the folder at the top of the recipe tree.
	Tree string
	// ProjectConfig and Registry are files. If they are empty, they are looked for near Tree.
	ProjectConfig string
	Registry      string
	// AdminUnits, if set, narrows every recipe stage to these admin IDs.
	AdminUnits []string
}

// Cleanup is the settings of the cleanup stage, which deletes the consumed outputs upstream of some recipes.
type Cleanup struct {
	// Enabled adds the stage to a run that names no stages.
	Enabled bool
	Recipes []string
	// Stages, if set, limits the upstream recipes to these openplaces stages, such as ingest.
	Stages []string
	// Aggressive treats core outputs as until_consumed too.
	Aggressive    bool
	IncludeImages bool
	// DirectInputs considers only each recipe's own inputs.
	DirectInputs bool
	// Force deletes although the cluster queue has jobs of this user's.
	Force bool
}

// Compact is the settings of the compact stage, which classifies every file of a data root.
type Compact struct {
	// Enabled adds the stage to a run that names no stages.
	Enabled bool
	// Buckets are openplaces' top-level folders to scan, not S3 buckets.
	Buckets []string
	// Recipes, if set, limits the report and the purge to the files of these recipes.
	Recipes []string
	// Delete lists what a purge may delete: any of consumed, heap and orphans.
	Delete []string
	// OrphanMinAge and HeapMinAge keep younger files. Nil means DefaultOrphanMinAge and DefaultHeapMinAge.
	OrphanMinAge *time.Duration
	HeapMinAge   *time.Duration
	// MinBytes leaves smaller files out of the report's rows, unless they are to be deleted.
	MinBytes      int64
	IncludeShared bool
	// Force deletes although the cluster queue has jobs of this user's.
	Force bool
}

// Aggregate is the settings of the two roll-up stages. Where one is empty, the recipe decides.
type Aggregate struct {
	Recipe string
	Layer  string
	// Combined writes one GeoParquet file instead of attributes and a geometry sidecar.
	Combined bool
	// MixedAsText merges a column that is text in one file and numbers in another as text.
	MixedAsText bool
	// AllowShare permits outputs in the share bucket.
	AllowShare bool

	// By, SingleFile, How and Partitions are for the roll-up of partitions. By is "year" or empty.
	By         string
	SingleFile bool
	How        string
	Partitions []string

	// AdminLevel, FromAdmin and OutputDir are for the roll-up of files.
	AdminLevel *int
	FromAdmin  []string
	OutputDir  string
}
