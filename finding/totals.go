package finding

// Volume is an amount of data to delete.
type Volume struct {
	Datasets, Bytes int64
}

// Plus returns the sum of two volumes.
func (l Volume) Plus(other Volume) Volume {
	return Volume{l.Datasets + other.Datasets, l.Bytes + other.Bytes}
}

// Minus returns the difference of two volumes.
func (l Volume) Minus(other Volume) Volume {
	return Volume{l.Datasets - other.Datasets, l.Bytes - other.Bytes}
}

// DatasetCounts is what the limits must know of one dataset type, and a plan's rows do not tell.
type DatasetCounts struct {
	// Datasets counts all of the type, in all shards.
	Datasets int64
	// WouldDelete and Review are the rows of the other shards.
	WouldDelete, Review Volume
}

// Totals are what the limits judge. A report stores those of its run, so that applying it in parts evades no limit.
type Totals struct {
	// Types are those of one bucket.
	Types map[string]TypeTotals `json:"types"`
	// OtherDatasets would go in the run's other buckets.
	OtherDatasets int64 `json:"other_datasets,omitempty"`
	// Bytes would go in the whole run.
	Bytes int64 `json:"bytes"`
}

// TypeTotals counts one type's datasets, and those that would go.
type TypeTotals struct {
	Datasets int64 `json:"datasets"`
	ToDelete int64 `json:"doomed"`
}

// ExceededLimit is a limit that a purge would exceed.
type ExceededLimit struct {
	// Type is the one dataset type that it refuses. If it is empty, it refuses the whole plan.
	Type string
	// Why has the remedy, and Flag is that remedy as --name=value.
	Reason, Flag string
}

// Covers reports whether the excess refuses the rows of a group.
func (e ExceededLimit) Covers(group string) bool { return e.Type == "" || e.Type == group }
