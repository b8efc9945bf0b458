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

// encode writes each bucket's rows as an Arrow stream of one record.
func encode(batch frame.Batch, starts []int) (deal, error) {
	fields := make([]arrow.Field, len(batch.Arrays))
	for i, values := range batch.Arrays {
		fields[i] = arrow.Field{Type: values.DataType(), Nullable: true}
	}
	record := array.NewRecordBatch(arrow.NewSchema(fields, nil), batch.Arrays, int64(batch.Rows))
	data := bytes.NewBuffer(borrow(batch.Bytes() + len(starts)*(256+128*len(fields))))
	offsets := make([]int64, len(starts))
	for bucket := range len(starts) - 1 {
		if from, to := starts[bucket], starts[bucket+1]; from < to {
			writer := ipc.NewWriter(data, ipc.WithSchema(record.Schema()))
			if err := errors.Join(writer.Write(record.NewSlice(int64(from), int64(to))), writer.Close()); err != nil {
				return deal{}, err
			}
		}
		offsets[bucket+1] = int64(data.Len())
	}
	return deal{data: data.Bytes(), starts: offsets}, nil
}

// decode copies a bucket's pieces into one batch.
func decode(data []byte) (frame.Batch, error) {
	reader, err := ipc.NewReaderFromMessageReader(&messages{rest: data})
	if err != nil {
		return frame.Batch{}, err
	}
	var pieces []frame.Batch
	for reader.Next() {
		record := reader.RecordBatch()
		record.Retain()
		pieces = append(pieces, frame.Batch{Rows: int(record.NumRows()), Arrays: record.Columns()})
	}
	if reader.Err() != nil {
		return frame.Batch{}, reader.Err()
	}
	return frame.Concat(pieces)
}

// messages reads streams of one schema, laid end to end, as one stream and in place.
type messages struct {
	rest  []byte
	begun bool
}

func (m *messages) Message() (*ipc.Message, error) {
	for len(m.rest) > 0 {
		// A marker comes before the header's size, which is 0 at the end of a stream.
		header := m.cut(int(binary.LittleEndian.Uint32(m.cut(8).Bytes()[4:])))
		if header.Len() == 0 {
			continue
		}
		message := ipc.NewMessage(header, m.cut(int(ipc.NewMessage(header, header).BodyLen())))
		if !m.begun || message.Type() != ipc.MessageSchema {
			m.begun = true
			return message, nil
		}
	}
	return nil, io.EOF
}

func (m *messages) cut(size int) *memory.Buffer {
	taken := m.rest[:size:size]
	m.rest = m.rest[size:]
	return memory.NewBufferBytes(taken)
}

func (*messages) Retain()  {}
func (*messages) Release() {}
