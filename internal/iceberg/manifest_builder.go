package iceberg

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"
)

// manifestBuilder collects the entries of one new manifest, and writes them sorted by partition.
type manifestBuilder struct {
	encoder *manifestEncoder

	mutex sync.Mutex
	// groups holds the entries by the key of their partition.
	groups map[string]*partitionGroup
	// summaryWriter gets one entry of each partition and discards its output. It only computes the partition summaries.
	summaryWriter     *iceberg.ManifestWriter
	fileCount         int32
	rowCount          int64
	minSequenceNumber int64
}

// partitionGroup holds the entries of one partition.
type partitionGroup struct {
	partition partition
	entries   []encodedEntry
}

type encodedEntry struct {
	record []byte
	// digest is the entryDigest of the entry as it was in its source manifest.
	digest xxh3.Uint128
}

func newManifestBuilder(encoder *manifestEncoder) (*manifestBuilder, error) {
	summaryWriter, err := encoder.newLibraryWriter(io.Discard)
	if err != nil {
		return nil, err
	}
	return &manifestBuilder{
		encoder:           encoder,
		groups:            map[string]*partitionGroup{},
		summaryWriter:     summaryWriter,
		minSequenceNumber: math.MaxInt64,
	}, nil
}

// add encodes an entry as EXISTING and adds it to the manifest. It may be called from several goroutines.
func (b *manifestBuilder) add(entry iceberg.ManifestEntry) error {
	values, err := partitionOf(entry.DataFile(), b.encoder.partitionFields)
	if err != nil {
		return err
	}
	record, err := b.encoder.encodeExisting(entry)
	if err != nil {
		return err
	}
	key := values.appendKey(make([]byte, 0, 64))
	encoded := encodedEntry{record: record, digest: entryDigest(entry, values, b.encoder.formatVersion)}

	b.mutex.Lock()
	defer b.mutex.Unlock()
	group := b.groups[string(key)]
	if group == nil {
		if err := b.summaryWriter.Existing(entry); err != nil {
			return err
		}
		group = &partitionGroup{partition: values}
		b.groups[string(key)] = group
	}
	group.entries = append(group.entries, encoded)
	b.fileCount++
	b.rowCount += entry.DataFile().Count()
	b.minSequenceNumber = min(b.minSequenceNumber, entry.SequenceNum())
	return nil
}

// build encodes and verifies the manifest, which is to be stored at location. Without entries, the result has no body.
func (b *manifestBuilder) build(location string) (plannedManifest, error) {
	encoder := b.encoder
	if b.fileCount == 0 {
		empty := iceberg.NewManifestFile(encoder.formatVersion, location, 0, int32(encoder.spec.ID()), encoder.snapshotID)
		return plannedManifest{ManifestFile: empty.Build()}, nil
	}
	body, err := b.writeAndVerify(b.takeSortedEntries())
	if err != nil {
		return plannedManifest{}, err
	}
	summarized, err := b.summaryWriter.ToManifestFile(location, 0)
	if err != nil {
		return plannedManifest{}, err
	}
	summaries := summarized.Partitions()
	if err := correctBounds(summaries, encoder.partitionFields, b.partitions()); err != nil {
		return plannedManifest{}, err
	}
	specID := summarized.PartitionSpecID()
	manifest := iceberg.NewManifestFile(encoder.formatVersion, location, int64(len(body)), specID, encoder.snapshotID).
		Content(encoder.content).
		SequenceNum(unknown, b.minSequenceNumber).
		ExistingFiles(b.fileCount).
		ExistingRows(b.rowCount).
		Partitions(summaries).
		Build()
	// The body stays in memory until the commit. The clone drops the buffer's spare capacity.
	return plannedManifest{ManifestFile: manifest, body: bytes.Clone(body)}, nil
}

func (b *manifestBuilder) partitions() []partition {
	partitions := make([]partition, 0, len(b.groups))
	for _, group := range b.groups {
		partitions = append(partitions, group.partition)
	}
	return partitions
}

// takeSortedEntries moves the entries out of their groups and returns them sorted by partition.
// It also sorts within each partition, so that the result does not depend on the order in which the sources were read.
func (b *manifestBuilder) takeSortedEntries() []encodedEntry {
	byPartition := func(x, y *partitionGroup) int { return x.partition.compare(y.partition) }
	byRecord := func(x, y encodedEntry) int { return bytes.Compare(x.record, y.record) }
	entries := make([]encodedEntry, 0, b.fileCount)
	for _, group := range slices.SortedFunc(maps.Values(b.groups), byPartition) {
		slices.SortFunc(group.entries, byRecord)
		entries = append(entries, group.entries...)
		group.entries = nil
	}
	return entries
}

// writeAndVerify returns the content of the manifest. A second goroutine reads it back while it is being written.
func (b *manifestBuilder) writeAndVerify(entries []encodedEntry) ([]byte, error) {
	pipeReader, pipeWriter := io.Pipe()
	verified := make(chan error)
	go func() {
		err := b.verify(pipeReader, entries)
		pipeReader.CloseWithError(err)
		verified <- err
	}()
	var body bytes.Buffer
	writeErr := b.write(io.MultiWriter(&body, pipeWriter), entries)
	pipeWriter.CloseWithError(writeErr)
	verifyErr := <-verified
	return body.Bytes(), cmp.Or(writeErr, verifyErr)
}

func (b *manifestBuilder) write(out io.Writer, entries []encodedEntry) error {
	writer, err := b.encoder.newRecordWriter(out)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := writer.Write(entry.record); err != nil {
			return err
		}
	}
	return writer.Close()
}

// verify decodes a new manifest and compares each entry with the digest of its source.
// It reads without a manifest list, so an entry cannot inherit a field that was not written.
func (b *manifestBuilder) verify(body io.Reader, entries []encodedEntry) error {
	encoder := b.encoder
	var mismatch error
	next := 0
	manifest := manifestWithoutCounts(encoder.formatVersion, "", encoder.content)
	count, err := decodeLiveEntries(manifest, body, withoutStatistics, func(entry iceberg.ManifestEntry) {
		values, err := partitionOf(entry.DataFile(), encoder.partitionFields)
		isSame := err == nil &&
			entry.Status() == iceberg.EntryStatusEXISTING &&
			entryDigest(entry, values, encoder.formatVersion) == entries[next].digest
		if !isSame {
			mismatch = fmt.Errorf("the entry of %s does not read back the same", entry.DataFile().FilePath())
		}
		next++
	})
	if err != nil {
		return err
	}
	if count != int64(len(entries)) {
		return fmt.Errorf("%d of %d entries read back", count, len(entries))
	}
	return mismatch
}
