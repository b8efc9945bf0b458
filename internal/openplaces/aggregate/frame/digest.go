package frame

import (
	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/digest"
)

// Digest returns a column for hashing. One that the file does not store is its row numbers.
// Mixed says that a merge turns its numbers into text.
func (f *File) Digest(name string, mixed bool) digest.Column {
	position := f.storedPosition(name)
	if position < 0 {
		return digest.Sequence(f.numbering.Start, f.numbering.Step)
	}
	column, _ := f.Schema.Column(name)
	declared := leafTypes(column.Type)
	var parts []digest.Leaf
	for i, index := range leaves(f.reader.Manifest.Fields[position]) {
		leaf := digest.Leaf{Index: index, MixedAsText: mixed}
		if i < len(declared) {
			leaf.Declared = declared[i]
		}
		parts = append(parts, leaf)
	}
	return digest.StoredColumn(f.reader.ParquetReader(), parts)
}

func leafTypes(of arrow.DataType) (types []arrow.DataType) {
	nested, ok := ValueType(of).(arrow.NestedType)
	if !ok {
		return []arrow.DataType{ValueType(of)}
	}
	for _, field := range nested.Fields() {
		types = append(types, leafTypes(field.Type)...)
	}
	return types
}
