package frame

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

func isNumber(t arrow.DataType) bool { return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) }

// commonType returns the narrowest type for the values of both, or nil if there is none.
func commonType(a, b arrow.DataType) arrow.DataType {
	switch {
	case arrow.TypeEqual(a, b), b.ID() == arrow.NULL:
		return a
	case a.ID() == arrow.NULL:
		return b
	case a.ID() == arrow.DICTIONARY && b.ID() == arrow.DICTIONARY && isText(a) && isText(b):
		return a
	case a.ID() == arrow.DICTIONARY || b.ID() == arrow.DICTIONARY:
		return commonType(ValueType(a), ValueType(b))
	case isNumber(a) && isNumber(b):
		return commonNumber(a, b)
	case isText(a) && isText(b):
		return arrow.BinaryTypes.LargeString
	case storage(a).ID() == arrow.BINARY && storage(b).ID() == arrow.BINARY:
		return arrow.BinaryTypes.LargeBinary
	case storage(a).ID() == arrow.LIST && storage(b).ID() == arrow.LIST:
		if item := commonType(ValueType(a).(arrow.ListLikeType).Elem(), ValueType(b).(arrow.ListLikeType).Elem()); item != nil {
			return ListOf(item)
		}
	case a.ID() == b.ID():
		return commonParameters(a, b)
	}
	return nil
}

// commonNumber follows NumPy, except that uint64 with a signed integer is int64, which rounds nothing.
func commonNumber(a, b arrow.DataType) arrow.DataType {
	width := func(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).Bytes() }
	kind := func(t arrow.DataType) int {
		return slices.Index([]bool{arrow.IsUnsignedInteger(t.ID()), arrow.IsSignedInteger(t.ID()), true}, true)
	}
	if kind(a) < kind(b) || kind(a) == kind(b) && width(a) < width(b) {
		a, b = b, a
	}
	if kind(a) == kind(b) || width(a) > width(b) {
		return a
	}
	types := arrow.PrimitiveTypes
	wider := []arrow.DataType{types.Int16, types.Int32, types.Int64}
	if arrow.IsFloating(a.ID()) {
		wider = []arrow.DataType{types.Float32, types.Float64}
	}
	for len(wider) > 1 && width(wider[0]) <= width(b) {
		wider = wider[1:]
	}
	return wider[0]
}

// commonParameters unifies two types of one kind.
func commonParameters(first, second arrow.DataType) arrow.DataType {
	switch a := first.(type) {
	case *arrow.TimestampType:
		if b := second.(*arrow.TimestampType); a.TimeZone == b.TimeZone {
			return &arrow.TimestampType{Unit: max(a.Unit, b.Unit), TimeZone: a.TimeZone}
		}
	case *arrow.DurationType:
		return &arrow.DurationType{Unit: max(a.Unit, second.(*arrow.DurationType).Unit)}
	case *arrow.Time64Type:
		return arrow.FixedWidthTypes.Time64ns
	case *arrow.Decimal128Type:
		b := second.(*arrow.Decimal128Type)
		scale := max(a.Scale, b.Scale)
		if precision := max(a.Precision-a.Scale, b.Precision-b.Scale) + scale; precision <= decimal128.MaxPrecision {
			return &arrow.Decimal128Type{Precision: precision, Scale: scale}
		}
	case *arrow.MapType:
		b := second.(*arrow.MapType)
		if key, item := commonType(a.KeyType(), b.KeyType()), commonType(a.ItemType(), b.ItemType()); key != nil && item != nil {
			return arrow.MapOf(key, item)
		}
	case *arrow.StructType:
		return commonStruct(a, second.(*arrow.StructType))
	}
	return nil
}

func commonStruct(a, b *arrow.StructType) arrow.DataType {
	fields := a.Fields()
	for _, field := range b.Fields() {
		if i, known := a.FieldIdx(field.Name); !known {
			fields = append(fields, field)
		} else if fields[i].Type = commonType(fields[i].Type, field.Type); fields[i].Type == nil {
			return nil
		}
	}
	for i := range fields {
		fields[i].Nullable = true
	}
	return arrow.StructOf(fields...)
}
