package s3scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"
)

const (
	maxNesting = 16
	// maxElementBytes is more than twice an entry with the longest key, fully escaped.
	maxElementBytes = 16 << 10
)

// window is the part of a reply that is in memory.
type window [4 * maxElementBytes]byte

// xmlReader reads the plain XML that S3 servers write, many times faster than encoding/xml. It refuses
// the rest: comments, CDATA, namespace prefixes. After its first error it reads nothing more.
type xmlReader struct {
	// source is nil once it is used up.
	source io.Reader
	// window[at:end] is still to be read.
	window  *window
	at, end int
	scratch []byte
	err     error
}

// element is a start tag.
type element struct {
	name       []byte
	selfClosed bool
}

func (x *xmlReader) rest() []byte { return x.window[x.at:x.end] }

// refill brings the next element into the window whole. It overwrites the names and texts read so far.
func (x *xmlReader) refill() {
	if x.source == nil || x.end-x.at >= maxElementBytes {
		return
	}
	x.at, x.end = 0, copy(x.window[:], x.rest())
	for x.source != nil && x.end < maxElementBytes {
		n, err := x.source.Read(x.window[x.end:])
		if x.end += n; errors.Is(err, io.EOF) {
			x.source = nil
		} else if err != nil {
			x.fail("%w", err)
		}
	}
}

func (x *xmlReader) fail(format string, values ...any) {
	if x.err == nil {
		x.err = fmt.Errorf(format, values...)
	}
	x.source, x.at = nil, x.end
}

func (x *xmlReader) unexpected() {
	if x.at == x.end {
		x.cutOff()
	} else {
		x.fail("unexpected %q", x.window[x.at:min(x.end, x.at+40)])
	}
}

func (x *xmlReader) cutOff() {
	if x.source != nil {
		x.fail("an element is longer than %d bytes", maxElementBytes)
	}
	x.fail("it is cut off")
}

// peek returns the next byte, or 0 at the end.
func (x *xmlReader) peek() byte {
	if x.at == x.end {
		return 0
	}
	return x.window[x.at]
}

func (x *xmlReader) take(literal string) bool {
	if x.end-x.at < len(literal) || string(x.window[x.at:x.at+len(literal)]) != literal {
		return false
	}
	x.at += len(literal)
	return true
}

func (x *xmlReader) skipSpace() {
	for isSpace(x.peek()) {
		x.at++
	}
}

func isSpace(b byte) bool {
	return b == ' ' || b == '\n' || b == '\r' || b == '\t'
}

// until reads up to the next terminator.
func (x *xmlReader) until(terminator byte) []byte {
	length := bytes.IndexByte(x.rest(), terminator)
	if length < 0 {
		x.cutOff()
		return nil
	}
	x.at += length
	return x.window[x.at-length : x.at]
}

// root opens the document. Its name outlasts a refill.
func (x *xmlReader) root() element {
	x.refill()
	x.take("\uFEFF")
	x.skipSpace()
	if x.take("<?xml") {
		x.until('>')
		x.take(">")
	}
	x.skipSpace()
	root := x.open()
	root.name = bytes.Clone(root.name)
	return root
}

// finish makes sure that nothing follows the root.
func (x *xmlReader) finish() {
	x.refill()
	x.skipSpace()
	if x.at < x.end || x.source != nil {
		x.unexpected()
	}
}

func (x *xmlReader) open() element {
	if !x.take("<") {
		x.unexpected()
	}
	rest, length := x.rest(), 0
	for length < len(rest) && isNameByte(rest[length]) {
		length++
	}
	if x.at += length; length == 0 {
		x.unexpected()
	}
	for x.err == nil && !x.take(">") {
		switch {
		case x.take("/>"):
			return element{rest[:length], true}
		case isSpace(x.peek()):
			x.skipAttribute()
		default:
			x.unexpected()
		}
	}
	return element{rest[:length], false}
}

func isNameByte(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' || b == '-' || b == '_'
}

func (x *xmlReader) skipAttribute() {
	x.skipSpace()
	for isNameByte(x.peek()) || x.peek() == ':' {
		x.at++
	}
	for _, quote := range []string{`"`, `'`} {
		if x.take("=" + quote) {
			x.until(quote[0])
			x.take(quote)
		}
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
	if rest, n := x.rest(), len(e.name); len(rest) > n && rest[n] == '>' && bytes.Equal(rest[:n], e.name) {
		x.at += n + 1
		return true
	}
	x.unexpected()
	return false
}

// text reads the content of e and closes it. The result lasts until the next call.
func (x *xmlReader) text(e element) []byte {
	if e.selfClosed {
		return nil
	}
	raw := x.until('<')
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
	text = append(text, raw...)
	x.scratch = text
	return text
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
		x.until('<')
		if x.close(e) {
			return
		}
		x.skip(x.open(), depth+1)
	}
}
