package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
)

const (
	commitAttempts = 8
	// engineKey and engine mark the summary of a rewrite's snapshot.
	engineKey, engine = "engine-name", "scrubber"
)

var errOvertaken = errors.New("another writer replaced these manifests meanwhile: run again")

// commit adds the snapshot on top of whatever the table holds by then. It removes nothing, whatever happens:
// a commit that seems to have failed may have landed, and the files of one that has not are orphans for a later run.
func (r *rewrite) commit(ctx context.Context) error {
	err := inParallel(ctx, r.merged, nil, func(ctx context.Context, merged part) error {
		if merged.body == nil {
			return nil
		}
		return r.maintainer.storage.create(ctx, merged.FilePath(), merged.body)
	})
	if err != nil {
		return err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, 2*time.Second
	for attempt := 1; ; attempt++ {
		updates, err := r.stage(ctx, attempt)
		if err != nil {
			return err
		}
		requirements := []table.Requirement{
			table.AssertTableUUID(r.version.TableUUID()),
			table.AssertRefSnapshotID(table.MainBranch, &r.version.CurrentSnapshot().SnapshotID),
		}
		rejected := r.maintainer.call(ctx, func(ctx context.Context) error {
			_, _, err := r.maintainer.catalog.CommitTable(ctx, r.name, requirements, updates)
			return err
		})
		if rejected == nil {
			return nil
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}

		// No error is believed, not even a conflict: it may be the answer to a retry of a request that landed.
		fresh, err := r.maintainer.load(ctx, r.name, r.version)
		switch {
		case err != nil:
			return fmt.Errorf("it is unknown whether the commit landed (%w), and the table cannot be reloaded (%w): "+
				"either way it is intact, so run again", rejected, err)
		case fresh.SnapshotByID(r.snapshotID) != nil:
			return nil
		case attempt == commitAttempts, fresh.file == r.version.file && !errors.Is(rejected, table.ErrCommitFailed):
			return fmt.Errorf("the commit has not landed so far, and the table is intact either way: %w", rejected)
		}
		if err := r.rebase(ctx, fresh); err != nil {
			return err
		}
		if len(r.merged) == 0 {
			return errOvertaken
		}
		if err := r.checkWritable(); err != nil {
			return err
		}
	}
}

// stage stores a manifest list and returns the updates that make it current.
func (r *rewrite) stage(ctx context.Context, attempt int) ([]table.Update, error) {
	added, kept := r.nextManifests()
	parent, schemaID := r.version.CurrentSnapshot(), r.version.CurrentSchema().ID
	snapshot := &table.Snapshot{
		SnapshotID: r.snapshotID, ParentSnapshotID: &parent.SnapshotID, SchemaID: &schemaID,
		// Time travel needs the history in order, even if this machine's clock is behind.
		TimestampMs:  max(time.Now().UnixMilli(), r.version.LastUpdatedMillis()+1),
		ManifestList: fmt.Sprintf("%s/snap-%d-%d-%s.avro", r.version.metadataFolder(), r.snapshotID, attempt, uuid.New()),
		Summary:      r.summary(added, kept),
	}
	list, err := r.encodeList(snapshot, slices.Concat(added, kept))
	if err != nil {
		return nil, fmt.Errorf("write the manifest list: %w", err)
	}
	if err := r.maintainer.storage.create(ctx, snapshot.ManifestList, list); err != nil {
		return nil, err
	}
	builder, err := table.MetadataBuilderFromBase(r.version.Metadata, r.version.file)
	if err != nil {
		return nil, err
	}
	return []table.Update{
		table.NewAddSnapshotUpdate(snapshot),
		builder.NewRetainingSnapshotRefUpdate(table.MainBranch, r.snapshotID, table.BranchRef),
	}, nil
}

// encodeList also gives the snapshot its sequence number and row IDs.
func (r *rewrite) encodeList(snapshot *table.Snapshot, manifests []iceberg.ManifestFile) ([]byte, error) {
	var list bytes.Buffer
	var writer *iceberg.ManifestListWriter
	var err error
	firstRowID := r.version.NextRowID()
	switch r.version.Version() {
	case 1:
		writer, err = iceberg.NewManifestListWriterV1(&list, r.snapshotID, snapshot.ParentSnapshotID)
	case 2:
		snapshot.SequenceNumber = r.version.LastSequenceNumber() + 1
		writer, err = iceberg.NewManifestListWriterV2(&list, r.snapshotID, snapshot.SequenceNumber, snapshot.ParentSnapshotID)
	default:
		snapshot.SequenceNumber = r.version.LastSequenceNumber() + 1
		writer, err = iceberg.NewManifestListWriterV3(&list, r.snapshotID, snapshot.SequenceNumber, firstRowID, snapshot.ParentSnapshotID)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writer.AddManifests(manifests), writer.Close()); err != nil {
		return nil, err
	}
	if next := writer.NextRowID(); next != nil {
		snapshot.FirstRowID, snapshot.AddedRows = &firstRowID, new(*next-firstRowID)
	}
	return list.Bytes(), nil
}

// summary has the keys that Spark's rewrite writes, and the parent's totals, which a rewrite does not change.
func (r *rewrite) summary(added, kept []iceberg.ManifestFile) *table.Summary {
	var entries int64
	for _, manifest := range added {
		entries += liveCount(manifest)
	}
	properties := iceberg.Properties{
		engineKey:            engine,
		"manifests-created":  strconv.Itoa(len(added)),
		"manifests-kept":     strconv.Itoa(len(kept)),
		"manifests-replaced": strconv.Itoa(len(r.manifests) - len(kept)),
		"entries-processed":  strconv.FormatInt(entries, 10),
	}
	if parent := r.version.CurrentSnapshot(); parent.Summary != nil && !r.ignored.file(parent.ManifestList) {
		for key, value := range parent.Summary.Properties {
			if strings.HasPrefix(key, "total-") {
				properties[key] = value
			}
		}
	}
	return &table.Summary{Operation: table.OpReplace, Properties: properties}
}
