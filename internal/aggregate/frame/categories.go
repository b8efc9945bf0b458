package frame

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// categorySet numbers texts in the order first seen.
type categorySet struct {
	inOrder []string
	codes   map[string]int32
}

func newCategorySet(categories []string) *categorySet {
	set := &categorySet{}
	for _, category := range categories {
		set.add(category)
	}
	return set
}

func (s *categorySet) add(category string) int32 {
	code, known := s.codes[category]
	if !known {
		if s.codes == nil {
			s.codes = map[string]int32{}
		}
		code, category = int32(len(s.inOrder)), strings.Clone(category)
		s.codes[category], s.inOrder = code, append(s.inOrder, category)
	}
	return code
}

// encode returns the texts as codes into the whole set, which grows to hold them all.
func (s *categorySet) encode(texts *array.String) arrow.Array {
	codes := make([]int32, texts.Len())
	for row := range codes {
		if texts.IsValid(row) {
			codes[row] = s.add(texts.Value(row))
		}
	}
	dictionary := array.NewStringBuilder(Memory)
	dictionary.AppendValues(s.inOrder, nil)
	of := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	return array.NewDictionaryArray(of, FromSlice(arrow.PrimitiveTypes.Int32, codes, texts.IsValid), dictionary.NewArray())
}

// codeType is the integer in which pandas keeps the codes of so many categories.
func codeType(categories int) arrow.DataType {
	switch {
	case categories < math.MaxInt8:
		return arrow.PrimitiveTypes.Int8
	case categories < math.MaxInt16:
		return arrow.PrimitiveTypes.Int16
	}
	return arrow.PrimitiveTypes.Int32
}
