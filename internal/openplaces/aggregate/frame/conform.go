package frame

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// conform turns the stored values of one declared type into those of a type that Unify found for it.
// A value that would change is an error.
func conform(values arrow.Array, from, to arrow.DataType) (arrow.Array, error) {
	if extension, ok := values.(array.ExtensionArray); ok {
		values = extension.Storage()
	}
	from, to = ValueType(from), ValueType(to)
	stored := storage(to)
	if values.DataType().ID() == arrow.NULL || values.Len() == 0 {
		return Nulls(stored, values.Len()), nil
	}
	switch target := to.(type) {
	case *arrow.MapType:
		return conformMap(values.(*array.Map), from.(*arrow.MapType), target)
	case arrow.ListLikeType:
		items, err := conform(values.(array.ListLike).ListValues(), from.(arrow.ListLikeType).Elem(), target.Elem())
		if err != nil {
			return nil, err
		}
		return relabel(values, stored, items.Data()), nil
	case *arrow.StructType:
		return conformStruct(values.(*array.Struct), from.(*arrow.StructType), target)
	case *arrow.DurationType:
		finer, err := Cast(relabel(values, from), to)
		if err != nil {
			return nil, err
		}
		return relabel(finer, stored), nil
	}
	if isText(to) && !isText(from) {
		return asText(values, from)
	}
	return Cast(values, stored)
}

// conformMap goes by position, since writers have their own names for the keys and the values.
func conformMap(values *array.Map, from, to *arrow.MapType) (arrow.Array, error) {
	keys, keysErr := conform(values.Keys(), from.KeyType(), to.KeyType())
	items, itemsErr := conform(values.Items(), from.ItemType(), to.ItemType())
	if err := errors.Join(keysErr, itemsErr); err != nil {
		return nil, err
	}
	stored := storage(to).(*arrow.MapType)
	pairs := array.NewData(stored.Elem(), keys.Len(), []*memory.Buffer{nil}, []arrow.ArrayData{keys.Data(), items.Data()}, 0, 0)
	return relabel(values, stored, pairs), nil
}

func conformStruct(values *array.Struct, from, to *arrow.StructType) (arrow.Array, error) {
	fields := make([]arrow.Array, to.NumFields())
	for i, field := range to.Fields() {
		position, known := from.FieldIdx(field.Name)
		if !known {
			fields[i] = Nulls(storage(field.Type), values.Len())
			continue
		}
		var err error
		if fields[i], err = conform(values.Field(position), from.Field(position).Type, field.Type); err != nil {
			return nil, err
		}
	}
	bitmap, nulls := validity(values.Len(), values.IsValid)
	return array.NewStructArrayWithFieldsAndNulls(fields, storage(to).(*arrow.StructType).Fields(), bitmap, nulls, 0)
}

// Cast converts values, or fails if that would change one.
func Cast(values arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(values.DataType(), to) {
		return values, nil
	}
	cast, err := compute.CastArray(context.Background(), values, compute.SafeCastOptions(to))
	if err != nil {
		// Arrow's message quotes the value, which may be personal data.
		return nil, fmt.Errorf("its %s values do not all fit %s exactly", values.DataType(), to)
	}
	return cast, nil
}

// relabel returns the same buffers under another type of the same layout.
func relabel(values arrow.Array, as arrow.DataType, children ...arrow.ArrayData) arrow.Array {
	data := values.Data()
	return array.MakeFromData(array.NewData(as, data.Len(), data.Buffers(), children, values.NullN(), data.Offset()))
}

func asText(values arrow.Array, declared arrow.DataType) (arrow.Array, error) {
	format, err := Formatter(values, declared)
	if err != nil {
		return nil, err
	}
	builder, missing := array.NewStringBuilder(Allocator), Missing(values)
	for row := range values.Len() {
		if missing(row) {
			builder.AppendNull()
		} else {
			builder.Append(format(row))
		}
	}
	return builder.NewArray(), nil
}
