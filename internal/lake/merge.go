package lake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// part is a manifest of the current snapshot, or one that merges several and is not stored yet.
type part struct {
	iceberg.ManifestFile
	// body and replaces are set only for a merged one.
	body     []byte
	replaces []iceberg.ManifestFile
}

// kind is what the manifests of one merge must have in common.
type kind struct {
	spec    int32
	content iceberg.ManifestContent
}

// merger merges the manifests of one kind, in memory.
type merger struct {
	storage    *storage
	version    *version
	snapshotID int64
	target     int64
	content    iceberg.ManifestContent
	spec       iceberg.PartitionSpec
	schema     *iceberg.Schema
}

// errUnfaithful means that a merged manifest would not say all that its sources do.
var errUnfaithful = errors.New("the merged manifest would differ")

func unfaithful(cause error) error { return fmt.Errorf("%w: %w", errUnfaithful, cause) }

// schemaFor returns the newest schema that has all of the spec's source columns, of which some may be dropped by now.
func schemaFor(v *version, spec *iceberg.PartitionSpec) *iceberg.Schema {
	schemas := v.Schemas()
	slices.SortFunc(schemas, func(a, b *iceberg.Schema) int { return cmp.Compare(b.ID, a.ID) })
	for _, schema := range append([]*iceberg.Schema{v.CurrentSchema()}, schemas...) {
		if !slices.ContainsFunc(spec.PartitionType(schema).FieldList, func(f iceberg.NestedField) bool { return f.Type.Equals(iceberg.UnknownType{}) }) {
			return schema
		}
	}
	return v.CurrentSchema()
}

// mergeAll returns the merged manifests. Small manifests compress badly, so the results of
// one round may fit together again: it goes on until no two do, which leaves a second run nothing to gain.
func (m *merger) mergeAll(ctx context.Context, manifests []iceberg.ManifestFile) ([]part, error) {
	var header bytes.Buffer
	if _, err := m.newWriter(&header); err != nil {
		return nil, unfaithful(err)
	}
	parts := make([]part, len(manifests))
	for i, manifest := range manifests {
		parts[i] = part{ManifestFile: manifest}
	}
	for {
		bins := pack(parts, int64(header.Len()), m.target)
		if len(bins) == len(parts) {
			return slices.DeleteFunc(parts, func(p part) bool { return p.replaces == nil }), nil
		}
		parts = nil
		for _, bin := range bins {
			merged, err := m.merge(ctx, bin)
			if err != nil {
				return nil, err
			}
			parts = append(parts, merged)
		}
	}
}

// pack puts each part into the first bin with room for it. The parts of a bin will share one header.
func pack(parts []part, header, target int64) [][]part {
	var bins [][]part
	var sizes []int64
	for _, p := range parts {
		entries := max(p.Length()-header, p.Length()/32)
		at := slices.IndexFunc(sizes, func(size int64) bool { return size+entries <= target })
		if at < 0 {
			at, bins, sizes = len(bins), append(bins, nil), append(sizes, header)
		}
		bins[at], sizes[at] = append(bins[at], p), sizes[at]+entries
	}
	return bins
}

func (m *merger) newWriter(out io.Writer) (*iceberg.ManifestWriter, error) {
	return iceberg.NewManifestWriter(m.version.Version(), out, m.spec, m.schema, m.snapshotID, iceberg.WithManifestWriterContent(m.content))
}

func (m *merger) merge(ctx context.Context, bin []part) (part, error) {
	if len(bin) == 1 {
		return bin[0], nil
	}
	entries, err := m.read(ctx, bin)
	if err != nil {
		return part{}, err
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := comparePartitions(a, b); order != 0 {
			return order
		}
		return cmp.Compare(a.DataFile().FilePath(), b.DataFile().FilePath())
	})
	merged, err := m.write(ctx, entries)
	if err != nil {
		return part{}, err
	}
	for _, p := range bin {
		if p.replaces == nil {
			p.replaces = []iceberg.ManifestFile{p.ManifestFile}
		}
		merged.replaces = append(merged.replaces, p.replaces...)
	}
	return merged, nil
}

func (m *merger) read(ctx context.Context, bin []part) ([]entry, error) {
	fields := m.spec.PartitionType(m.schema).FieldList
	entries := make([][]entry, len(bin))
	size := func(i int) int64 { return bin[i].Length() }
	err := inParallel(ctx, indices(bin), size, func(ctx context.Context, i int) (err error) {
		body := bin[i].body
		if bin[i].replaces == nil {
			if body, err = m.storage.read(ctx, bin[i].FilePath()); err != nil {
				return err
			}
		} else if body == nil {
			return nil
		}
		var unreadable error
		err = liveEntries(bin[i].ManifestFile, body, inFull, func(e iceberg.ManifestEntry) {
			read, err := newEntry(e, fields)
			if err != nil {
				unreadable = unfaithful(err)
			}
			entries[i] = append(entries[i], read)
		})
		return cmp.Or(err, unreadable)
	})
	return slices.Concat(entries...), err
}

// write encodes the entries and reads them back meanwhile. With no entry, the part has no body and is never stored.
func (m *merger) write(ctx context.Context, entries []entry) (part, error) {
	location := fmt.Sprintf("%s/%s-m0.avro", m.version.metadataFolder(), uuid.New())
	if len(entries) == 0 {
		return part{ManifestFile: iceberg.NewManifestFile(m.version.Version(), location, 0, int32(m.spec.ID()), m.snapshotID).Build()}, nil
	}
	var body bytes.Buffer
	readBack, written := io.Pipe()
	verdict := make(chan error)
	go func() {
		err := m.verify(readBack, entries)
		readBack.CloseWithError(err)
		verdict <- err
	}()
	writer, err := m.encode(io.MultiWriter(&body, written), entries)
	written.CloseWithError(err)
	var manifest iceberg.ManifestFile
	if err = cmp.Or(err, <-verdict); err == nil {
		manifest, err = writer.ToManifestFile(location, int64(body.Len()))
	}
	if err != nil {
		return part{}, unfaithful(err)
	}
	return part{ManifestFile: manifest, body: body.Bytes()}, ctx.Err()
}

func (m *merger) encode(out io.Writer, entries []entry) (*iceberg.ManifestWriter, error) {
	writer, err := m.newWriter(out)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if err := writer.Existing(e.ManifestEntry); err != nil {
			return nil, err
		}
	}
	return writer, writer.Close()
}

// verify reads a new manifest with no list to inherit from, so it sees only what was written out.
func (m *merger) verify(body io.Reader, entries []entry) error {
	fields := m.spec.PartitionType(m.schema).FieldList
	var differs error
	next := 0
	count, err := decodeEntries(uncounted(m.version.Version(), "", m.content), body, withoutStatistics, func(e iceberg.ManifestEntry) {
		if read, err := newEntry(e, fields); err != nil || !entries[next].equals(read, m.version.Version()) {
			differs = fmt.Errorf("the entry of %s does not read back the same", e.DataFile().FilePath())
		}
		next++
	})
	if err == nil && count != int64(len(entries)) {
		err = fmt.Errorf("%d of %d entries read back", count, len(entries))
	}
	return cmp.Or(err, differs)
}
