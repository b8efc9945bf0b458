package frame

import (
	"math"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// orderedSet is a set of strings that numbers them in the order in which they were added. The zero value is empty.
type orderedSet struct {
	values []string
	codes  map[string]int32
}

func newOrderedSet(values []string) *orderedSet {
	set := &orderedSet{}
	for _, value := range values {
		set.add(value)
	}
	return set
}

// add adds a value unless the set has it, and returns the value's code.
func (s *orderedSet) add(value string) int32 {
	if code, found := s.codes[value]; found {
		return code
	}
	if s.codes == nil {
		s.codes = map[string]int32{}
	}
	// The value may point into a batch's buffer, which the set must not keep alive.
	value = strings.Clone(value)
	code := int32(len(s.values))
	s.codes[value] = code
	s.values = append(s.values, value)
	return code
}

// DictionaryEncoder replaces the strings of a column with integer codes, which are cheaper to copy and to sort.
// It suits columns that have few distinct values.
type DictionaryEncoder struct {
	set *orderedSet
	// dictionary returns the set as an array. The array is built on the first call.
	dictionary func() arrow.Array
}

// NewDictionaryEncoder returns an encoder whose first codes are the column's categories, if it has any.
func NewDictionaryEncoder(column Column) *DictionaryEncoder {
	set := newOrderedSet(column.Categories)
	dictionary := sync.OnceValue(func() arrow.Array {
		builder := array.NewStringBuilder(Allocator)
		builder.AppendValues(set.values, nil)
		return builder.NewArray()
	})
	return &DictionaryEncoder{set: set, dictionary: dictionary}
}

// Encode returns the code of each string. It must not be called after DictionaryArray.
func (e *DictionaryEncoder) Encode(values arrow.Array) arrow.Array {
	texts := values.(*array.String)
	var valid func(row int) bool
	if texts.NullN() > 0 {
		valid = texts.IsValid
	}
	codes := make([]int32, values.Len())
	// Neighbouring rows often have the same value, so remembering the last one saves most lookups.
	lastText := ""
	lastCode := int32(-1)
	for row := range codes {
		if valid != nil && !valid(row) {
			continue
		}
		if text := texts.Value(row); lastCode < 0 || text != lastText {
			lastText = text
			lastCode = e.set.add(text)
		}
		codes[row] = lastCode
	}
	return FromSlice(arrow.PrimitiveTypes.Int32, codes, valid)
}

// DictionaryArray combines codes from Encode with their dictionary. A Writer accepts the result in place of the strings.
func (e *DictionaryEncoder) DictionaryArray(codes arrow.Array) arrow.Array {
	dataType := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	return array.NewDictionaryArray(dataType, codes, e.dictionary())
}

// dictionaryEncode returns a column's chunks as one dictionary array.
// The chunks are either strings, or dictionary arrays that all come from one DictionaryEncoder.
func dictionaryEncode(column Column, chunks []arrow.Array) (*array.Dictionary, error) {
	codes := make([]arrow.Array, len(chunks))
	encoder := NewDictionaryEncoder(column)
	for i, chunk := range chunks {
		if encoded, ok := chunk.(*array.Dictionary); ok {
			codes[i] = encoded.Indices()
			encoder.dictionary = encoded.Dictionary
		} else {
			codes[i] = encoder.Encode(chunk)
		}
	}
	joined, err := array.Concatenate(codes, Allocator)
	if err != nil {
		return nil, err
	}
	return encoder.DictionaryArray(joined).(*array.Dictionary), nil
}

// codeType returns the integer type that pandas uses for the codes of the given number of categories.
func codeType(categories int) arrow.DataType {
	switch {
	case categories < math.MaxInt8:
		return arrow.PrimitiveTypes.Int8
	case categories < math.MaxInt16:
		return arrow.PrimitiveTypes.Int16
	}
	return arrow.PrimitiveTypes.Int32
}
