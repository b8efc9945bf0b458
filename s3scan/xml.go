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
	// maxElementBytes is more than twice the size of an entry with the longest key, fully escaped.
	maxElementBytes = 16 << 10
)

// window is the part of a reply that is in memory.
type window [4 * maxElementBytes]byte

// xmlReader reads the subset of XML that S3 servers write, many times faster than encoding/xml. Comments, CDATA and
// namespace prefixes are errors. After the first error, all methods behave as if the input had ended,
// so a caller needs to check err only once.
type xmlReader struct {
	// source is nil after its end or an error.
	source io.Reader
	// window[pos:end] is buffered and not read yet.
	window   *window
	pos, end int
	// unescaped is the reused buffer for text that contains entities.
	unescaped []byte
	err       error
}

// element is a start tag.
type element struct {
	name       []byte
	selfClosed bool
}

func (x *xmlReader) unread() []byte { return x.window[x.pos:x.end] }

// refill makes sure that the next element is completely in the window. It overwrites the names and texts read so far.
func (x *xmlReader) refill() {
	if x.source == nil || x.end-x.pos >= maxElementBytes {
		return
	}
	x.end = copy(x.window[:], x.unread())
	x.pos = 0
	for x.source != nil && x.end < maxElementBytes {
		n, err := x.source.Read(x.window[x.end:])
		x.end += n
		if errors.Is(err, io.EOF) {
			x.source = nil
		} else if err != nil {
			x.fail("%w", err)
		}
	}
}

// fail records the first error and discards the remaining input.
func (x *xmlReader) fail(format string, values ...any) {
	if x.err == nil {
		x.err = fmt.Errorf(format, values...)
	}
	x.source = nil
	x.pos = x.end
}

func (x *xmlReader) failUnexpected() {
	if x.pos == x.end {
		x.failTruncated()
	} else {
		x.fail("unexpected %q", x.window[x.pos:min(x.end, x.pos+40)])
	}
}

func (x *xmlReader) failTruncated() {
	if x.source != nil {
		x.fail("an element is longer than %d bytes", maxElementBytes)
	}
	x.fail("it is cut off")
}

// peek returns the next byte, or 0 at the end.
func (x *xmlReader) peek() byte {
	if x.pos == x.end {
		return 0
	}
	return x.window[x.pos]
}

// consume skips literal if it comes next, and reports whether it did.
func (x *xmlReader) consume(literal string) bool {
	if x.end-x.pos < len(literal) || string(x.window[x.pos:x.pos+len(literal)]) != literal {
		return false
	}
	x.pos += len(literal)
	return true
}

func (x *xmlReader) skipSpace() {
	for isSpace(x.peek()) {
		x.pos++
	}
}

func isSpace(b byte) bool {
	return b == ' ' || b == '\n' || b == '\r' || b == '\t'
}

// readUntil returns the bytes before the next terminator, and leaves the terminator unread.
func (x *xmlReader) readUntil(terminator byte) []byte {
	length := bytes.IndexByte(x.unread(), terminator)
	if length < 0 {
		x.failTruncated()
		return nil
	}
	x.pos += length
	return x.window[x.pos-length : x.pos]
}

// openRoot reads the start of the document and the root's start tag. The root's name stays valid after a refill.
func (x *xmlReader) openRoot() element {
	x.refill()
	x.consume("\uFEFF")
	x.skipSpace()
	if x.consume("<?xml") {
		x.readUntil('>')
		x.consume(">")
	}
	x.skipSpace()
	root := x.openTag()
	root.name = bytes.Clone(root.name)
	return root
}

// expectEOF fails if anything but white space follows the root.
func (x *xmlReader) expectEOF() {
	x.refill()
	x.skipSpace()
	if x.pos < x.end || x.source != nil {
		x.failUnexpected()
	}
}

