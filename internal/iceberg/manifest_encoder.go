package iceberg

import (
	"bytes"
	"cmp"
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

// manifestEncoder writes manifests with iceberg-go's Avro schema, but encodes each entry separately. Entries can thus be
// encoded in parallel and sorted afterwards. The library's own writer takes decoded entries one at a time, and sorting
// those needs several times the memory.
//
// The encoder relies on data_file being the last field of iceberg-go's manifest entry. Check that on an upgrade.
type manifestEncoder struct {
	formatVersion   int
	snapshotID      int64
	content         iceberg.ManifestContent
	schema          *iceberg.Schema
	partitionFields []iceberg.NestedField
	// spec is the partition spec with its field names escaped for Avro.
	spec iceberg.PartitionSpec
	// originalSpecFields have the table's own names. They are written to the manifest's header.
	originalSpecFields []iceberg.PartitionField

	// header is an empty manifest from iceberg-go. It supplies the Avro schema and the file's metadata.
	header     *ocf.Reader
	headerSize int64
	// trackingSchema is the Avro schema of trackingFields.
	trackingSchema *avro.Schema
}

// trackingFields are the fields of a manifest entry that come before its data_file.
type trackingFields struct {
	Status             iceberg.ManifestEntryStatus `avro:"status"`
	SnapshotID         *int64                      `avro:"snapshot_id"`
	SequenceNumber     *int64                      `avro:"sequence_number"`
	FileSequenceNumber *int64                      `avro:"file_sequence_number"`
}

func newManifestEncoder(
	metadata *tableMetadata, spec iceberg.PartitionSpec, content iceberg.ManifestContent, snapshotID int64,
) (*manifestEncoder, error) {
	schema := metadata.schemaForSpec(&spec)
	e := &manifestEncoder{
		formatVersion:   metadata.Version(),
		snapshotID:      snapshotID,
		content:         content,
		schema:          schema,
		partitionFields: spec.PartitionType(schema).FieldList,
	}
	if err := e.setSpec(spec); err != nil {
		return nil, err
	}

	var header bytes.Buffer
	_, err := e.newLibraryWriter(&header)
	if err != nil {
		return nil, err
	}
	e.headerSize = int64(header.Len())
	e.header, err = ocf.NewReader(&header)
	if err != nil {
		return nil, err
	}
	entrySchema := *e.header.Schema().Root()
	entrySchema.Fields = entrySchema.Fields[:len(entrySchema.Fields)-1] // without data_file
	e.trackingSchema, err = entrySchema.Schema()
	return e, err
}

// schemaForSpec returns a schema that has all source columns of a partition spec. That is the current schema,
// unless one of the columns has been dropped, in which case it is the newest schema that still has them.
func (t *tableMetadata) schemaForSpec(spec *iceberg.PartitionSpec) *iceberg.Schema {
	newestFirst := t.Schemas()
	slices.SortFunc(newestFirst, func(a, b *iceberg.Schema) int { return cmp.Compare(b.ID, a.ID) })
	lacksSource := func(field iceberg.NestedField) bool { return field.Type.Equals(iceberg.UnknownType{}) }
	for _, schema := range append([]*iceberg.Schema{t.CurrentSchema()}, newestFirst...) {
		if !slices.ContainsFunc(spec.PartitionType(schema).FieldList, lacksSource) {
			return schema
		}
	}
	return t.CurrentSchema()
}

// setSpec escapes the partition field names that Avro forbids, such as site.id. Other writers do this but iceberg-go
// does not. Readers are not affected, because they find fields by ID.
func (e *manifestEncoder) setSpec(spec iceberg.PartitionSpec) error {
	escaped, err := iceberg.SanitizeColumnNames(iceberg.NewSchema(0, e.partitionFields...))
	if err != nil {
		return err
	}
	e.originalSpecFields = []iceberg.PartitionField{} // An unpartitioned spec must be written as [] and not as null.
	var escapedFields []iceberg.PartitionField
	for _, field := range spec.Fields() {
		e.originalSpecFields = append(e.originalSpecFields, field)
		field.Name, _ = escaped.FindColumnName(field.FieldID)
		escapedFields = append(escapedFields, field)
	}
	e.spec = iceberg.NewPartitionSpecID(spec.ID(), escapedFields...)
	return nil
}

// newLibraryWriter returns iceberg-go's own writer for this kind of manifest.
func (e *manifestEncoder) newLibraryWriter(out io.Writer) (*iceberg.ManifestWriter, error) {
	content := iceberg.WithManifestWriterContent(e.content)
	return iceberg.NewManifestWriter(e.formatVersion, out, e.spec, e.schema, e.snapshotID, content)
}

// encodeExisting returns the Avro record of an entry with the status EXISTING.
// The fields that the entry inherited from its manifest list are written explicitly.
func (e *manifestEncoder) encodeExisting(entry iceberg.ManifestEntry) ([]byte, error) {
	if e.formatVersion > 1 && entry.SequenceNum() < 0 {
		return nil, fmt.Errorf("the entry of %s has no sequence number", entry.DataFile().FilePath())
	}
	// iceberg-go encodes the data file inside an entry with blank tracking fields. Cut those off and prepend the real ones.
	blankEntry, err := codec.EncodeDataFile(entry.DataFile(), e.spec, e.schema, e.formatVersion)
	if err != nil {
		return nil, err
	}
	var tracking trackingFields
	dataFile, err := e.trackingSchema.Decode(blankEntry, &tracking)
	if err != nil {
		return nil, err
	}
	tracking = trackingFields{
		Status:             iceberg.EntryStatusEXISTING,
		SnapshotID:         new(entry.SnapshotID()),
		SequenceNumber:     new(entry.SequenceNum()),
		FileSequenceNumber: entry.FileSequenceNum(),
	}
	encodedTracking, err := e.trackingSchema.Encode(&tracking)
	return slices.Concat(encodedTracking, dataFile), err
}

// newRecordWriter starts a manifest. Each call to its Write method takes one record from encodeExisting.
func (e *manifestEncoder) newRecordWriter(out io.Writer) (*ocf.Writer, error) {
	compressor, err := flate.NewWriter(nil, flate.DefaultCompression)
	if err != nil {
		return nil, err
	}
	metadata := maps.Clone(e.header.Metadata())
	metadata["partition-spec"], err = json.Marshal(e.originalSpecFields)
	if err != nil {
		return nil, err
	}
	schemaJSON := string(metadata["avro.schema"])
	// The Avro writer sets the reserved keys itself.
	maps.DeleteFunc(metadata, func(key string, _ []byte) bool { return strings.HasPrefix(key, "avro.") })
	return ocf.NewWriter(out, e.header.Schema(),
		ocf.WithSchema(schemaJSON),
		ocf.WithMetadata(metadata),
		ocf.WithCodec(deflateCodec{ocf.DeflateCodec(flate.DefaultCompression), compressor}),
	)
}

// deflateCodec reuses one fast compressor for all blocks. The Avro library's codec sets up a slower one for each block.
type deflateCodec struct {
	ocf.Codec
	compressor *flate.Writer
}

func (c deflateCodec) Compress(block []byte) ([]byte, error) {
	var compressed bytes.Buffer
	c.compressor.Reset(&compressed)
	if _, err := c.compressor.Write(block); err != nil {
		return nil, err
	}
	err := c.compressor.Close()
	return compressed.Bytes(), err
}
