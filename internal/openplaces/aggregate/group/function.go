package group

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"scrubber/internal/openplaces/aggregate/frame"
)

// Function is an aggregate function. All functions except List ignore missing values.
type Function string

// The functions have the names that pandas and the attribute registry use.
const (
	First   Function = "first"
	Last    Function = "last"
	Min     Function = "min"
	Max     Function = "max"
	Sum     Function = "sum"
	Mean    Function = "mean"
	Median  Function = "median"
	Count   Function = "count"
	NUnique Function = "nunique"
	Any     Function = "any"
	All     Function = "all"
	Join    Function = "join_nonnull"
	// JoinAddresses is like Join, but keeps only one address for each building.
	JoinAddresses Function = "join_addresses"
	List          Function = "list"

	// anyValue selects an arbitrary value. It is used for the keys, which are equal within a group.
	anyValue Function = ""
)

var (
	functions = []Function{First, Last, Min, Max, Sum, Mean, Median, Count, NUnique, Any, All, Join, JoinAddresses, List}
	// opaqueFunctions only select or count values, so they also work on a column that is frame.Column.Opaque.
	opaqueFunctions = []Function{First, Last, anyValue, Min, Max, Count, NUnique}
)

// ParseFunction returns the function with the given name, ignoring case and surrounding space.
func ParseFunction(name string) (Function, error) {
	function := Function(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(functions, function) {
		return "", fmt.Errorf("function %q is unknown: use one of %s", name, strings.Trim(fmt.Sprint(functions), "[]"))
	}
	return function, nil
}

// reducer is the implementation of a Rule. Exactly one of newAccumulator and reduce is set.
type reducer struct {
	// input is the column to read, in the type to read it as. inputPosition is its position in a batch.
	input         frame.Column
	inputPosition int
	// output is the column of the result.
	output frame.Column
	// newAccumulator is set if the function can be computed incrementally.
	newAccumulator func() accumulator
	// reduce is set if the function needs all values of a group together. That requires sort aggregation.
	reduce reduceFunc
}

// reduceFunc returns one value for each of the groups.
type reduceFunc func(values arrow.Array, groups groupedRows) (arrow.Array, error)

// accumulator computes a function incrementally, for all groups.
type accumulator interface {
	// add adds the values of one batch.
	add(values arrow.Array, assigned assignment) error
	// result returns one value for each group, in the order of the groups' numbers.
	result() (arrow.Array, error)
	// bytes returns the memory that the accumulator uses.
	bytes() int
}

// assignment assigns the rows of a batch to groups, which are numbered from 0.
type assignment struct {
	groupOfRow []int32
	// groupCount is the number of groups so far, including those of earlier batches.
	groupCount int
	// ranks orders the rows within a group, lowest first. If it is nil, or two ranks are equal, the earlier row is first.
	ranks []uint64
}

// growTo appends zero values until the slice has the given length.
func growTo[T any](values []T, length int) []T {
	return append(values, make([]T, length-len(values))...)
}

// newReducer returns the implementation of a rule, or an error if the function does not support the column's type.
func newReducer(rule Rule, wideSums map[string]bool) (reducer, error) {
	if rule.From.Opaque() && !slices.Contains(opaqueFunctions, rule.Function) {
		return reducer{}, fmt.Errorf("%s would treat values of type %s as plain numbers or bytes: "+
			"convert the column, or choose another function", rule.Function, rule.From.TypeName())
	}
	r := reducer{input: rule.From, output: rule.From}
	r.output.Name = rule.Name
	r.output.Nullable = true
	newSelector := func() accumulator { return &selector{function: rule.Function} }
	switch rule.Function {
	case First, Last, anyValue:
		r.newAccumulator = newSelector
	case Min, Max:
		switch {
		case rankable(rule.From):
			r.newAccumulator = newSelector
		case rule.From.Sortable():
			r.reduce = minMaxByKey(rule)
		default:
			return reducer{}, unsupportedType(rule)
		}
	case Sum, Mean, Median, Any, All:
		return newArithmeticReducer(rule, wideSums)
	case Count:
		r.output = rule.From.Derived(rule.Name, arrow.PrimitiveTypes.Int64)
		r.newAccumulator = func() accumulator {
			return &integerSums[int64]{resultType: arrow.PrimitiveTypes.Int64, countOnly: true}
		}
	case NUnique:
		r.output = frame.NewColumn(rule.Name, arrow.PrimitiveTypes.Int64)
		r.reduce = countDistinct
	case Join, JoinAddresses:
		if _, err := frame.Formatter(frame.Nulls(rule.From.Storage(), 0), rule.From.Type); err != nil {
			return reducer{}, unsupportedType(rule)
		}
		r.output = rule.From.Derived(rule.Name, arrow.BinaryTypes.String)
		r.reduce = joinValues(rule)
	case List:
		r.output = rule.From.AsList(rule.Name)
		r.reduce = collectLists
	}
	return r, nil
}

func unsupportedType(rule Rule) error {
	return fmt.Errorf("%s does not work on values of type %s: choose another with --function %s=FUNCTION",
		rule.Function, rule.From.TypeName(), rule.From.Name)
}

// countDistinct implements NUnique.
func countDistinct(values arrow.Array, groups groupedRows) (arrow.Array, error) {
	groups = groups.withoutMissing(values)
	key := frame.EqualityKey(values)
	counts := make([]int64, groups.count())
	var keys []string
	for group := range counts {
		keys = keys[:0]
		for _, row := range groups.rows(group) {
			keys = append(keys, string(key(nil, int(row))))
		}
		slices.Sort(keys)
		counts[group] = int64(len(slices.Compact(keys)))
	}
	return frame.FromSlice(arrow.PrimitiveTypes.Int64, counts, nil), nil
}

// collectLists implements List.
func collectLists(values arrow.Array, groups groupedRows) (arrow.Array, error) {
	items, err := frame.Take(values, groups.order)
	if err != nil {
		return nil, err
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(groups.starts))}
	lists := array.NewData(frame.ListOf(items.DataType()), groups.count(), buffers, []arrow.ArrayData{items.Data()}, 0, 0)
	return array.MakeFromData(lists), nil
}
