package frame

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Source is the schema of one of the tables to merge.
type Source struct {
	Name   string
	Schema Schema
	Empty  bool
}

// Unify returns the schema that holds all sources' values unchanged: their columns in the order first seen, then the index.
// With mixedAsText, a column that is text in one source and numbers in another becomes text.
func Unify(sources []Source, mixedAsText bool) (Schema, error) {
	indexed, err := commonIndex(sources)
	if err != nil {
		return Schema{}, err
	}
	unified := Schema{Index: indexed.Index, pandas: indexed.pandas}
	var names categorySet
	for _, source := range sources {
		for _, column := range source.Schema.Columns {
			// The index of an empty table is often just what was left of one.
			if !slices.Contains(source.Schema.Index, column.Name) && !slices.Contains(unified.Index, column.Name) {
				names.add(column.Name)
			}
		}
	}
	for _, name := range slices.Concat(names.inOrder, unified.Index) {
		column, err := unifyColumn(name, sources, mixedAsText)
		if err != nil {
			return Schema{}, err
		}
		unified.Columns = append(unified.Columns, column)
	}
	return unified, nil
}

// commonIndex returns the schema whose index the result takes.
func commonIndex(sources []Source) (Schema, error) {
	candidates := slices.DeleteFunc(slices.Clone(sources), func(s Source) bool { return s.Empty })
	if len(candidates) == 0 {
		candidates = sources
	}
	first := candidates[0]
	for _, source := range candidates {
		switch {
		case len(first.Schema.Index) == 0 && len(source.Schema.Index) > 0:
			first = source
		case len(source.Schema.Index) > 0 && !source.Empty && source.Schema.indexName() != first.Schema.indexName():
			return Schema{}, fmt.Errorf("the index is %s in %s but %s in %s: save both with the same index",
				first.Schema.indexName(), first.Name, source.Schema.indexName(), source.Name)
		}
	}
	return first.Schema, nil
}

func (s Schema) indexName() string {
	var levels []string
	for _, column := range s.IndexColumns() {
		if label := column.Label(); label != "" && label != column.Name {
			levels = append(levels, fmt.Sprintf("%q (stored as %s)", label, column.Name))
		} else {
			levels = append(levels, fmt.Sprintf("%q", column.Name))
		}
	}
	return strings.Join(levels, ", ")
}

// occurrence is a column in one source.
type occurrence struct {
	Column
	source string
}

func unifyColumn(name string, sources []Source, mixedAsText bool) (Column, error) {
	var all []occurrence
	var categories categorySet
	nullable := false
	for _, source := range sources {
		column, known := source.Schema.Column(name)
		nullable = nullable || !known || column.Nullable
		if err := column.CheckSupported(source.Name); err != nil {
			return Column{}, err
		}
		if known {
			all = append(all, occurrence{column, source.Name})
		}
		for _, category := range column.Categories {
			categories.add(category)
		}
	}
	typed := slices.DeleteFunc(slices.Clone(all), func(o occurrence) bool { return o.AllNull })
	if len(typed) == 0 {
		typed = []occurrence{bestGuess(all)}
	}
	unified := typed[0].Column
	for i, next := range typed[1:] {
		widened, ok := widen(unified, next.Column, mixedAsText)
		if !ok {
			return Column{}, conflict(typed[:i+1], next, mixedAsText)
		}
		unified = widened
	}
	unified.Nullable, unified.Categories = nullable, nil
	if categorical, ok := unified.Type.(*arrow.DictionaryType); ok {
		unified.Categories = categories.inOrder
		if order, known := commonOrder(all); categorical.Ordered && known {
			unified.Categories = order
		} else {
			unified.Type = &arrow.DictionaryType{IndexType: categorical.IndexType, ValueType: categorical.ValueType}
		}
	}
	if arrow.IsInteger(unified.Type.ID()) && unified.extension() == "" {
		unified.pandas = exactIntegers(unified, all)
	}
	return unified, nil
}

