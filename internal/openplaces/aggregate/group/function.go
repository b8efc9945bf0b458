package group

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"scrubber/internal/openplaces/aggregate/frame"
)

// Function says how a group's values become one. All but List pass over missing values.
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
	// JoinAddresses is Join with one value for each building.
	JoinAddresses Function = "join_addresses"
	List          Function = "list"

	// anyOne is for the keys, which are the same throughout a group.
	anyOne Function = ""
)

var functions = []Function{First, Last, Min, Max, Sum, Mean, Median, Count, NUnique, Any, All, Join, JoinAddresses, List}

// ParseFunction checks a function's name.
func ParseFunction(name string) (Function, error) {
	function := Function(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(functions, function) {
		return "", fmt.Errorf("function %q is unknown: use one of %s", name, strings.Trim(fmt.Sprint(functions), "[]"))
	}
	return function, nil
}

// reducer carries out a rule.
type reducer struct {
	// from is the column as it is to be read, and column the result.
	from, column frame.Column
	// input is the position of from in a batch.
	input int
	// One of these is set: start if a running value will do, reduce if the function needs a whole group at once.
	start  func() accumulator
	reduce func(values arrow.Array, all groups) (arrow.Array, error)
}

func newReducer(rule Rule, wide bool) (r reducer, err error) {
	if rule.From.Opaque() && !slices.Contains([]Function{First, Last, anyOne, Min, Max, Count, NUnique}, rule.Function) {
		return r, fmt.Errorf("%s would take values of type %s for bare numbers or bytes: convert the column, or choose another function", rule.Function, rule.From.TypeName())
	}
	r.from, r.column = rule.From, rule.From
	r.column.Name, r.column.Nullable = rule.Name, true
	result := func(of arrow.DataType) { r.column = rule.From.Derived(rule.Name, of) }
	switch rule.Function {
	case First, Last, anyOne:
		r.start = func() accumulator { return &picker{function: rule.Function} }
	case Min, Max:
		if rankable(rule.From) {
			r.start = func() accumulator { return &picker{function: rule.Function} }
		} else {
			r.reduce, err = extreme(rule)
		}
	case Sum, Mean, Median, Any, All:
		return newArithmetic(rule, wide)
	case Count:
		result(arrow.PrimitiveTypes.Int64)
		r.start = func() accumulator { return &integerSums[int64]{as: arrow.PrimitiveTypes.Int64, ones: true} }
	case NUnique:
		r.column, r.reduce = frame.NewColumn(rule.Name, arrow.PrimitiveTypes.Int64), countDistinct
	case Join, JoinAddresses:
		result(arrow.BinaryTypes.String)
		r.reduce = joiner(rule)
		_, err = frame.Formatter(frame.Nulls(rule.From.Storage(), 0), rule.From.Type)
	case List:
		r.column, r.reduce = rule.From.AsList(rule.Name), list
	}
	if err != nil {
		err = unsuited(rule)
	}
	return r, err
}

func unsuited(rule Rule) error {
	return fmt.Errorf("%s does not work on values of type %s: choose another with --function %s=FUNCTION", rule.Function, rule.From.TypeName(), rule.From.Name)
}

// extreme is Min or Max for the types that have no ranks.
func extreme(rule Rule) (func(arrow.Array, groups) (arrow.Array, error), error) {
	column, ordered := rule.From, frame.DescendingKey
	if !column.Sortable() {
		return nil, errors.ErrUnsupported
	}
	if categorical, ok := column.Type.(*arrow.DictionaryType); ok && !categorical.Ordered {
		column.Type = categorical.ValueType
	}
	if rule.Function == Min {
		ordered = frame.AscendingKey
	}
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		// Missing values have the last keys, so one is chosen only if the group has no other.
		key := ordered(column, values)
		chosen := make([]int32, all.count())
		var best, next []byte
		for group := range chosen {
			for i, row := range all.rows(group) {
				if next = key(next[:0], int(row)); i == 0 || bytes.Compare(next, best) < 0 {
					chosen[group], best, next = row, next, best
				}
			}
		}
		return frame.Take(values, chosen)
	}, nil
}

func countDistinct(values arrow.Array, all groups) (arrow.Array, error) {
	present, key := all.present(values), frame.EqualityKey(values)
	counts := make([]int64, present.count())
	var keys []string
	for group := range counts {
		keys = keys[:0]
		for _, row := range present.rows(group) {
			keys = append(keys, string(key(nil, int(row))))
		}
		slices.Sort(keys)
		counts[group] = int64(len(slices.Compact(keys)))
	}
	return frame.FromSlice(arrow.PrimitiveTypes.Int64, counts, nil), nil
}

func list(values arrow.Array, all groups) (arrow.Array, error) {
	items, err := frame.Take(values, all.order)
	if err != nil {
		return nil, err
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(all.starts))}
	return array.MakeFromData(array.NewData(frame.ListOf(items.DataType()), all.count(), buffers, []arrow.ArrayData{items.Data()}, 0, 0)), nil
}
