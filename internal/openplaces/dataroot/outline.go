package dataroot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"

	"scrubber/internal/store"
)

// Outline is a footer without its row groups and with its schema left encoded. Those two are nearly all the
// cost of decoding, and the thousands of files of one recipe share a schema.
type Outline struct {
	Rows        int64
	EmptyReason string
	// SchemaHash is the same for files with the same columns.
	SchemaHash [sha256.Size]byte

	coverage string
	encoded  []byte
}

// ReadOutline reads the end of a file and none of its data.
func ReadOutline(ctx context.Context, s store.Store, object store.Object) (Outline, error) {
	encoded, err := readEncodedFooter(NewReader(ctx, s, object))
	if err != nil {
		return Outline{}, err
	}
	outline := Outline{encoded: encoded}
	if err := outline.decode(context.WithoutCancel(ctx)); err != nil {
		return Outline{}, fmt.Errorf("%w: %s", ErrDamaged, err.Error())
	}
	return outline, nil
}

// Coverage returns what the footer records under CoverageKey.
func (o Outline) Coverage() (Coverage, error) { return parseCoverage(o.coverage) }

// Footer decodes the rest.
func (o Outline) Footer() (Footer, error) { return decodeFooter(o.encoded) }

// The fields of Parquet's FileMetaData and KeyValue.
const (
	schemaField, rowsField, rowGroupsField, entriesField = 2, 3, 4, 5
	keyField, valueField                                 = 1, 2
)

func (o *Outline) decode(ctx context.Context) error {
	rest := bytes.NewBuffer(o.encoded)
	in := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: rest}, &thrift.TConfiguration{MaxMessageSize: maxFooterSize})
	var hasSchema, hasRows, hasRowGroups bool
	err := eachField(ctx, in, func(id int16, kind thrift.TType) (err error) {
		switch from := rest.Bytes(); {
		case id == rowsField && kind == thrift.I64:
			hasRows = true
			o.Rows, err = in.ReadI64(ctx)
		case id == entriesField && kind == thrift.LIST:
			err = o.decodeEntries(ctx, in)
		case id == schemaField:
			err = in.Skip(ctx, kind)
			o.SchemaHash, hasSchema = sha256.Sum256(from[:len(from)-rest.Len()]), kind == thrift.LIST
		default:
			hasRowGroups = hasRowGroups || id == rowGroupsField && kind == thrift.LIST
			err = in.Skip(ctx, kind)
		}
		return err
	})
	if err == nil && (!hasSchema || !hasRows || !hasRowGroups) {
		return errors.New("it lacks its schema, its row count or its row groups")
	}
	return err
}

func (o *Outline) decodeEntries(ctx context.Context, in thrift.TProtocol) error {
	_, count, err := in.ReadListBegin(ctx)
	for ; count > 0 && err == nil; count-- {
		var key string
		err = eachField(ctx, in, func(id int16, kind thrift.TType) (err error) {
			switch {
			case kind == thrift.STRING && id == keyField:
				key, err = in.ReadString(ctx)
			case kind == thrift.STRING && id == valueField && key == CoverageKey:
				o.coverage, err = in.ReadString(ctx)
			case kind == thrift.STRING && id == valueField && key == EmptyReasonKey:
				o.EmptyReason, err = in.ReadString(ctx)
			default:
				err = in.Skip(ctx, kind)
			}
			return err
		})
	}
	return err
}

// eachField reads a struct. visit must read or skip each field's value.
func eachField(ctx context.Context, in thrift.TProtocol, visit func(id int16, kind thrift.TType) error) error {
	if _, err := in.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil {
			return err
		}
		if kind == thrift.STOP {
			return in.ReadStructEnd(ctx)
		}
		if err := visit(id, kind); err != nil {
			return err
		}
	}
}
