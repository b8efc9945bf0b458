package iceberg

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/codec"
	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// layout is how iceberg-go writes the manifests of one kind, taken apart so that entries can be encoded first and
// sorted afterwards. Its own writer takes only decoded entries, which need several times the memory, and one at a time.
type layout struct {
	formatVersion int
	snapshotID    int64
	content       iceberg.ManifestContent
	schema        *iceberg.Schema
	fields        []iceberg.NestedField
	// spec has names that Avro allows, and specFields the table's own.
	spec       iceberg.PartitionSpec
	specFields []iceberg.PartitionField

	header     *ocf.Reader
	headerSize int64
	// tracking is the schema of the fields that an entry has before its data file.
	tracking *avro.Schema
}

type tracking struct {
	Status       iceberg.ManifestEntryStatus `avro:"status"`
	Snapshot     *int64                      `avro:"snapshot_id"`
	Sequence     *int64                      `avro:"sequence_number"`
	FileSequence *int64                      `avro:"file_sequence_number"`
}

func newLayout(v *version, spec iceberg.PartitionSpec, content iceberg.ManifestContent, snapshotID int64) (*layout, error) {
	l := &layout{formatVersion: v.Version(), snapshotID: snapshotID, content: content, schema: schemaFor(v, &spec)}
	l.fields = spec.PartitionType(l.schema).FieldList
	err := l.setSpec(spec)
	if err != nil {
		return nil, err
	}
	var header bytes.Buffer
	if _, err := l.libraryWriter(&header); err != nil {
		return nil, err
	}
	l.headerSize = int64(header.Len())
	if l.header, err = ocf.NewReader(&header); err != nil {
		return nil, err
	}
	entry := *l.header.Schema().Root()
	entry.Fields = entry.Fields[:len(entry.Fields)-1]
	l.tracking, err = entry.Schema()
	return l, err
}

// setSpec escapes names such as site.id as other writers do and iceberg-go does not. Readers go by field ID.
func (l *layout) setSpec(spec iceberg.PartitionSpec) error {
	escaped, err := iceberg.SanitizeColumnNames(iceberg.NewSchema(0, l.fields...))
	if err != nil {
		return err
	}
	l.specFields = []iceberg.PartitionField{}
	var fields []iceberg.PartitionField
	for _, field := range spec.Fields() {
		l.specFields = append(l.specFields, field)
		field.Name, _ = escaped.FindColumnName(field.FieldID)
		fields = append(fields, field)
	}
	l.spec = iceberg.NewPartitionSpecID(spec.ID(), fields...)
	return nil
}

func (l *layout) libraryWriter(out io.Writer) (*iceberg.ManifestWriter, error) {
	return iceberg.NewManifestWriter(l.formatVersion, out, l.spec, l.schema, l.snapshotID, iceberg.WithManifestWriterContent(l.content))
}

// encodeExisting returns the Avro record of an EXISTING entry, with all that it inherited written out.
func (l *layout) encodeExisting(e iceberg.ManifestEntry) ([]byte, error) {
	if l.formatVersion > 1 && e.SequenceNum() < 0 {
		return nil, fmt.Errorf("the entry of %s has no sequence number", e.DataFile().FilePath())
	}
	// The library wraps the file in a blank entry.
	blank, err := codec.EncodeDataFile(e.DataFile(), l.spec, l.schema, l.formatVersion)
	if err != nil {
		return nil, err
	}
	var t tracking
	file, err := l.tracking.Decode(blank, &t)
	if err != nil {
		return nil, err
	}
	t = tracking{iceberg.EntryStatusEXISTING, new(e.SnapshotID()), new(e.SequenceNum()), e.FileSequenceNum()}
	start, err := l.tracking.Encode(&t)
	return slices.Concat(start, file), err
}

// recordWriter starts a manifest. Each Write takes one result of encodeExisting.
func (l *layout) recordWriter(out io.Writer) (*ocf.Writer, error) {
	compressor, err := flate.NewWriter(nil, flate.DefaultCompression)
	if err != nil {
		return nil, err
	}
	metadata := maps.Clone(l.header.Metadata())
	if metadata["partition-spec"], err = json.Marshal(l.specFields); err != nil {
		return nil, err
	}
	schema := string(metadata["avro.schema"])
	maps.DeleteFunc(metadata, func(key string, _ []byte) bool { return strings.HasPrefix(key, "avro.") })
	return ocf.NewWriter(out, l.header.Schema(), ocf.WithSchema(schema), ocf.WithMetadata(metadata),
		ocf.WithCodec(deflate{ocf.DeflateCodec(flate.DefaultCompression), compressor}))
}

// deflate keeps one fast compressor, where the Avro library sets up a slow one for each block.
type deflate struct {
	ocf.Codec
	compressor *flate.Writer
}

func (d deflate) Compress(block []byte) ([]byte, error) {
	var compressed bytes.Buffer
	d.compressor.Reset(&compressed)
	if _, err := d.compressor.Write(block); err != nil {
		return nil, err
	}
	err := d.compressor.Close()
	return compressed.Bytes(), err
}
