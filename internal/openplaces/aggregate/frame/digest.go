package frame

import (
	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/digest"
)

// Digest returns a reader of the hashes of one column. A column that the file does not store is taken to be its range index.
// mixedAsText is set if a merge converts the column's numbers and booleans to text.
func (f *File) Digest(name string, mixedAsText bool) digest.Column {
	position := f.storedPosition(name)
	if position < 0 {
		return digest.Sequence(f.rangeIndex.Start, f.rangeIndex.Step)
	}
	column, _ := f.Schema.Column(name)
	declared := leafTypes(column.Type)
	var leaves []digest.Leaf
	for i, index := range leafIndexes(f.reader.Manifest.Fields[position]) {
		leaf := digest.Leaf{Index: index, MixedAsText: mixedAsText}
		if i < len(declared) {
			leaf.Declared = declared[i]
		}
		leaves = append(leaves, leaf)
	}
	return digest.StoredColumn(f.reader.ParquetReader(), leaves)
}

// leafTypes returns the types of the leaves of a nested type, in the order of their Parquet columns.
func leafTypes(dataType arrow.DataType) []arrow.DataType {
	nested, ok := valueType(dataType).(arrow.NestedType)
	if !ok {
		return []arrow.DataType{valueType(dataType)}
	}
	var types []arrow.DataType
	for _, field := range nested.Fields() {
		types = append(types, leafTypes(field.Type)...)
	}
	return types
}
