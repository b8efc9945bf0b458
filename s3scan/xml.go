package s3scan

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"
)

const maxNesting = 16

// xmlReader reads the plain XML that S3 servers write, many times faster than encoding/xml. It refuses
// the rest: comments, CDATA, namespace prefixes. After its first error it reads nothing more.
type xmlReader struct {
	rest    []byte
	scratch []byte
	err     error
}

// element is a start tag.
type element struct {
	name       []byte
	selfClosed bool
}

func (x *xmlReader) fail(format string, values ...any) {
	if x.err == nil {
		x.err = fmt.Errorf(format, values...)
	}
	x.rest = nil
}

func (x *xmlReader) unexpected() {
	if len(x.rest) == 0 {
		x.fail("it is cut off")
	} else {
		x.fail("unexpected %q", x.rest[:min(len(x.rest), 40)])
	}
}

func (x *xmlReader) take(literal string) bool {
	if len(x.rest) < len(literal) || string(x.rest[:len(literal)]) != literal {
		return false
	}
	x.rest = x.rest[len(literal):]
	return true
}

func (x *xmlReader) skipSpace() {
	for len(x.rest) > 0 && (x.rest[0] == ' ' || x.rest[0] == '\n' || x.rest[0] == '\r' || x.rest[0] == '\t') {
		x.rest = x.rest[1:]
	}
}

// skipPast reads through the next terminator.
func (x *xmlReader) skipPast(terminator string) {
	_, rest, found := bytes.Cut(x.rest, []byte(terminator))
	if x.rest = rest; !found {
		x.unexpected()
	}
}

func (x *xmlReader) root() element {
	x.take(byteOrderMark)
	x.skipSpace()
	if x.take("<?xml") {
		x.skipPast("?>")
	}
	x.skipSpace()
	return x.open()
}

func (x *xmlReader) open() element {
	if !x.take("<") {
		x.unexpected()
	}
	length := 0
	for length < len(x.rest) && isNameByte(x.rest[length]) {
		length++
	}
	if length == 0 {
		x.unexpected()
	}
	name := x.rest[:length]
	x.rest = x.rest[length:]
	for x.err == nil && !x.take(">") {
		switch {
		case x.take("/>"):
			return element{name, true}
		case x.take(" "), x.take("\n"), x.take("\t"), x.take("\r"):
			x.skipAttribute()
		default:
			x.unexpected()
		}
	}
	return element{name, false}
}

func isNameByte(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' || b == '-' || b == '_'
}

func (x *xmlReader) skipAttribute() {
	for len(x.rest) > 0 && (isNameByte(x.rest[0]) || x.rest[0] == ':') {
		x.rest = x.rest[1:]
	}
	if x.take(`="`) {
		x.skipPast(`"`)
	} else if x.take(`='`) {
		x.skipPast(`'`)
	}
}

// child opens the next element inside parent, or closes parent.
func (x *xmlReader) child(parent element) (element, bool) {
	if parent.selfClosed {
		return element{}, false
	}
	x.skipSpace()
	if x.close(parent) {
		return element{}, false
	}
	child := x.open()
	return child, x.err == nil
}

func (x *xmlReader) close(e element) bool {
	if !x.take("</") {
		return false
	}
	if x.take(string(e.name)) && x.take(">") {
		return true
	}
	x.unexpected()
	return false
}

// rawText reads up to the next tag.
func (x *xmlReader) rawText() []byte {
	end := bytes.IndexByte(x.rest, '<')
	if end < 0 {
		x.fail("it is cut off")
		return nil
	}
	raw := x.rest[:end]
	x.rest = x.rest[end:]
	return raw
}

// text reads the content of e and closes it. The result lasts until the next call.
func (x *xmlReader) text(e element) []byte {
	if e.selfClosed {
		return nil
	}
	raw := x.rawText()
	if !x.close(e) {
		x.unexpected()
	}
	if bytes.IndexByte(raw, '\r') >= 0 {
		x.fail("a bare carriage return in %s, which XML would read as a line feed", e.name)
	}
	return x.unescape(raw)
}

func (x *xmlReader) unescape(raw []byte) []byte {
	start := bytes.IndexByte(raw, '&')
	if start < 0 {
		return raw
	}
	text := x.scratch[:0]
	for ; start >= 0; start = bytes.IndexByte(raw, '&') {
		length := bytes.IndexByte(raw[start:], ';')
		character := utf8.MaxRune + 1
		if length > 0 {
			character = entity(raw[start+1 : start+length])
		}
		if !utf8.ValidRune(character) {
			x.fail("a broken entity in %q", raw)
			return nil
		}
		text = utf8.AppendRune(append(text, raw[:start]...), character)
		raw = raw[start+length+1:]
	}
	x.scratch = append(text, raw...)
	return x.scratch
}

// entity returns an invalid rune for a name that XML does not define.
func entity(name []byte) rune {
	switch string(name) {
	case "quot", "#34":
		return '"'
	case "amp":
		return '&'
	case "apos":
		return '\''
	case "lt":
		return '<'
	case "gt":
		return '>'
	}
	digits, numeric := bytes.CutPrefix(name, []byte("#"))
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	code, err := strconv.ParseUint(string(digits), base, 31)
	if !numeric || err != nil {
		return -1
	}
	return rune(code)
}

// skip reads past e, whatever it holds.
func (x *xmlReader) skip(e element, depth int) {
	if depth > maxNesting {
		x.fail("elements are nested more than %d deep", maxNesting)
	}
	for !e.selfClosed && x.err == nil {
		x.rawText()
		if x.close(e) {
			return
		}
		x.skip(x.open(), depth+1)
	}
}
