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

// part is a manifest of the current snapshot, or one that merges several and is not stored yet.
type part struct {
	iceberg.ManifestFile
	// body and replaces are set only for a merged one.
	body     []byte
	replaces []iceberg.ManifestFile
}

// kind is what the manifests of one merge must have in common.
type kind struct {
	spec      int32
	content   iceberg.ManifestContent
	uuidSigns string
}

// merger merges the manifests of one kind, in memory.
type merger struct {
	*layout
	storage *storage
	// folder is where the merged manifests will lie.
	folder string
	target int64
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
	parts := make([]part, len(manifests))
	for i, manifest := range manifests {
		parts[i] = part{ManifestFile: manifest}
	}
	for {
		bins := pack(parts, m.headerSize, m.target)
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

func (m *merger) merge(ctx context.Context, bin []part) (part, error) {
	if len(bin) == 1 {
		return bin[0], nil
	}
	d, err := newDraft(m.layout)
	if err != nil {
		return part{}, unfaithful(err)
	}
	size := func(p part) int64 { return p.Length() }
	if err := inParallel(ctx, bin, size, func(ctx context.Context, p part) error { return m.copyEntries(ctx, p, d) }); err != nil {
		return part{}, err
	}
	merged, err := d.finish(fmt.Sprintf("%s/%s-m0.avro", m.folder, uuid.New()))
	if err != nil {
		return part{}, unfaithful(err)
	}
	for _, p := range bin {
		if p.replaces == nil {
			p.replaces = []iceberg.ManifestFile{p.ManifestFile}
		}
		merged.replaces = append(merged.replaces, p.replaces...)
	}
	return merged, nil
}

func (m *merger) copyEntries(ctx context.Context, source part, d *draft) (err error) {
	body := source.body
	if source.replaces == nil {
		if body, err = m.storage.read(ctx, source.FilePath()); err != nil {
			return err
		}
	} else if body == nil {
		return nil
	}
	var uncopied error
	err = liveEntries(source.ManifestFile, body, inFull, func(e iceberg.ManifestEntry) {
		if err := d.add(e); err != nil {
			uncopied = unfaithful(err)
		}
	})
	return cmp.Or(err, uncopied)
}
