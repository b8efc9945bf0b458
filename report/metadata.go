package report

import (
	"io"
	"slices"
	"time"

	"scrubber/finding"
)

// DatasetVersion is the version of reports as HySDS datasets. It is part of their location and index name.
const DatasetVersion = "v1.0"

// datasetFile is ID.dataset.json. HySDS merges its fields into the GRQ document.
type datasetFile struct {
	Version string `json:"version"`
	Label   string `json:"label"`
	// Dataset overrides the capitalised name that HySDS would take from the ipath.
	Dataset string `json:"dataset"`
	Created string `json:"creation_timestamp,omitempty"`
	Start   string `json:"starttime,omitempty"`
	End     string `json:"endtime,omitempty"`
}

// outcome holds the fields that the metadata, the page and the JSON output have in common.
// Each field becomes a mapping in GRQ, so it must have the same name and type in every report.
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

func (s *stats) outcome() outcome {
	return outcome{
		FormatVersion: formatVersion,
		State:         s.state(),
		Verdict:       s.verdict(),
		DryRun:        s.dryRun(),
		Roots:         s.roots(),
		Totals:        s.totals(),
		Counted:       s.counted(),
		WouldDelete:   s.sum(finding.WouldDelete),
		Review:        s.sum(finding.Review),
		Deleted:       s.sum(finding.Deleted),
		Removed:       s.removed,
		TrashUntil:    s.trashUntil(),
		Failures:      s.failures(),
		Refusals:      s.refusals(),
		Warnings:      s.warnings(),
		Notes:         s.notes(),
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
	// Settings have the form NAME=VALUE. With bare values, GRQ would map the field as a date if the first value
	// looked like a date, and then reject all other values.
	Settings []string `json:"settings"`
}

func (doc *document) writeDataset(w io.Writer) error {
	return writeIndented(w, datasetFile{
		Version: DatasetVersion,
		Label:   doc.id,
		Dataset: Dataset,
		Created: timestamp(doc.run.Finished),
		Start:   timestamp(doc.run.Started),
		End:     timestamp(doc.run.Finished),
	})
}

func (doc *document) writeMet(w io.Writer) error {
	met := metFile{
		Kind:     doc.subset.kind,
		Type:     doc.subset.name,
		Tags:     doc.tags(),
		outcome:  doc.stats.outcome(),
		Command:  doc.run.Command,
		Version:  doc.run.Version,
		Shard:    doc.run.Shard,
		Seconds:  doc.run.duration().Seconds(),
		Requests: doc.run.Requests,
		Settings: []string{},
	}
	for _, setting := range doc.run.Settings {
		for _, value := range setting.Values {
			met.Settings = append(met.Settings, setting.Name+"="+value)
		}
	}
	return writeIndented(w, met)
}

// tags returns the sorted tags by which Tosca users can filter reports.
func (doc *document) tags() []string {
	tags := []string{doc.subset.name}
	switch {
	case doc.stats.dryRun():
		tags = append(tags, "dry-run")
	case doc.stats.executed():
		tags = append(tags, "auto-purge")
	default:
		tags = append(tags, "write-only")
	}
	for _, total := range doc.stats.totals() {
		tags = append(tags, string(total.Class))
	}
	if doc.stats.sum(finding.Review).Count > 0 {
		tags = append(tags, string(finding.Review))
	}
	if len(doc.stats.warnings()) > 0 {
		tags = append(tags, "warnings")
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func writeIndented[T datasetFile | metFile](w io.Writer, value T) error {
	encoder := newEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
