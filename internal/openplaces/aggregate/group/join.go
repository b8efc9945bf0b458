package group

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/text/cases"

	"scrubber/internal/openplaces/aggregate/frame"
)

const joinSeparator = " + "

// joinValues implements Join and JoinAddresses.
func joinValues(rule Rule) reduceFunc {
	return func(values arrow.Array, groups groupedRows) (arrow.Array, error) {
		format, err := frame.Formatter(values, rule.From.Type)
		if err != nil {
			return nil, err
		}
		groups = groups.withoutMissing(values)
		builder := array.NewBinaryBuilder(frame.Allocator, arrow.BinaryTypes.String)
		builder.Reserve(groups.count())
		builder.ReserveData(int(values.Data().SizeInBytes()))
		var joined []byte
		var buildings buildingSet
		for group := range groups.count() {
			rows := groups.rows(group)
			if len(rows) == 0 {
				builder.AppendNull()
				continue
			}
			onePerBuilding := rule.Function == JoinAddresses && len(rows) > 1
			buildings.reset()
			joined = joined[:0]
			for _, row := range rows {
				text := format(int(row))
				if onePerBuilding {
					if isNew := buildings.add(text); !isNew {
						continue
					}
				}
				joined = append(joined, joinSeparator...)
				joined = append(joined, text...)
			}
			builder.Append(joined[len(joinSeparator):])
		}
		// A BinaryBuilder returns an array.Binary whatever its type. MakeFromData turns that into an array.String.
		return array.MakeFromData(builder.NewArray().Data()), nil
	}
}

// buildingSet is a set of addresses. It ignores case, spacing, and everything from a unit such as "APT 4" on.
type buildingSet struct {
	keys map[string]struct{}
	// buffer is reused to build each key.
	buffer []byte
}

func (s *buildingSet) reset() {
	// The time to clear a map depends on the largest size that it ever had, so a large map is replaced.
	if s.keys == nil || len(s.keys) > 64 {
		s.keys = map[string]struct{}{}
	}
	clear(s.keys)
}

// add adds an address, and reports whether its building is new.
func (s *buildingSet) add(address string) bool {
	key := s.buffer[:0]
	for word := range strings.FieldsSeq(address) {
		start := len(key)
		key = appendCaseFolded(key, word)
		if isUnitDesignator(key[start:]) {
			key = key[:start]
			break
		}
		key = append(key, ' ')
	}
	s.buffer = key
	if _, found := s.keys[string(key)]; found {
		return false
	}
	s.keys[string(key)] = struct{}{}
	return true
}

// appendCaseFolded appends the case-folded word. It has a fast path for ASCII.
func appendCaseFolded(dst []byte, word string) []byte {
	start := len(dst)
	for _, letter := range []byte(word) {
		if letter >= utf8.RuneSelf {
			return append(dst[:start], cases.Fold().String(word)...)
		}
		if 'A' <= letter && letter <= 'Z' {
			letter += 'a' - 'A'
		}
		dst = append(dst, letter)
	}
	return dst
}

// isUnitDesignator reports whether a case-folded word starts the unit in an address, as "apt", "unit-4" and "#3" do.
func isUnitDesignator(word []byte) bool {
	end := bytes.IndexFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	if end < 0 {
		end = len(word)
	}
	switch string(word[:end]) {
	case "apt", "ste", "unit", "suite", "apartment", "dept", "rm", "room", "fl", "floor", "bldg", "building":
		return true
	}
	return word[0] == '#'
}
