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

// narrowSumError reports that the sums of a column do not fit the column's integer type, and need 64 bits.
type narrowSumError struct{ column string }

func (narrowSumError) Error() string { return errOverflow.Error() }

// newArithmeticReducer implements Sum, Mean, Median, Any and All. The results have the types that pandas gives them.
func newArithmeticReducer(rule Rule, wideSums map[string]bool) (reducer, error) {
	r := reducer{input: rule.From}
	if !supportsArithmetic(r.input.Type, rule.Function) {
		if !r.input.AllNull {
			return reducer{}, unsupportedType(rule)
		}
		// The type of a column without values is arbitrary, so it can be read as numbers.
		r.input.Type = arrow.PrimitiveTypes.Float64
	}
	input := r.input.Type
	r.output = rule.From.Derived(rule.Name, arithmeticResultType(rule, input, wideSums))
	resultType := r.output.Storage()

	switch {
	case rule.Function == Any:
		r.reduce = anyTrue
	case rule.Function == All:
		r.reduce = allTrue
	case rule.Function == Median:
		r.reduce = median(resultType)
	case rule.Function == Mean || arrow.IsFloating(input.ID()):
		r.newAccumulator = func() accumulator { return &floatSums{mean: rule.Function == Mean, resultType: resultType} }
	case input.ID() == arrow.DECIMAL128:
		r.reduce = sumDecimals(resultType)
	case arrow.IsUnsignedInteger(input.ID()):
		r.newAccumulator = func() accumulator { return &integerSums[uint64]{column: rule.Name, resultType: resultType} }
	default:
		r.newAccumulator = func() accumulator { return &integerSums[int64]{column: rule.Name, resultType: resultType} }
	}
	return r, nil
}

func supportsArithmetic(input arrow.DataType, function Function) bool {
	switch input.ID() {
	case arrow.FLOAT32, arrow.FLOAT64, arrow.BOOL, arrow.DECIMAL128, arrow.DURATION:
		return true
	case arrow.TIMESTAMP:
		return function != Sum
	}
	return arrow.IsInteger(input.ID())
}

func arithmeticResultType(rule Rule, input arrow.DataType, wideSums map[string]bool) arrow.DataType {
	id := input.ID()
	switch rule.Function {
	case Any, All:
		return arrow.FixedWidthTypes.Boolean
	case Mean, Median:
		if id == arrow.FLOAT32 || id == arrow.DURATION || id == arrow.TIMESTAMP {
			return input
		}
		return arrow.PrimitiveTypes.Float64
	}
	switch {
	case id == arrow.DECIMAL128:
		return &arrow.Decimal128Type{Precision: decimal128.MaxPrecision, Scale: input.(*arrow.Decimal128Type).Scale}
	case wideSums[rule.Name] && arrow.IsUnsignedInteger(id):
		return arrow.PrimitiveTypes.Uint64
	case wideSums[rule.Name] && !arrow.IsFloating(id), id == arrow.BOOL:
		return arrow.PrimitiveTypes.Int64
	}
	return input
}

// floatSums is the accumulator for Mean, and for the Sum of floats. Like pandas, it uses Kahan summation.
type floatSums struct {
	mean       bool
	resultType arrow.DataType
	groups     []kahanSum
}

type kahanSum struct{ sum, compensation, count float64 }

func (f *floatSums) add(values arrow.Array, assigned assignment) error {
	f.groups = growTo(f.groups, assigned.groupCount)
	present := frame.Present(values)
	for row, value := range toNumbers[float64](values) {
		if present != nil && !present.Has(int64(row)) {
			continue
		}
		state := &f.groups[assigned.groupOfRow[row]]
		corrected := value - state.compensation
		sum := state.sum + corrected
		state.compensation = sum - state.sum - corrected
		// An infinite value makes the compensation NaN, which would turn an infinite sum into NaN.
		if math.IsNaN(state.compensation) {
			state.compensation = 0
		}
		state.sum = sum
		state.count++
	}
	return nil
}

