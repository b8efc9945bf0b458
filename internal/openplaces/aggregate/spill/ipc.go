package spill

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"scrubber/internal/openplaces/aggregate/frame"
)

// encodeSegments encodes each bucket's rows as an Arrow IPC stream with one record batch.
// The rows must be ordered by bucket, and starts is the result of orderByBucket.
func encodeSegments(batch frame.Batch, starts []int) (bucketedBatch, error) {
	fields := make([]arrow.Field, len(batch.Arrays))
	for i, values := range batch.Arrays {
		fields[i] = arrow.Field{Type: values.DataType(), Nullable: true}
	}
	record := array.NewRecordBatch(arrow.NewSchema(fields, nil), batch.Arrays, int64(batch.Rows))
	estimatedHeaderBytes := 256 + 128*len(fields)
	data := bytes.NewBuffer(getBuffer(batch.Bytes() + len(starts)*estimatedHeaderBytes))
	offsets := make([]int64, len(starts))
	for bucket := range len(starts) - 1 {
		if starts[bucket] < starts[bucket+1] {
			segment := record.NewSlice(int64(starts[bucket]), int64(starts[bucket+1]))
			writer := ipc.NewWriter(data, ipc.WithSchema(record.Schema()))
			if err := errors.Join(writer.Write(segment), writer.Close()); err != nil {
				return bucketedBatch{}, err
			}
		}
		offsets[bucket+1] = int64(data.Len())
	}
	return bucketedBatch{data: data.Bytes(), offsets: offsets}, nil
}

// decodeSegments decodes the segments of one bucket into one batch, which does not refer to data.
func decodeSegments(data []byte) (frame.Batch, error) {
	reader, err := ipc.NewReaderFromMessageReader(&messageReader{rest: data})
	if err != nil {
		return frame.Batch{}, err
	}
	var segments []frame.Batch
	for reader.Next() {
		record := reader.RecordBatch()
		record.Retain()
		segments = append(segments, frame.Batch{Rows: int(record.NumRows()), Arrays: record.Columns()})
	}
	if reader.Err() != nil {
		return frame.Batch{}, reader.Err()
	}
	return frame.Concat(segments)
}

// messageReader is an ipc.MessageReader that reads concatenated streams with the same schema as one stream.
// It does not copy the data.
type messageReader struct {
	rest       []byte
	schemaRead bool
}

func (r *messageReader) Message() (*ipc.Message, error) {
	for len(r.rest) > 0 {
		// A message starts with a 4-byte marker and the 4-byte size of its header. Size 0 ends a stream.
		prefix := r.read(8).Bytes()
		header := r.read(int(binary.LittleEndian.Uint32(prefix[4:])))
		if header.Len() == 0 {
			continue
		}
		// Only a Message can parse the header, so a temporary one is needed to get the size of the body.
		bodySize := ipc.NewMessage(header, header).BodyLen()
		message := ipc.NewMessage(header, r.read(int(bodySize)))
		if !r.schemaRead || message.Type() != ipc.MessageSchema {
			r.schemaRead = true
			return message, nil
		}
	}
	return nil, io.EOF
}

func (r *messageReader) read(size int) *memory.Buffer {
	data := r.rest[:size:size]
	r.rest = r.rest[size:]
	return memory.NewBufferBytes(data)
}

func (*messageReader) Retain()  {}
func (*messageReader) Release() {}
