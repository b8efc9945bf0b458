package iceberg

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox/sampletable"
)

func TestBuilderDetectsAChangedEntry(t *testing.T) {
	tbl := sampletable.New("/t", 3, func(string, []byte) error { return nil })
	encoder, err := newManifestEncoder(&tableMetadata{Metadata: tbl.Metadata}, tbl.Metadata.PartitionSpec(), iceberg.ManifestContentData, 9)
	require.NoError(t, err)
	describe := func(location string, day iceberg.Date, size int64) *iceberg.DataFileBuilder {
		return tbl.DescribeFile(iceberg.EntryContentData, location, day, 0, size)
	}
	plain := func() *iceberg.DataFileBuilder { return describe("/t/a", 1, 100) }
	entry := func(snapshot, sequence, fileSequence int64, file *iceberg.DataFileBuilder) iceberg.ManifestEntry {
		return iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshot, &sequence, &fileSequence, file.Build())
	}
	source := entry(1, 2, 3, plain())
	buildWith := func(written iceberg.ManifestEntry) (plannedManifest, error) {
		builder, err := newManifestBuilder(encoder)
		require.NoError(t, err)
		require.NoError(t, builder.add(source))
		for _, group := range builder.groups {
			group.entries[0].record, err = encoder.encodeExisting(written)
			require.NoError(t, err)
		}
		return builder.build("/t/m.avro")
	}

	_, err = buildWith(source)
	require.NoError(t, err)
	for name, changed := range map[string]iceberg.ManifestEntry{
		"snapshot":      entry(7, 2, 3, plain()),
		"sequence":      entry(1, 7, 3, plain()),
		"file sequence": entry(1, 2, 7, plain()),
		"path":          entry(1, 2, 3, describe("/t/b", 1, 100)),
		"partition":     entry(1, 2, 3, describe("/t/a", 2, 100)),
		"size":          entry(1, 2, 3, describe("/t/a", 1, 101)),
		"row ID":        entry(1, 2, 3, plain().FirstRowID(0)),
		"sort order":    entry(1, 2, 3, plain().SortOrderID(0)),
		"key":           entry(1, 2, 3, plain().KeyMetadata([]byte{0})),
		"splits":        entry(1, 2, 3, plain().SplitOffsets([]int64{5})),
		"equality":      entry(1, 2, 3, plain().EqualityFieldIDs([]int{1})),
		"target":        entry(1, 2, 3, plain().ReferencedDataFile("")),
		"offset":        entry(1, 2, 3, plain().ContentOffset(0)),
		"length":        entry(1, 2, 3, plain().ContentSizeInBytes(0)),
	} {
		_, err := buildWith(changed)
		assert.ErrorContains(t, err, "does not read back the same", name)
	}

	_, err = encoder.encodeExisting(iceberg.NewManifestEntry(iceberg.EntryStatusEXISTING, new(int64(1)), nil, nil, plain().Build()))
	assert.ErrorContains(t, err, "no sequence number")
}
