package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// errLossyMerge means that a merged manifest would not have the same information as its sources.
var errLossyMerge = errors.New("the merged manifest would differ")

func lossyMergeError(cause error) error { return fmt.Errorf("%w: %w", errLossyMerge, cause) }

// plannedManifest is a manifest during a rewrite: either an existing one, or a merged one that is still in memory.
type plannedManifest struct {
	iceberg.ManifestFile
	// replaces are the existing manifests that were merged into this one. It is nil for an existing manifest.
	replaces []iceberg.ManifestFile
	// body is the content of a merged manifest.
	body []byte
}

func (p plannedManifest) isExisting() bool { return p.replaces == nil }

// isEmptyMerge reports whether p was merged from manifests without live entries. Such a manifest is never stored.
func (p plannedManifest) isEmptyMerge() bool { return !p.isExisting() && p.body == nil }

// merger merges manifests that have the same mergeKey, in memory.
type merger struct {
	encoder *manifestEncoder
	storage *storage
	// folder is where the merged manifests will be stored.
	folder     string
	targetSize int64
}

// mergeAll returns the merged manifests. Small manifests compress badly, so the results of one round may be small
// enough to merge again. It repeats until no two manifests fit together, so that a second run has nothing to do.
func (m *merger) mergeAll(ctx context.Context, existing []iceberg.ManifestFile) ([]plannedManifest, error) {
	manifests := make([]plannedManifest, len(existing))
	for i, manifest := range existing {
		manifests[i] = plannedManifest{ManifestFile: manifest}
	}
	for {
		bins := packBins(manifests, m.encoder.headerSize, m.targetSize)
		if len(bins) == len(manifests) {
			return slices.DeleteFunc(manifests, plannedManifest.isExisting), nil
		}
		manifests = nil
		for _, bin := range bins {
			merged, err := m.mergeBin(ctx, bin)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, merged)
		}
	}
}

// packBins puts each manifest into the first bin that has room for it. The manifests of a bin share one Avro header.
func packBins(manifests []plannedManifest, headerSize, targetSize int64) [][]plannedManifest {
	var bins [][]plannedManifest
	var binSizes []int64
	for _, manifest := range manifests {
		// Another writer's header may be shorter than ours, so the estimate needs a lower limit.
		entriesSize := max(manifest.Length()-headerSize, manifest.Length()/32)
		i := slices.IndexFunc(binSizes, func(size int64) bool { return size+entriesSize <= targetSize })
		if i < 0 {
			i = len(bins)
			bins = append(bins, nil)
			binSizes = append(binSizes, headerSize)
		}
		bins[i] = append(bins[i], manifest)
		binSizes[i] += entriesSize
	}
	return bins
}

func (m *merger) mergeBin(ctx context.Context, bin []plannedManifest) (plannedManifest, error) {
	if len(bin) == 1 {
		return bin[0], nil
	}
	builder, err := newManifestBuilder(m.encoder)
	if err != nil {
		return plannedManifest{}, lossyMergeError(err)
	}
	err = eachWithinBudget(ctx, bin, plannedManifest.Length, func(ctx context.Context, source plannedManifest) error {
		return m.copyEntries(ctx, source, builder)
	})
	if err != nil {
		return plannedManifest{}, err
	}
	merged, err := builder.build(fmt.Sprintf("%s/%s-m0.avro", m.folder, uuid.New()))
	if err != nil {
		return plannedManifest{}, lossyMergeError(err)
	}
	for _, source := range bin {
		if source.isExisting() {
			merged.replaces = append(merged.replaces, source.ManifestFile)
		} else {
			merged.replaces = append(merged.replaces, source.replaces...)
		}
	}
	return merged, nil
}

// copyEntries adds the live entries of source to builder.
func (m *merger) copyEntries(ctx context.Context, source plannedManifest, builder *manifestBuilder) error {
	if source.isEmptyMerge() {
		return nil
	}
	body := source.body
	if source.isExisting() {
		var err error
		body, err = m.storage.read(ctx, source.FilePath())
		if err != nil {
			return err
		}
	}
	var copyErr error
	readErr := visitLiveEntries(source.ManifestFile, body, allFields, func(entry iceberg.ManifestEntry) {
		if err := builder.add(entry); err != nil {
			copyErr = lossyMergeError(err)
		}
	})
	return cmp.Or(readErr, copyErr)
}