// commonOrder returns the categories of the source that has those of all others, in their order.
// Without one, an order of the whole would be made up.
func commonOrder(all []occurrence) (order []string, known bool) {
	order = slices.MaxFunc(all, func(a, b occurrence) int { return len(a.Categories) - len(b.Categories) }).Categories
	ranks := newCategorySet(order).codes
	for _, o := range all {
		last := int32(-1)
		for _, category := range o.Categories {
			rank, listed := ranks[category]
			if !listed || rank < last {
				return nil, false
			}
			last = rank
		}
	}
	return order, true
}

// exactIntegers gives a column the nullable dtype of any source. With NumPy's, pandas would round it to floats for one null.
func exactIntegers(unified Column, all []occurrence) pandasColumn {
	described := unified.pandas
	for _, o := range all {
		switch {
		case !arrow.IsInteger(o.Type.ID()):
		case strings.HasSuffix(o.pandas.NumpyType, arrowBacked):
			described.NumpyType = unified.Type.Name() + arrowBacked
			return described
		case o.Masked():
			described.NumpyType = describe(unified.Type, true).NumpyType
		}
	}
	return described
}

// bestGuess picks the most telling of columns that all lack values.
func bestGuess(all []occurrence) occurrence {
	i := slices.IndexFunc(all, func(o occurrence) bool { return o.Geo != nil })
	if i < 0 {
		i = slices.IndexFunc(all, func(o occurrence) bool { return o.Type.ID() != arrow.NULL })
	}
	return all[max(i, 0)]
}

func conflict(earlier []occurrence, next occurrence, mixedAsText bool) error {
	other := earlier[max(0, slices.IndexFunc(earlier, func(o occurrence) bool {
		_, ok := widen(o.Column, next.Column, mixedAsText)
		return !ok
	}))]
	remedy := "save both with the same type"
	if other.Geo != nil && next.Geo != nil && !other.Geo.same(next.Geo) {
		remedy = "save both in the same CRS"
	} else if _, ok := widen(other.Column, next.Column, true); ok {
		remedy += ", or pass --mixed-as-text to merge it as text"
	}
	return fmt.Errorf("column %q is %s in %s but %s in %s: %s", next.Name, other.TypeName(), other.source, next.TypeName(), next.source, remedy)
}

// TypeName describes the column's type to a user.
func (c Column) TypeName() string {
	return strings.Join(append([]string{c.arrowName()}, c.annotations.names()...), " as ")
}

func (c Column) arrowName() string {
	switch {
	case c.Geo != nil:
		return c.Geo.String()
	case c.extension() != "":
		return c.pandas.NumpyType + " (" + c.extension() + ")"
	case c.Categorical():
		return "categorical"
	case isText(c.Type):
		return "string"
	}
	return c.Type.String()
}

// extension identifies a type such as pandas' period, whose stored numbers mean nothing without it.
func (c Column) extension() string {
	name, _ := c.Metadata.GetValue(ipc.ExtensionTypeKeyName)
	parameters, _ := c.Metadata.GetValue(ipc.ExtensionMetadataKeyName)
	return strings.TrimSpace(name + " " + parameters)
}

// widen returns a column that holds the values of both.
func widen(a, b Column, mixedAsText bool) (Column, bool) {
	var agree bool
	if a.annotations, agree = a.annotations.with(b.annotations); !agree {
		return Column{}, false
	}
	if a.Geo != nil || b.Geo != nil {
		return a, a.Geo != nil && b.Geo != nil && a.Geo.same(b.Geo)
	}
	common := commonType(a.Type, b.Type)
	mixed := common == nil && mixedAsText && isTextLike(a.Type) && isTextLike(b.Type)
	if a.extension() != b.extension() || common == nil && !mixed {
		return Column{}, false
	}
	label := a.pandas.Name
	switch {
	case mixed:
		common, a.pandas = arrow.BinaryTypes.LargeString, describe(arrow.BinaryTypes.String, false)
		a.pandas.NumpyType = "string"
	case isText(common) && !b.Categorical() && (a.Categorical() || b.pandas.NumpyType == "string"):
		a.pandas = b.pandas
	case !isText(common) && (!arrow.TypeEqual(common, a.Type) || b.Masked() && !a.Masked()):
		a.pandas = describe(common, a.Masked() || b.Masked())
	}
	a.Type, a.pandas.Name = common, label
	return a, true
}

func isTextLike(t arrow.DataType) bool { return isText(t) || isNumber(t) || t.ID() == arrow.BOOL }
