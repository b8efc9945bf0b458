package finding

import (
	"slices"
	"time"
)

// Kind names the source of truth behind a plan, and so the report that it lands in.
type Kind string

// The three surveyors.
const (
	Datasets Kind = "datasets"
	Recipes  Kind = "recipes"
	Iceberg  Kind = "iceberg"
)

// Plan is the result of one survey of one root. Left unexecuted it is a dry run;
// the purge writes what really happened back into it.
type Plan struct {
	Kind Kind `json:"kind"`
	// Stage is the work that made the plan, such as "datasets", "compact" or "iceberg orphans".
	Stage string `json:"stage"`
	// Root is s3://BUCKET, s3://BUCKET/PREFIX or an absolute folder.
	Root string `json:"root"`
	// Folder, if set, is the prefix below Root that the plan is about, such as a table's location.
	Folder   string    `json:"-"`
	Findings []Finding `json:"-"`
	// Counted sums up the healthy data, which gets no rows.
	Counted []Tally `json:"counted,omitempty"`
	// Refusals are the guards that forbid the whole purge, each with its remedy.
	Refusals []string `json:"refusals,omitempty"`
	// WaivableRefusals counts those of the Refusals that the flags in the rows' Needs lift.
	WaivableRefusals int `json:"-"`
	// Exceeded are the limits that forbid the purge, or that of one dataset type. In a purge, the rows that they cover are blocked.
	Exceeded []ExceededLimit `json:"-"`
	// DatasetCounts are by dataset type.
	DatasetCounts map[string]DatasetCounts `json:"-"`
	// Totals are what the limits judge when the plan is applied.
	Totals Totals `json:"-"`
	// Notes are facts for the reader, such as the config files that were read.
	Notes []string `json:"notes,omitempty"`
	// Warnings need the operator's attention but stop nothing.
	Warnings []string `json:"warnings,omitempty"`
	// Failure is why the survey or the purge is incomplete. A plan that has one deletes nothing more.
	Failure string `json:"failure,omitempty"`
	// Versioned says that a delete hides bytes here instead of freeing them.
	Versioned bool `json:"versioned,omitempty"`
	// TrashUntil, if set, says that what goes is kept in the trash until then.
	TrashUntil time.Time `json:"trash_until,omitzero"`
	// Executed says that the run was allowed to delete and to commit: it was no dry run.
	Executed bool `json:"executed,omitempty"`
	// Writes says that the stage writes its outputs even where it may not delete, so that no run of it is a dry one.
	Writes bool `json:"writes,omitempty"`
	// Interrupted says that a signal or the deadline ended the work early.
	Interrupted bool `json:"interrupted,omitempty"`
	// Journals are the keys, below Root, of the folders that record the deletes.
	Journals []string `json:"journals,omitempty"`
}

// Tally counts things of one class that need no row each.
type Tally struct {
	Class   Class  `json:"class"`
	Group   string `json:"group,omitempty"`
	Count   int64  `json:"count"`
	Objects int64  `json:"objects"`
	Bytes   int64  `json:"bytes"`
}

// Warn adds a warning, unless the plan has it already.
func (p *Plan) Warn(warning string) {
	if !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// Refused reports whether a guard forbids the purge, or a part of it.
func (p *Plan) Refused() bool { return len(p.Refusals)+len(p.Exceeded) > 0 }

// With returns the findings that have the given action, for changing in place.
func (p *Plan) With(action Action) []*Finding {
	var found []*Finding
	for i := range p.Findings {
		if p.Findings[i].Action == action {
			found = append(found, &p.Findings[i])
		}
	}
	return found
}
