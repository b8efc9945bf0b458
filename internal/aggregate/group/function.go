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

	"scrubber/internal/aggregate/frame"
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
	reduce       func(values arrow.Array, all groups) (arrow.Array, error)
}

func newReducer(rule Rule, wide bool) (r reducer, err error) {
	r.from, r.column = rule.From, rule.From
	r.column.Nullable = true
	result := func(of arrow.DataType) { r.column = frame.NewColumn(rule.Name, of, rule.From.Masked()) }
	switch rule.Function {
	case First:
		r.reduce = pick(func(rows []int32) int32 { return rows[0] })
	case Last:
		r.reduce = pick(func(rows []int32) int32 { return rows[len(rows)-1] })
	case Min, Max:
		r.reduce, err = extreme(rule)
	case Sum, Mean, Median, Any, All:
		return newArithmetic(rule, wide)
	case Count, NUnique:
		r.column, r.reduce = frame.NewColumn(rule.Name, arrow.PrimitiveTypes.Int64, rule.Function == Count && rule.From.Masked()), counter(rule.Function)
	case Join, JoinAddresses:
		result(arrow.BinaryTypes.String)
		r.reduce = joiner(rule)
		_, err = frame.Text(frame.Nulls(rule.From.Storage(), 0), rule.From.Type)
	case List:
		result(frame.ListOf(frame.ValueType(rule.From.Type)))
		r.reduce = list
	}
	if err != nil {
		err = unsuited(rule)
	}
	return r, err
}

func unsuited(rule Rule) error {
	return fmt.Errorf("%s does not work on values of type %s: choose another with --function %s=FUNCTION", rule.Function, rule.From.TypeName(), rule.From.Name)
}

// pick makes a function that chooses one of the rows that have a value.
func pick(choose func(rows []int32) int32) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		present := all.present(values)
		chosen := make([]int32, present.count())
		for group := range chosen {
			if chosen[group] = frame.NoRow; present.filled(group) {
				chosen[group] = choose(present.rows(group))
			}
		}
		return frame.Take(values, chosen)
	}
}

func extreme(rule Rule) (func(arrow.Array, groups) (arrow.Array, error), error) {
	column, better := rule.From, 1
	if !column.Sortable() {
		return nil, errors.ErrUnsupported
	}
	if categorical, ok := column.Type.(*arrow.DictionaryType); ok && !categorical.Ordered {
		column.Type = categorical.ValueType
	}
	if rule.Function == Min {
		better = -1
	}
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		key := frame.Ascending(column, values)
		var best, next []byte
		return pick(func(rows []int32) int32 {
			chosen := rows[0]
			best = key(best[:0], int(chosen))
			for _, row := range rows[1:] {
				if next = key(next[:0], int(row)); bytes.Compare(next, best) == better {
					chosen, best, next = row, next, best
				}
			}
			return chosen
		})(values, all)
	}, nil
}

func counter(function Function) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		present, key := all.present(values), frame.Identity(values)
		counts := make([]int64, present.count())
		for group := range counts {
			if counts[group] = int64(len(present.rows(group))); function == Count {
				continue
			}
			distinct := map[string]bool{}
			for _, row := range present.rows(group) {
				distinct[string(key(nil, int(row)))] = true
			}
			counts[group] = int64(len(distinct))
		}
		return frame.FromSlice(arrow.PrimitiveTypes.Int64, counts, nil), nil
	}
}

func list(values arrow.Array, all groups) (arrow.Array, error) {
	items, err := frame.Take(values, all.order)
	if err != nil {
		return nil, err
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(all.starts))}
	return array.MakeFromData(array.NewData(frame.ListOf(items.DataType()), all.count(), buffers, []arrow.ArrayData{items.Data()}, 0, 0)), nil
}
