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

// draft gathers the entries of one new manifest, from several goroutines.
type draft struct {
	*layout

	mutex  sync.Mutex
	groups map[string]*group
	// bounds gets one entry of each partition, only to work out the manifest's partition summaries.
	bounds      *iceberg.ManifestWriter
	files       int32
	rows        int64
	minSequence int64
}

type group struct {
	partition partition
	entries   []encodedEntry
}

type encodedEntry struct {
	record []byte
	// digest is that of the entry in its source.
	digest xxh3.Uint128
}

func newDraft(l *layout) (*draft, error) {
	bounds, err := l.libraryWriter(io.Discard)
	return &draft{layout: l, groups: map[string]*group{}, bounds: bounds, minSequence: math.MaxInt64}, err
}

func (d *draft) add(e iceberg.ManifestEntry) error {
	p, err := partitionOf(e.DataFile(), d.fields)
	if err != nil {
		return err
	}
	record, err := d.encodeExisting(e)
	if err != nil {
		return err
	}
	key, encoded := p.appendKey(make([]byte, 0, 64)), encodedEntry{record, digestOf(e, p, d.formatVersion)}

	d.mutex.Lock()
	defer d.mutex.Unlock()
	g := d.groups[string(key)]
	if g == nil {
		if err := d.bounds.Existing(e); err != nil {
			return err
		}
		g = &group{partition: p}
		d.groups[string(key)] = g
	}
	g.entries = append(g.entries, encoded)
	d.files, d.rows, d.minSequence = d.files+1, d.rows+e.DataFile().Count(), min(d.minSequence, e.SequenceNum())
	return nil
}

// finish writes the manifest and reads it back meanwhile. With no entry, the part has no body and is never stored.
func (d *draft) finish(location string) (part, error) {
	if d.files == 0 {
		return part{ManifestFile: iceberg.NewManifestFile(d.formatVersion, location, 0, int32(d.spec.ID()), d.snapshotID).Build()}, nil
	}
	entries := d.sorted()
	var body bytes.Buffer
	readBack, written := io.Pipe()
	verdict := make(chan error)
	go func() {
		err := d.verify(readBack, entries)
		readBack.CloseWithError(err)
		verdict <- err
	}()
	err := d.write(io.MultiWriter(&body, written), entries)
	written.CloseWithError(err)
	if err = cmp.Or(err, <-verdict); err != nil {
		return part{}, err
	}
	sample, err := d.bounds.ToManifestFile(location, 0)
	if err != nil {
		return part{}, err
	}
	summaries := sample.Partitions()
	if err := correctBounds(summaries, d.fields, d.partitions()); err != nil {
		return part{}, err
	}
	manifest := iceberg.NewManifestFile(d.formatVersion, location, int64(body.Len()), sample.PartitionSpecID(), d.snapshotID).Content(d.content).
		SequenceNum(unknown, d.minSequence).ExistingFiles(d.files).ExistingRows(d.rows).Partitions(summaries)
	return part{ManifestFile: manifest.Build(), body: bytes.Clone(body.Bytes())}, nil
}

func (d *draft) partitions() []partition {
	partitions := make([]partition, 0, len(d.groups))
	for _, g := range d.groups {
		partitions = append(partitions, g.partition)
	}
	return partitions
}

// sorted also orders the entries within a partition, so that the result does not depend on which source came first.
func (d *draft) sorted() []encodedEntry {
	entries := make([]encodedEntry, 0, d.files)
	for _, g := range slices.SortedFunc(maps.Values(d.groups), func(a, b *group) int { return a.partition.compare(b.partition) }) {
		slices.SortFunc(g.entries, func(a, b encodedEntry) int { return bytes.Compare(a.record, b.record) })
		entries, g.entries = append(entries, g.entries...), nil
	}
	return entries
}

func (d *draft) write(out io.Writer, entries []encodedEntry) error {
	writer, err := d.recordWriter(out)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if _, err := writer.Write(e.record); err != nil {
			return err
		}
	}
	return writer.Close()
}

// verify reads a new manifest with no list to inherit from, so it sees only what was written out.
func (d *draft) verify(body io.Reader, entries []encodedEntry) error {
	var differs error
	next := 0
	count, err := decodeEntries(uncounted(d.formatVersion, "", d.content), body, withoutStatistics, func(e iceberg.ManifestEntry) {
		p, err := partitionOf(e.DataFile(), d.fields)
		if err != nil || e.Status() != iceberg.EntryStatusEXISTING || digestOf(e, p, d.formatVersion) != entries[next].digest {
			differs = fmt.Errorf("the entry of %s does not read back the same", e.DataFile().FilePath())
		}
		next++
	})
	if err == nil && count != int64(len(entries)) {
		err = fmt.Errorf("%d of %d entries read back", count, len(entries))
	}
	return cmp.Or(err, differs)
}
