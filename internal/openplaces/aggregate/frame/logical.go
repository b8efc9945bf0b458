package frame

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"scrubber/internal/openplaces/aggregate/digest"
)

// annotations holds, by the path of each leaf of a column, the logical type that Arrow's writer would not give it, or else none.
type annotations map[string]schema.LogicalType

// read notes a column's logical types. For any that is not known to survive, it returns what to tell the user.
func (a annotations) read(node schema.Node) (unsupported string) {
	if node.RepetitionType() == parquet.Repetitions.Repeated {
		return "a list in a legacy layout"
	}
	if group, ok := node.(*schema.GroupNode); ok {
		return a.readGroup(group)
	}
	logical := node.LogicalType()
	switch t := logical.(type) {
	case schema.NullLogicalType:
		return ""
	case schema.NoLogicalType, schema.StringLogicalType, schema.IntLogicalType, schema.DecimalLogicalType,
		schema.DateLogicalType, schema.TimestampLogicalType, schema.Float16LogicalType:
		logical = schema.NoLogicalType{}
	case schema.TimeLogicalType:
		if !t.IsAdjustedToUTC() {
			logical = schema.NoLogicalType{}
		}
	case schema.UUIDLogicalType, schema.JSONLogicalType, schema.BSONLogicalType, schema.EnumLogicalType, schema.IntervalLogicalType:
	case schema.GeometryLogicalType, schema.GeographyLogicalType:
		// Such a CRS is in another footer entry, which a merge may drop.
		if strings.Contains(logical.String(), "projjson:") {
			return "the Parquet type " + logical.String()
		}
	default:
		return "the Parquet type " + logical.String()
	}
	a[digest.NodePath(node)] = logical
	return ""
}

func (a annotations) readGroup(group *schema.GroupNode) (unsupported string) {
	switch logical := group.LogicalType().(type) {
	case schema.NoLogicalType:
	case schema.ListLogicalType:
		name := group.Name()
		if group = entries(group, 1); group == nil || group.Name() == "array" || group.Name() == name+"_tuple" {
			return "a list in a legacy layout"
		}
	case schema.MapLogicalType:
		if group = entries(group, 2); group == nil || group.Field(0).RepetitionType() != parquet.Repetitions.Required {
			return "a map without values, or with optional keys"
		}
	default:
		return "the Parquet type " + logical.String()
	}
	names := map[string]bool{}
	for i := range group.NumFields() {
		field := group.Field(i)
		if names[field.Name()] {
			return fmt.Sprintf("two fields named %q", field.Name())
		}
		names[field.Name()] = true
		if unsupported := a.read(field); unsupported != "" {
			return unsupported
		}
	}
	return ""
}

// entries returns the repeated group of a list or a map, or nil unless it is the only child and has so many fields.
func entries(group *schema.GroupNode, fields int) *schema.GroupNode {
	if group.NumFields() != 1 {
		return nil
	}
	inner, ok := group.Field(0).(*schema.GroupNode)
	if !ok || inner.RepetitionType() != parquet.Repetitions.Repeated || inner.NumFields() != fields {
		return nil
	}
	return inner
}

// with returns the annotations of both, unless they disagree on a leaf.
func (a annotations) with(other annotations) (annotations, bool) {
	both := annotations{}
	maps.Copy(both, a)
	for path, logical := range other {
		if known, ok := a[path]; ok && !known.Equals(logical) {
			return nil, false
		}
		both[path] = logical
	}
	return both, true
}

func (a annotations) names() (names []string) {
	for _, logical := range a {
		if !logical.IsNone() {
			names = append(names, logical.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a annotations) geospatial() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a)), func(logical schema.LogicalType) bool {
		switch logical.(type) {
		case schema.GeometryLogicalType, schema.GeographyLogicalType:
			return true
		}
		return false
	})
}

// Supported fails for a column that would not come out of a merge or a group-by as it went in.
func (c Column) CheckSupported(source string) error {
	unsupported := c.unsupported
	if c.Geo == nil && c.annotations.geospatial() {
		unsupported = "geometry that no GeoParquet metadata describes"
	}
	if unsupported == "" {
		return nil
	}
	return fmt.Errorf("column %q of %s has %s, which cannot be kept exactly: write the file again with pyarrow or geopandas, in a type of your choice",
		c.Name, source, unsupported)
}

// annotate gives the leaves in a finished footer the logical types that their columns came with.
func annotate(footer *metadata.FileMetaData, columns []Column) error {
	leaf := -1
	for i, element := range footer.FileMetaData.Schema {
		if element.Type == nil {
			continue
		}
		leaf++
		position := Position(columns, footer.Schema.ColumnRoot(leaf).Name())
		if position < 0 {
			continue
		}
		plain := footer.Schema.Column(leaf).SchemaNode().(*schema.PrimitiveNode)
		logical := columns[position].annotations[digest.NodePath(plain)]
		if logical == nil || logical.IsNone() {
			continue
		}
		node, err := schema.NewPrimitiveNodeLogical(plain.Name(), plain.RepetitionType(), logical, plain.PhysicalType(), plain.TypeLength(), -1)
		if err != nil {
			return fmt.Errorf("column %q: %w", columns[position].Name, err)
		}
		root, err := schema.NewGroupNode("", parquet.Repetitions.Required, schema.FieldList{node}, -1)
		if err != nil {
			return err
		}
		footer.FileMetaData.Schema[i] = schema.ToThrift(root)[1]
	}
	return nil
}