// openTag reads a start tag and skips its attributes.
func (x *xmlReader) openTag() element {
	if !x.consume("<") {
		x.failUnexpected()
	}
	unread := x.unread()
	length := 0
	for length < len(unread) && isNameByte(unread[length]) {
		length++
	}
	x.pos += length
	if length == 0 {
		x.failUnexpected()
	}
	for x.err == nil && !x.consume(">") {
		switch {
		case x.consume("/>"):
			return element{name: unread[:length], selfClosed: true}
		case isSpace(x.peek()):
			x.skipAttribute()
		default:
			x.failUnexpected()
		}
	}
	return element{name: unread[:length]}
}

func isNameByte(b byte) bool {
	lowerCase := b | 0x20
	if lowerCase >= 'a' && lowerCase <= 'z' {
		return true
	}
	return (b >= '0' && b <= '9') || b == '-' || b == '_'
}

func (x *xmlReader) skipAttribute() {
	x.skipSpace()
	for isNameByte(x.peek()) || x.peek() == ':' {
		x.pos++
	}
	for _, quote := range []string{`"`, `'`} {
		if x.consume("=" + quote) {
			x.readUntil(quote[0])
			x.consume(quote)
		}
	}
}

// nextChild reads the start tag of the next element in parent.
// If there are no more elements, it reads the end tag of parent and returns false.
func (x *xmlReader) nextChild(parent element) (element, bool) {
	if parent.selfClosed {
		return element{}, false
	}
	x.skipSpace()
	if x.closeTag(parent) {
		return element{}, false
	}
	child := x.openTag()
	return child, x.err == nil
}

// closeTag reads the element's end tag if that comes next, and reports whether it did. Any other end tag is an error.
func (x *xmlReader) closeTag(tag element) bool {
	if !x.consume("</") {
		return false
	}
	unread := x.unread()
	length := len(tag.name)
	if len(unread) > length && unread[length] == '>' && bytes.Equal(unread[:length], tag.name) {
		x.pos += length + 1
		return true
	}
	x.failUnexpected()
	return false
}

// text reads an element's content and end tag. The result is valid until the next call.
func (x *xmlReader) text(tag element) []byte {
	if tag.selfClosed {
		return nil
	}
	raw := x.readUntil('<')
	if !x.closeTag(tag) {
		x.failUnexpected()
	}
	if bytes.IndexByte(raw, '\r') >= 0 {
		x.fail("a bare carriage return in %s, which XML would read as a line feed", tag.name)
	}
	return x.unescape(raw)
}

func (x *xmlReader) unescape(raw []byte) []byte {
	start := bytes.IndexByte(raw, '&')
	if start < 0 {
		return raw
	}
	text := x.unescaped[:0]
	for ; start >= 0; start = bytes.IndexByte(raw, '&') {
		length := bytes.IndexByte(raw[start:], ';')
		character := utf8.MaxRune + 1
		if length > 0 {
			character = decodeEntity(raw[start+1 : start+length])
		}
		if !utf8.ValidRune(character) {
			x.fail("a broken entity in %q", raw)
			return nil
		}
		text = utf8.AppendRune(append(text, raw[:start]...), character)
		raw = raw[start+length+1:]
	}
	text = append(text, raw...)
	x.unescaped = text
	return text
}

// decodeEntity returns the character for an entity such as "amp" or "#x41", or an invalid rune if XML defines none.
func decodeEntity(name []byte) rune {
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
		digits = hex
		base = 16
	}
	code, err := strconv.ParseUint(string(digits), base, 31)
	if !numeric || err != nil {
		return -1
	}
	return rune(code)
}

// skip reads past an element's content and end tag.
func (x *xmlReader) skip(tag element, depth int) {
	if depth > maxNesting {
		x.fail("elements are nested more than %d deep", maxNesting)
	}
	for !tag.selfClosed && x.err == nil {
		x.readUntil('<')
		if x.closeTag(tag) {
			return
		}
		x.skip(x.openTag(), depth+1)
	}
}
