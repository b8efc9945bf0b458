package report

import (
	"io"
	"slices"
	"time"

	"scrubber/finding"
)

// DatasetVersion is the version of reports as HySDS datasets. It is part of their location and index name.
const DatasetVersion = "v1.0"

// datasetFile is ID.dataset.json. HySDS lays it over the GRQ document.
type datasetFile struct {
	Version string `json:"version"`
	Label   string `json:"label"`
	// Dataset overrides the name that HySDS takes from the ipath, which is capitalised.
	Dataset string `json:"dataset"`
	Created string `json:"creation_timestamp,omitempty"`
	Start   string `json:"starttime,omitempty"`
	End     string `json:"endtime,omitempty"`
}

// outcome is what the metadata and the JSON output both say. Its fields keep one name and type
// in every report, since each becomes a mapping in GRQ.
type outcome struct {
	FormatVersion int       `json:"format_version"`
	State         State     `json:"state"`
	Verdict       string    `json:"verdict"`
	DryRun        bool      `json:"dry_run"`
	Roots         []string  `json:"roots"`
	Totals        []Total   `json:"totals"`
	Counted       []Total   `json:"counted"`
	WouldDelete   Amount    `json:"would_delete"`
	Review        Amount    `json:"review"`
	Deleted       Amount    `json:"deleted"`
	Removed       removed   `json:"removed"`
	TrashUntil    time.Time `json:"trash_until,omitzero"`
	Failures      []string  `json:"failures"`
	Refusals      []string  `json:"refusals"`
	Warnings      []string  `json:"warnings"`
	Notes         []string  `json:"notes"`
}

func (d *digest) outcome() outcome {
	return outcome{
		FormatVersion: formatVersion, State: d.state(), Verdict: d.verdict(), DryRun: d.dryRun(), Roots: d.roots(),
		Totals: d.totals(), Counted: d.counted(),
		WouldDelete: d.with(finding.WouldDelete), Review: d.with(finding.Review), Deleted: d.with(finding.Deleted),
		Removed: d.removed, TrashUntil: d.trashUntil(),
		Failures: d.failures(), Refusals: d.refusals(), Warnings: d.warnings(), Notes: d.notes(),
	}
}

// metFile is ID.met.json, which becomes the metadata of the GRQ document.
type metFile struct {
	Kind finding.Kind `json:"kind"`
	Type string       `json:"scanned_type"`
	Tags []string     `json:"tags"`
	outcome
	Command  string         `json:"command"`
	Version  string         `json:"scrubber_version"`
	Shard    string         `json:"shard,omitempty"`
	Seconds  float64        `json:"seconds"`
	Requests []RequestCount `json:"requests,omitempty"`
	// Settings are NAME=VALUE: GRQ would map a bare first value that looks like a date as one, and refuse the rest.
	Settings []string `json:"settings"`
}

func (doc *document) writeDataset(w io.Writer) error {
	return writeIndented(w, datasetFile{
		Version: DatasetVersion, Label: doc.id, Dataset: Dataset,
		Created: timestamp(doc.run.Finished), Start: timestamp(doc.run.Started), End: timestamp(doc.run.Finished),
	})
}

func (doc *document) writeMet(w io.Writer) error {
	met := metFile{
		Kind: doc.part.kind, Type: doc.part.name, outcome: doc.digest.outcome(),
		Command: doc.run.Command, Version: doc.run.Version, Shard: doc.run.Shard,
		Seconds: doc.run.duration().Seconds(), Requests: doc.run.Requests, Settings: []string{},
	}
	for _, setting := range doc.run.Settings {
		for _, value := range setting.Values {
			met.Settings = append(met.Settings, setting.Name+"="+value)
		}
	}
	met.Tags = []string{"auto-purge", met.Type}
	if met.DryRun {
		met.Tags[0] = "dry-run"
	} else if !doc.digest.executed() {
		met.Tags[0] = "write-only"
	}
	for _, total := range met.Totals {
		met.Tags = append(met.Tags, string(total.Class))
	}
	if met.Review.Count > 0 {
		met.Tags = append(met.Tags, string(finding.Review))
	}
	if len(met.Warnings) > 0 {
		met.Tags = append(met.Tags, "warnings")
	}
	slices.Sort(met.Tags)
	met.Tags = slices.Compact(met.Tags)
	return writeIndented(w, met)
}

func writeIndented[T datasetFile | metFile](w io.Writer, value T) error {
	out := newEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(value)
}
