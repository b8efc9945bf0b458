package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"scrubber/finding"
)

// An Avro file that is truncated between two blocks still reads without an error, and the files in the lost blocks would
// look like orphans. To detect this, a manifest is checked against the length and the counts in its manifest list, and a
// manifest list is checked against the totals in its snapshot's summary.

const (
	// unknown stands for a count, length or number that the metadata does not give. iceberg-go uses the same value.
	unknown             = -1
	newestFormatVersion = 3
)

// manifestWithoutCounts describes a manifest that has no entry in a manifest list, so its length and counts are unknown.
func manifestWithoutCounts(formatVersion int, location string, content iceberg.ManifestContent) iceberg.ManifestFile {
	return iceberg.NewManifestFile(formatVersion, location, unknown, 0, 0).
		Content(content).
		AddedFiles(unknown).
		ExistingFiles(unknown).
		DeletedFiles(unknown).
		Build()
}

// readManifestList returns the manifests of a snapshot. A format 1 snapshot may name them itself, without a list.
func (s *storage) readManifestList(ctx context.Context, snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if snapshot.ManifestList == "" {
		if snapshot.ManifestLocations == nil {
			return nil, finding.Refusef("snapshot %d names no manifests, so its files are unknown: expire it",
				snapshot.SnapshotID)
		}
		var manifests []iceberg.ManifestFile
		for _, location := range snapshot.ManifestLocations {
			manifests = append(manifests, manifestWithoutCounts(1, location, iceberg.ManifestContentData))
		}
		return manifests, nil
	}
	body, err := s.read(ctx, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(body))
	if err != nil {
		return nil, refuseUnreadable(snapshot.ManifestList, err)
	}
	return manifests, nil
}

// liveEntryCount returns the number of ADDED and EXISTING entries that the manifest list gives for a manifest, or unknown.
func liveEntryCount(manifest iceberg.ManifestFile) int64 {
	if manifest.AddedDataFiles() < 0 || manifest.ExistingDataFiles() < 0 {
		return unknown
	}
	return int64(manifest.AddedDataFiles()) + int64(manifest.ExistingDataFiles())
}

// checkSnapshotTotals refuses a manifest list that looks truncated.
// manifests is the number of manifests in the list, and files is the number of live entries in those manifests.
func checkSnapshotTotals(snapshot *table.Snapshot, manifests int, files int64, ignored Ignored) error {
	if ignored.hasFile(snapshot.ManifestList) {
		return nil
	}
	total, hasTotal := summaryFileCount(snapshot)
	isEmptyList := snapshot.ManifestList != "" && manifests == 0
	if files >= total && (hasTotal || !isEmptyList) {
		return nil
	}
	evidence := fmt.Sprintf("it leads to %d files and the snapshot's summary counts %d", files, total)
	if !hasTotal {
		evidence = "it is empty and the snapshot's summary has no file count to confirm that"
	}
	return finding.Refusef("%s looks cut off, since %s: restore it or, if the summary is wrong, "+
		"name the file with --unsafe-ignore-metadata", snapshot.ManifestList, evidence)
}

// summaryFileCount returns the number of data and delete files in a snapshot's summary, and whether it has either count.
func summaryFileCount(snapshot *table.Snapshot) (total int64, ok bool) {
	if snapshot.Summary == nil {
		return 0, false
	}
	for _, key := range []string{"total-data-files", "total-delete-files"} {
		if count, err := strconv.ParseInt(snapshot.Summary.Properties[key], 10, 64); err == nil {
			total += count
			ok = true
		}
	}
	return total, ok
}

// projection selects how much of each manifest entry is decoded.
type projection int

const (
	withoutStatistics projection = iota
	allFields
)

// visitLiveEntries is decodeLiveEntries with the checks for truncation. Any error is a refusal.
func visitLiveEntries(
	manifest iceberg.ManifestFile, body []byte, fields projection, visit func(iceberg.ManifestEntry),
) error {
	if size := int64(len(body)); size < manifest.Length() {
		return refuseUnreadable(manifest.FilePath(), fmt.Errorf("it is cut off: %d of %d bytes", size, manifest.Length()))
	}
	count, err := decodeLiveEntries(manifest, bytes.NewReader(body), fields, visit)
	if err == nil && count < liveEntryCount(manifest) {
		err = fmt.Errorf("it is cut off: %d of %d entries", count, liveEntryCount(manifest))
	}
	if err != nil {
		return refuseUnreadable(manifest.FilePath(), err)
	}
	return nil
}

// decodeLiveEntries calls visit for each entry of a manifest that is not DELETED, and returns the number of calls.
// The fields that an entry inherits from the manifest list are filled in.
func decodeLiveEntries(
	manifest iceberg.ManifestFile, body io.Reader, fields projection, visit func(iceberg.ManifestEntry),
) (count int64, err error) {
	// iceberg-go panics on an Avro file that has another schema.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is not a manifest: %v", cause)
		}
	}()
	var reader *iceberg.ManifestReader
	if fields == allFields {
		reader, err = iceberg.NewManifestReader(manifest, body)
	} else {
		reader, err = iceberg.NewManifestReaderWithProjection(manifest, body, iceberg.ManifestEntryProjection{})
	}
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	for {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) {
			return count, nil
		}
		if err != nil {
			return count, err
		}
		if entry.Status() != iceberg.EntryStatusDELETED {
			count++
			visit(entry)
		}
	}
}
