package group

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"scrubber/internal/openplaces/aggregate/frame"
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
		if !r.from.AllNull {
			return reducer{}, unsuited(rule)
		}
		r.from.Type, id = types.Float64, arrow.FLOAT64
	}

	result := r.from.Type
	stored := func() arrow.DataType { return frame.NewColumn("", result).Storage() }
	switch {
	case rule.Function == Any || rule.Function == All:
		result, r.reduce = arrow.FixedWidthTypes.Boolean, truth(rule.Function == All)
	case rule.Function != Sum || arrow.IsFloating(id):
		if id != arrow.FLOAT32 && !temporal {
			result = types.Float64
		}
		if rule.Function == Median {
			r.reduce = median(stored())
		} else {
			r.start = func() accumulator { return &floatSums{mean: rule.Function == Mean, as: stored()} }
		}
	case id == arrow.DECIMAL128:
		result = &arrow.Decimal128Type{Precision: decimal128.MaxPrecision, Scale: result.(*arrow.Decimal128Type).Scale}
		r.reduce = sumDecimals(result)
	case arrow.IsUnsignedInteger(id):
		if wide {
			result = types.Uint64
		}
		r.start = func() accumulator { return &integerSums[uint64]{column: rule.Name, as: result} }
	default:
		if wide || id == arrow.BOOL {
			result = types.Int64
		}
		r.start = func() accumulator { return &integerSums[int64]{column: rule.Name, as: stored()} }
	}
	r.column = rule.From.Derived(rule.Name, result)
	return r, nil
}

// floatSums adds up as pandas does, by Kahan's method.
type floatSums struct {
	mean bool
	as   arrow.DataType
	sums []floatSum
}

type floatSum struct{ sum, lost, count float64 }

func (f *floatSums) add(values arrow.Array, placed placement) error {
	f.sums = extend(f.sums, placed.count)
	present := frame.Present(values)
	for row, value := range numbers[float64](values) {
		if present != nil && !present.Has(int64(row)) {
			continue
		}
		s := &f.sums[placed.groups[row]]
		corrected := value - s.lost
		next := s.sum + corrected
		if s.lost = next - s.sum - corrected; math.IsNaN(s.lost) {
			s.lost = 0
		}
		s.sum, s.count = next, s.count+1
	}
	return nil
}

func (f *floatSums) result() (arrow.Array, error) {
	reduced := make([]float64, len(f.sums))
	for group, s := range f.sums {
		if reduced[group] = s.sum; f.mean {
			reduced[group] /= s.count
		}
	}
	return fromFloats(reduced, f.as, func(group int) bool { return !f.mean || f.sums[group].count > 0 }), nil
}

func (f *floatSums) bytes() int { return 24 * len(f.sums) }

// integerSums adds up exactly, or fails. With ones, it counts the values instead.
type integerSums[T int64 | uint64] struct {
	column string
	as     arrow.DataType
	ones   bool
	sums   []T
}

func (s *integerSums[T]) add(values arrow.Array, placed placement) error {
	s.sums = extend(s.sums, placed.count)
	var integers []T
	if s.ones {
		integers = slices.Repeat([]T{1}, values.Len())
	} else {
		integers = numbers[T](values)
	}
	present := frame.Present(values)
	for row, value := range integers {
		if sum := &s.sums[placed.groups[row]]; present == nil || present.Has(int64(row)) {
			if (*sum+value < *sum) != (value < 0) {
				return errOverflow
			}
			*sum += value
		}
	}
	return nil
}

func (s *integerSums[T]) result() (arrow.Array, error) {
	narrowed, err := frame.Cast(frame.FromSlice(arrow.GetDataType[T](), s.sums, nil), s.as)
	if err != nil {
		return nil, narrowError{s.column}
	}
	return narrowed, nil
}

func (s *integerSums[T]) bytes() int { return 8 * len(s.sums) }

func median(as arrow.DataType) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		floats, present := numbers[float64](values), all.present(values)
		medians := make([]float64, present.count())
		var members []float64
		for group := range medians {
			members = members[:0]
			for _, row := range present.rows(group) {
				members = append(members, floats[row])
			}
			if size := len(members); size > 0 {
				slices.Sort(members)
				medians[group] = (members[(size-1)/2] + members[size/2]) / 2
			}
		}
		return fromFloats(medians, as, present.filled), nil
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
		floats, present, builder := numbers[float64](values), all.present(values), array.NewBooleanBuilder(frame.Allocator)
		for group := range present.count() {
			exception := slices.ContainsFunc(present.rows(group), func(row int32) bool { return (floats[row] != 0) != ofAll })
			builder.Append(exception != ofAll)
		}
		return builder.NewArray(), nil
	}
}
