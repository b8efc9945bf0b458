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

// convert converts values from a file's declared type to the declared type that Unify chose.
// Both the values and the result have the storage form of their type. It fails if the conversion would change a value.
func convert(values arrow.Array, from, to arrow.DataType) (arrow.Array, error) {
	if extension, ok := values.(array.ExtensionArray); ok {
		values = extension.Storage()
	}
	from = valueType(from)
	to = valueType(to)
	stored := storageType(to)
	if values.DataType().ID() == arrow.NULL || values.Len() == 0 {
		return Nulls(stored, values.Len()), nil
	}
	switch target := to.(type) {
	case *arrow.MapType:
		return convertMap(values.(*array.Map), from.(*arrow.MapType), target)
	case arrow.ListLikeType:
		items, err := convert(values.(array.ListLike).ListValues(), from.(arrow.ListLikeType).Elem(), target.Elem())
		if err != nil {
			return nil, err
		}
		return reinterpret(values, stored, items.Data()), nil
	case *arrow.StructType:
		return convertStruct(values.(*array.Struct), from.(*arrow.StructType), target)
	case *arrow.DurationType:
		// Durations are stored as plain integers. The cast needs their unit to scale them.
		scaled, err := Cast(reinterpret(values, from), to)
		if err != nil {
			return nil, err
		}
		return reinterpret(scaled, stored), nil
	}
	if isText(to) && !isText(from) {
		return convertToText(values, from)
	}
	return Cast(values, stored)
}

// convertMap matches the key and value fields by position, because writers give them different names.
func convertMap(values *array.Map, from, to *arrow.MapType) (arrow.Array, error) {
	keys, keysErr := convert(values.Keys(), from.KeyType(), to.KeyType())
	items, itemsErr := convert(values.Items(), from.ItemType(), to.ItemType())
	if err := errors.Join(keysErr, itemsErr); err != nil {
		return nil, err
	}
	stored := storageType(to).(*arrow.MapType)
	children := []arrow.ArrayData{keys.Data(), items.Data()}
	pairs := array.NewData(stored.Elem(), keys.Len(), []*memory.Buffer{nil}, children, 0, 0)
	return reinterpret(values, stored, pairs), nil
}

// convertStruct matches fields by name. A field that the values lack is null.
func convertStruct(values *array.Struct, from, to *arrow.StructType) (arrow.Array, error) {
	fields := make([]arrow.Array, to.NumFields())
	for i, field := range to.Fields() {
		position, found := from.FieldIdx(field.Name)
		if !found {
			fields[i] = Nulls(storageType(field.Type), values.Len())
			continue
		}
		converted, err := convert(values.Field(position), from.Field(position).Type, field.Type)
		if err != nil {
			return nil, err
		}
		fields[i] = converted
	}
	bitmap, nulls := validityBitmap(values.Len(), values.IsValid)
	return array.NewStructArrayWithFieldsAndNulls(fields, storageType(to).(*arrow.StructType).Fields(), bitmap, nulls, 0)
}

func convertToText(values arrow.Array, declared arrow.DataType) (arrow.Array, error) {
	format, err := Formatter(values, declared)
	if err != nil {
		return nil, err
	}
	builder := array.NewStringBuilder(Allocator)
	missing := Missing(values)
	for row := range values.Len() {
		if missing(row) {
			builder.AppendNull()
		} else {
			builder.Append(format(row))
		}
	}
	return builder.NewArray(), nil
}

// Cast converts values to another type. It fails if that would change a value.
func Cast(values arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(values.DataType(), to) {
		return values, nil
	}
	cast, err := compute.CastArray(context.Background(), values, compute.SafeCastOptions(to))
	if err != nil {
		// Arrow's error is not wrapped because it quotes the value, which may be personal data.
		return nil, fmt.Errorf("its %s values do not all fit %s exactly", values.DataType(), to)
	}
	return cast, nil
}

// reinterpret returns an array with the same buffers and another type. Both types must use the buffers in the same way.
func reinterpret(values arrow.Array, dataType arrow.DataType, children ...arrow.ArrayData) arrow.Array {
	data := values.Data()
	return array.MakeFromData(array.NewData(dataType, data.Len(), data.Buffers(), children, values.NullN(), data.Offset()))
}
