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
)

// An Avro file that is cut off between two blocks still reads as whole, and what was lost would look like orphans.
// So a manifest is held against its list's length and counts, and a list against its snapshot's totals.

const (
	unknown      = -1
	newestFormat = 3
)

// uncounted describes a manifest that no list does.
func uncounted(formatVersion int, location string, content iceberg.ManifestContent) iceberg.ManifestFile {
	return iceberg.NewManifestFile(formatVersion, location, unknown, 0, 0).Content(content).
		AddedFiles(unknown).ExistingFiles(unknown).DeletedFiles(unknown).Build()
}

func (s *storage) manifestsOf(ctx context.Context, snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if snapshot.ManifestList == "" {
		if snapshot.ManifestLocations == nil {
			return nil, refusef("snapshot %d names no manifests, so its files are unknown: expire it", snapshot.SnapshotID)
		}
		var manifests []iceberg.ManifestFile
		for _, location := range snapshot.ManifestLocations {
			manifests = append(manifests, uncounted(1, location, iceberg.ManifestContentData))
		}
		return manifests, nil
	}
	body, err := s.read(ctx, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(body))
	if err != nil {
		return nil, damaged(snapshot.ManifestList, err)
	}
	return manifests, nil
}

// liveCount is how many entries that are not tombstones the list promises, or unknown.
func liveCount(manifest iceberg.ManifestFile) int64 {
	if manifest.AddedDataFiles() < 0 || manifest.ExistingDataFiles() < 0 {
		return unknown
	}
	return int64(manifest.AddedDataFiles()) + int64(manifest.ExistingDataFiles())
}

// checkTotals takes the number of manifests in the snapshot's list, and of live entries in them.
func checkTotals(snapshot *table.Snapshot, manifests int, files int64, ignored Ignored) error {
	if ignored.file(snapshot.ManifestList) {
		return nil
	}
	var total int64
	stated := false
	if snapshot.Summary != nil {
		for _, key := range []string{"total-data-files", "total-delete-files"} {
			if count, err := strconv.ParseInt(snapshot.Summary.Properties[key], 10, 64); err == nil {
				total, stated = total+count, true
			}
		}
	}
	if files >= total && (stated || manifests > 0 || snapshot.ManifestList == "") {
		return nil
	}
	doubt := fmt.Sprintf("it leads to %d files and the snapshot's summary counts %d", files, total)
	if !stated {
		doubt = "it is empty and the snapshot's summary does not say so"
	}
	return refusef("%s looks cut off, since %s: restore it or, if the summary is wrong, name the file with --unsafe-ignore-metadata", snapshot.ManifestList, doubt)
}

// detail says how much of each entry to decode.
type detail bool

const (
	withoutStatistics detail = false
	inFull            detail = true
)

// liveEntries visits a manifest's entries without the tombstones, with all that they inherit filled in.
func liveEntries(manifest iceberg.ManifestFile, body []byte, detail detail, visit func(iceberg.ManifestEntry)) error {
	if size := int64(len(body)); size < manifest.Length() {
		return damaged(manifest.FilePath(), fmt.Errorf("it is cut off: %d of %d bytes", size, manifest.Length()))
	}
	count, err := decodeEntries(manifest, bytes.NewReader(body), detail, visit)
	if err == nil && count < liveCount(manifest) {
		err = fmt.Errorf("it is cut off: %d of %d entries", count, liveCount(manifest))
	}
	if err != nil {
		return damaged(manifest.FilePath(), err)
	}
	return nil
}

func decodeEntries(manifest iceberg.ManifestFile, body io.Reader, detail detail, visit func(iceberg.ManifestEntry)) (count int64, err error) {
	// The library panics on an Avro file of another shape.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is not a manifest: %v", cause)
		}
	}()
	var reader *iceberg.ManifestReader
	if detail == inFull {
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
