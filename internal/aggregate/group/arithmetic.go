package group

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"scrubber/internal/aggregate/frame"
)

var errOverflow = errors.New("a sum is too large for its type: save the column as floating point")

// narrowError says that a column's sums need 64 bits.
type narrowError struct{ column string }

func (narrowError) Error() string { return errOverflow.Error() }

// newArithmetic handles the functions that need numbers. Their results have the types that pandas gives them.
func newArithmetic(rule Rule, wide bool) (reducer, error) {
	r, types := reducer{from: rule.From}, arrow.PrimitiveTypes
	id := r.from.Type.ID()
	numeric := arrow.IsInteger(id) || id == arrow.FLOAT32 || id == arrow.FLOAT64 || id == arrow.BOOL || id == arrow.DECIMAL128
	temporal := id == arrow.DURATION || id == arrow.TIMESTAMP && rule.Function != Sum
	if !numeric && !temporal {
		if !r.from.Vacant {
			return reducer{}, unsuited(rule)
		}
		r.from.Type, id = types.Float64, arrow.FLOAT64
	}

	result := r.from.Type
	switch {
	case rule.Function == Any || rule.Function == All:
		result, r.reduce = arrow.FixedWidthTypes.Boolean, truth(rule.Function == All)
	case rule.Function != Sum || arrow.IsFloating(id):
		if id != arrow.FLOAT32 && !temporal {
			result = types.Float64
		}
		r.reduce = inFloats(rule.Function, frame.NewColumn("", result, false).Storage())
	case id == arrow.DECIMAL128:
		result = &arrow.Decimal128Type{Precision: decimal128.MaxPrecision, Scale: result.(*arrow.Decimal128Type).Scale}
		r.reduce = sumDecimals(result)
	case arrow.IsUnsignedInteger(id):
		if wide {
			result = types.Uint64
		}
		r.reduce = sumIntegers[uint64](rule.Name, types.Uint64, result)
	default:
		if wide || id == arrow.BOOL {
			result = types.Int64
		}
		r.reduce = sumIntegers[int64](rule.Name, types.Int64, frame.NewColumn("", result, false).Storage())
	}
	r.column = frame.NewColumn(rule.Name, result, rule.From.Masked())
	return r, nil
}

// convert casts, and rounds where it must.
func convert(values arrow.Array, to arrow.DataType) (converted arrow.Array, err error) {
	if values.DataType().ID() == arrow.TIMESTAMP || to.ID() == arrow.TIMESTAMP {
		if values, err = compute.CastArray(context.Background(), values, compute.UnsafeCastOptions(arrow.PrimitiveTypes.Int64)); err != nil {
			return nil, err
		}
	}
	if arrow.TypeEqual(values.DataType(), to) {
		return values, nil
	}
	return compute.CastArray(context.Background(), values, compute.UnsafeCastOptions(to))
}

func numbers[T int64 | uint64 | float64](values arrow.Array, as arrow.DataType) ([]T, error) {
	converted, err := convert(values, as)
	if err != nil {
		return nil, err
	}
	return arrow.GetValues[T](converted.Data(), 1), nil
}

func inFloats(function Function, result arrow.DataType) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		floats, err := numbers[float64](values, arrow.PrimitiveTypes.Float64)
		if err != nil {
			return nil, err
		}
		present := all.present(values)
		reduced := make([]float64, present.count())
		var members []float64
		for group := range reduced {
			members = members[:0]
			for _, row := range present.rows(group) {
				members = append(members, floats[row])
			}
			switch size := len(members); {
			case function == Sum:
				reduced[group] = compensatedSum(members)
			case size > 0 && function == Mean:
				reduced[group] = compensatedSum(members) / float64(size)
			case size > 0:
				slices.Sort(members)
				reduced[group] = (members[(size-1)/2] + members[size/2]) / 2
			}
		}
		valid := present.filled
		if function == Sum {
			valid = nil
		}
		return convert(frame.FromSlice(arrow.PrimitiveTypes.Float64, reduced, valid), result)
	}
}

// compensatedSum is Kahan's, as in pandas, so that the two agree to the last bit.
func compensatedSum(values []float64) (sum float64) {
	var lost float64
	for _, value := range values {
		corrected := value - lost
		next := sum + corrected
		if lost = next - sum - corrected; math.IsNaN(lost) {
			lost = 0
		}
		sum = next
	}
	return sum
}

func sumIntegers[T int64 | uint64](name string, as, result arrow.DataType) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		integers, err := numbers[T](values, as)
		if err != nil {
			return nil, err
		}
		present := all.present(values)
		sums := make([]T, present.count())
		for group := range sums {
			for _, row := range present.rows(group) {
				next := sums[group] + integers[row]
				if (next < sums[group]) != (integers[row] < 0) {
					return nil, errOverflow
				}
				sums[group] = next
			}
		}
		narrowed, err := frame.Cast(frame.FromSlice(as, sums, nil), result)
		if err != nil {
			return nil, narrowError{name}
		}
		return narrowed, nil
	}
}

func sumDecimals(result arrow.DataType) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		decimals, present := values.(*array.Decimal128), all.present(values)
		sums := make([]decimal128.Num, present.count())
		for group := range sums {
			for _, row := range present.rows(group) {
				if sums[group] = sums[group].Add(decimals.Value(int(row))); !sums[group].FitsInPrecision(decimal128.MaxPrecision) {
					return nil, errOverflow
				}
			}
		}
		return frame.FromSlice(result, sums, nil), nil
	}
}

func truth(ofAll bool) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		floats, err := numbers[float64](values, arrow.PrimitiveTypes.Float64)
		if err != nil {
			return nil, err
		}
		present, builder := all.present(values), array.NewBooleanBuilder(frame.Memory)
		for group := range present.count() {
			exception := slices.ContainsFunc(present.rows(group), func(row int32) bool { return (floats[row] != 0) != ofAll })
			builder.Append(exception != ofAll)
		}
		return builder.NewArray(), nil
	}
}
