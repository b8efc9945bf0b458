package frame

import (
	"math"
	"strings"
	"sync"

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

// DictionaryEncoder stands numbers in for the texts of a column that has few, since numbers are cheaper to move about.
type DictionaryEncoder struct {
	set *categorySet
	// dictionary is made once all texts are known.
	dictionary func() arrow.Array
}

// NewDictionaryEncoder starts with a column's categories, if it has any.
func NewDictionaryEncoder(column Column) *DictionaryEncoder {
	set := newCategorySet(column.Categories)
	return &DictionaryEncoder{set: set, dictionary: sync.OnceValue(func() arrow.Array {
		builder := array.NewStringBuilder(Allocator)
		builder.AppendValues(set.inOrder, nil)
		return builder.NewArray()
	})}
}

// Encode returns a number for each text. Call it for all texts before the first call of DictionaryArray.
func (c *DictionaryEncoder) Encode(values arrow.Array) arrow.Array {
	texts, codes := values.(*array.String), make([]int32, values.Len())
	var valid func(row int) bool
	if texts.NullN() > 0 {
		valid = texts.IsValid
	}
	last, code := "", int32(-1)
	for row := range codes {
		if valid == nil || valid(row) {
			if text := texts.Value(row); code < 0 || text != last {
				last, code = text, c.set.add(text)
			}
			codes[row] = code
		}
	}
	return FromSlice(arrow.PrimitiveTypes.Int32, codes, valid)
}

// DictionaryArray returns codes in a form that a Writer takes for the texts themselves.
func (c *DictionaryEncoder) DictionaryArray(codes arrow.Array) arrow.Array {
	of := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	return array.NewDictionaryArray(of, codes, c.dictionary())
}

// coded returns a column's chunks as one array of codes, with their texts. They may come from one DictionaryEncoder already.
func coded(column Column, chunks []arrow.Array) (*array.Dictionary, error) {
	codes := make([]arrow.Array, len(chunks))
	coder := NewDictionaryEncoder(column)
	for i, chunk := range chunks {
		if ready, ok := chunk.(*array.Dictionary); ok {
			codes[i], coder.dictionary = ready.Indices(), ready.Dictionary
		} else {
			codes[i] = coder.Encode(chunk)
		}
	}
	joined, err := array.Concatenate(codes, Allocator)
	if err != nil {
		return nil, err
	}
	return coder.DictionaryArray(joined).(*array.Dictionary), nil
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
