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

const separator = " + "

func joiner(rule Rule) func(arrow.Array, groups) (arrow.Array, error) {
	return func(values arrow.Array, all groups) (arrow.Array, error) {
		format, err := frame.Formatter(values, rule.From.Type)
		if err != nil {
			return nil, err
		}
		present, builder := all.present(values), array.NewBinaryBuilder(frame.Allocator, arrow.BinaryTypes.String)
		builder.Reserve(present.count())
		builder.ReserveData(int(values.Data().SizeInBytes()))
		var joined []byte
		var seen buildings
		for group := range present.count() {
			rows := present.rows(group)
			if len(rows) == 0 {
				builder.AppendNull()
				continue
			}
			joined = joined[:0]
			seen.reset()
			for _, row := range rows {
				if text := format(int(row)); rule.Function == Join || len(rows) == 1 || seen.add(text) {
					joined = append(append(joined, separator...), text...)
				}
			}
			builder.Append(joined[len(separator):])
		}
		return array.MakeFromData(builder.NewArray().Data()), nil
	}
}

// buildings is a set of addresses less their unit, such as "APT 4".
type buildings struct {
	known map[string]struct{}
	base  []byte
}

func (b *buildings) reset() {
	// Clearing takes as long as the map was ever large.
	if b.known == nil || len(b.known) > 64 {
		b.known = map[string]struct{}{}
	}
	clear(b.known)
}

// add reports whether the address is of a new building.
func (b *buildings) add(address string) bool {
	b.base = b.base[:0]
	for word := range strings.FieldsSeq(address) {
		start := len(b.base)
		if b.base = appendFolded(b.base, word); startsUnit(b.base[start:]) {
			b.base = b.base[:start]
			break
		}
		b.base = append(b.base, ' ')
	}
	if _, known := b.known[string(b.base)]; known {
		return false
	}
	b.known[string(b.base)] = struct{}{}
	return true
}

func appendFolded(to []byte, word string) []byte {
	start := len(to)
	for _, letter := range []byte(word) {
		if letter >= utf8.RuneSelf {
			return append(to[:start], cases.Fold().String(word)...)
		}
		if 'A' <= letter && letter <= 'Z' {
			letter += 'a' - 'A'
		}
		to = append(to, letter)
	}
	return to
}

func startsUnit(folded []byte) bool {
	end := bytes.IndexFunc(folded, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	if end < 0 {
		end = len(folded)
	}
	switch string(folded[:end]) {
	case "apt", "ste", "unit", "suite", "apartment", "dept", "rm", "room", "fl", "floor", "bldg", "building":
		return true
	}
	return folded[0] == '#'
}