func (f *floatSums) result() (arrow.Array, error) {
	results := make([]float64, len(f.groups))
	for group, state := range f.groups {
		results[group] = state.sum
		if f.mean {
			results[group] /= state.count
		}
	}
	// The sum of no values is 0, and their mean is null.
	valid := func(group int) bool { return !f.mean || f.groups[group].count > 0 }
	return fromFloats(results, f.resultType, valid), nil
}

func (f *floatSums) bytes() int { return 24 * len(f.groups) }

// integerSums is the accumulator for Count, and for the Sum of integers. A sum that overflows is an error.
type integerSums[T int64 | uint64] struct {
	column     string
	resultType arrow.DataType
	// countOnly adds 1 for each value, instead of the value.
	countOnly bool
	sums      []T
}

func (s *integerSums[T]) add(values arrow.Array, assigned assignment) error {
	s.sums = growTo(s.sums, assigned.groupCount)
	var integers []T
	if s.countOnly {
		integers = slices.Repeat([]T{1}, values.Len())
	} else {
		integers = toNumbers[T](values)
	}
	present := frame.Present(values)
	for row, value := range integers {
		if present != nil && !present.Has(int64(row)) {
			continue
		}
		sum := &s.sums[assigned.groupOfRow[row]]
		// Without an overflow, a sum decreases exactly when the value is negative.
		if (*sum+value < *sum) != (value < 0) {
			return errOverflow
		}
		*sum += value
	}
	return nil
}

func (s *integerSums[T]) result() (arrow.Array, error) {
	narrowed, err := frame.Cast(frame.FromSlice(arrow.GetDataType[T](), s.sums, nil), s.resultType)
	if err != nil {
		return nil, narrowSumError{s.column}
	}
	return narrowed, nil
}

func (s *integerSums[T]) bytes() int { return 8 * len(s.sums) }

func median(resultType arrow.DataType) reduceFunc {
	return func(values arrow.Array, groups groupedRows) (arrow.Array, error) {
		floats := toNumbers[float64](values)
		groups = groups.withoutMissing(values)
		medians := make([]float64, groups.count())
		var sorted []float64
		for group := range medians {
			sorted = sorted[:0]
			for _, row := range groups.rows(group) {
				sorted = append(sorted, floats[row])
			}
			if size := len(sorted); size > 0 {
				slices.Sort(sorted)
				medians[group] = (sorted[(size-1)/2] + sorted[size/2]) / 2
			}
		}
		return fromFloats(medians, resultType, groups.hasRows), nil
	}
}

func sumDecimals(resultType arrow.DataType) reduceFunc {
	return func(values arrow.Array, groups groupedRows) (arrow.Array, error) {
		decimals := values.(*array.Decimal128)
		groups = groups.withoutMissing(values)
		sums := make([]decimal128.Num, groups.count())
		for group := range sums {
			for _, row := range groups.rows(group) {
				sums[group] = sums[group].Add(decimals.Value(int(row)))
				if !sums[group].FitsInPrecision(decimal128.MaxPrecision) {
					return nil, errOverflow
				}
			}
		}
		return frame.FromSlice(resultType, sums, nil), nil
	}
}

// anyTrue implements Any. A value is true if it is not zero.
func anyTrue(values arrow.Array, groups groupedRows) (arrow.Array, error) {
	floats := toNumbers[float64](values)
	isTrue := func(row int32) bool { return floats[row] != 0 }
	groups = groups.withoutMissing(values)
	return testGroups(groups, func(rows []int32) bool { return slices.ContainsFunc(rows, isTrue) }), nil
}

// allTrue implements All. It is true for a group that has no values.
func allTrue(values arrow.Array, groups groupedRows) (arrow.Array, error) {
	floats := toNumbers[float64](values)
	isFalse := func(row int32) bool { return floats[row] == 0 }
	groups = groups.withoutMissing(values)
	return testGroups(groups, func(rows []int32) bool { return !slices.ContainsFunc(rows, isFalse) }), nil
}

// testGroups returns a boolean array with the result of test for each group.
func testGroups(groups groupedRows, test func(rows []int32) bool) arrow.Array {
	builder := array.NewBooleanBuilder(frame.Allocator)
	for group := range groups.count() {
		builder.Append(test(groups.rows(group)))
	}
	return builder.NewArray()
}
