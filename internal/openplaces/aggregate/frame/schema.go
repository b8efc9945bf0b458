package frame

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/digest"
)

// UnnamedIndex is the column in which pandas stores an index that has no name.
const UnnamedIndex = "__index_level_0__"

// Column is one column as Python sees it.
type Column struct {
	arrow.Field
	// Categories are those of a categorical column, in order, used or not.
	Categories []string
	// Geo is set for a column of geometries.
	Geo *Geo
	// AllNull says that the column holds no value, so that its type is only pandas' guess.
	AllNull bool

	pandas      pandasColumn
	annotations annotations
	// unsupported, if set, describes what it has that cannot be written again.
	unsupported string
}

// NewColumn describes a column that no file has described. A masked number or boolean is one of pandas' nullable dtypes.
func NewColumn(name string, of arrow.DataType, masked bool) Column {
	return Column{Field: arrow.Field{Name: name, Type: of, Nullable: true}, pandas: describe(of, masked).labelled(name)}
}

// Opaque reports whether the stored values mean nothing outside this column, as the numbers behind pandas' periods do.
func (c Column) Opaque() bool {
	return c.Geo != nil || c.extension() != "" && len(c.annotations.names()) == 0
}

// Listed describes a column that has lists of this one's values.
func (c Column) AsList(name string) Column {
	lists := NewColumn(name, ListOf(ValueType(c.Type)), false)
	lists.annotations = annotations{}
	for path, logical := range c.annotations {
		lists.annotations[digest.ListItemPath+path] = logical
	}
	return lists
}

// Masked reports whether pandas reads the column as one of its nullable dtypes, such as Int64.
func (c Column) Masked() bool { return c.pandas.masked() }

// Label is the name that pandas shows, which differs from Name for some indexes. An unnamed index has none.
func (c Column) Label() string {
	if c.pandas.Name == nil {
		return ""
	}
	return *c.pandas.Name
}

// Categorical reports whether pandas reads the column as a categorical.
func (c Column) Categorical() bool { return c.Type.ID() == arrow.DICTIONARY }

// Storage is the type of the column's arrays.
func (c Column) Storage() arrow.DataType { return storage(c.Type) }

// Schema is the columns of a table.
type Schema struct {
	Columns []Column
	// Index names the columns that are pandas' index. With none, rows are just numbered.
	Index []string
	// Attributes says that the table's geometry is in a sidecar, so that any other here needs no bounding boxes.
	GeometryInSidecar bool

	pandas pandasFrame
}

// Position returns the place of a column, or -1.
func Position(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
}

// Column finds a column by name.
func (s Schema) Column(name string) (Column, bool) {
	if i := Position(s.Columns, name); i >= 0 {
		return s.Columns[i], true
	}
	return Column{}, false
}

// Has reports whether the schema has a column.
func (s Schema) Has(name string) bool { return Position(s.Columns, name) >= 0 }

// Without returns the schema less some columns.
func (s Schema) Without(names ...string) Schema {
	s.Columns = slices.DeleteFunc(slices.Clone(s.Columns), func(c Column) bool { return slices.Contains(names, c.Name) })
	s.Index = slices.DeleteFunc(slices.Clone(s.Index), func(name string) bool { return slices.Contains(names, name) })
	return s
}

// With returns the schema with one more column: the last before the index, where pandas would put it.
func (s Schema) With(column Column) Schema {
	at := len(s.Columns)
	for at > 0 && slices.Contains(s.Index, s.Columns[at-1].Name) {
		at--
	}
	s.Columns = slices.Insert(slices.Clone(s.Columns), at, column)
	return s
}

// Renamed returns the schema with another name for a column that is no part of the index.
func (s Schema) Renamed(old, name string) Schema {
	s.Columns = slices.Clone(s.Columns)
	s.Columns[Position(s.Columns, old)].Name = name
	return s
}

// IndexColumns returns the columns of the index, outermost level first.
func (s Schema) IndexColumns() []Column {
	columns := make([]Column, len(s.Index))
	for i, name := range s.Index {
		columns[i], _ = s.Column(name)
	}
	return columns
}

// storage maps a declared type to the one that Parquet keeps its values in.
func storage(declared arrow.DataType) arrow.DataType {
	switch t := declared.(type) {
	case arrow.ExtensionType:
		return storage(t.StorageType())
	case *arrow.DictionaryType:
		return storage(t.ValueType)
	case *arrow.LargeStringType, *arrow.StringViewType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.DurationType:
		return arrow.PrimitiveTypes.Int64
	case *arrow.Date64Type:
		return arrow.FixedWidthTypes.Date32
	case *arrow.Time32Type:
		return arrow.FixedWidthTypes.Time32ms
	case *arrow.TimestampType:
		stored := &arrow.TimestampType{Unit: max(t.Unit, arrow.Millisecond)}
		if t.TimeZone != "" {
			stored.TimeZone = "UTC"
		}
		return stored
	case *arrow.MapType:
		stored := arrow.MapOf(storage(t.KeyType()), storage(t.ItemType()))
		stored.SetItemNullable(t.ItemField().Nullable)
		return stored
	case arrow.ListLikeType:
		return arrow.ListOfField(arrow.Field{Name: listItem, Type: storage(t.Elem()), Nullable: t.ElemField().Nullable})
	case *arrow.StructType:
		fields := make([]arrow.Field, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = arrow.Field{Name: field.Name, Type: storage(field.Type), Nullable: field.Nullable}
		}
		return arrow.StructOf(fields...)
	}
	return declared
}

// listItem is the name that Parquet gives the items of a list.
const listItem = "element"

// ListOf returns the type of a list whose items may be null.
func ListOf(item arrow.DataType) arrow.DataType {
	return arrow.ListOfField(arrow.Field{Name: listItem, Type: item, Nullable: true})
}

// ValueType is the type of a column's values, whether or not it is categorical.
func ValueType(declared arrow.DataType) arrow.DataType {
	switch t := declared.(type) {
	case arrow.ExtensionType:
		return ValueType(t.StorageType())
	case *arrow.DictionaryType:
		return t.ValueType
	}
	return declared
}

func isText(t arrow.DataType) bool { return storage(t).ID() == arrow.STRING }
