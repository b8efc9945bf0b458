package s3scan

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// lastCharacter sorts after every other.
	lastCharacter = string(unicode.MaxRune)
	maxKeyBytes   = 1024
	// pageMarks is how finely a ruler divides one page.
	pageMarks = 30
)

// ruler measures the keys ahead of a stretch by reading them as numbers, with one digit for each byte position.
// Positions at which keys do not branch have only one value, so shared text adds no distance.
type ruler struct {
	// origin is the last key listed. The digits stand for its bytes from start on.
	origin string
	start  int
	digits []digit
	// page and ahead are the lengths of the last page and of the rest of the stretch.
	page, ahead float64
}

type digit struct {
	position
	alphabet []byte
	// value is the origin's.
	value int
}

// ruler measures r against the page that ran from first to r.After.
func (s *shape) ruler(first string, r Range) ruler {
	origin, end := r.After, r.end()
	pageFork, endFork := commonLength(first, origin), commonLength(origin, end)
	m := ruler{origin: origin, start: min(pageFork, endFork)}
	behind, ahead := reading{rest: first[m.start:]}, reading{rest: end[m.start:]}
	at := positionOf(origin, m.start)
	behind.at, ahead.at = at, at
	for i := m.start; i < len(origin) && m.page < pageMarks && math.Abs(m.ahead) < math.MaxFloat32; i++ {
		d := digit{position: at, alphabet: []byte{origin[i]}}
		if i == pageFork || i == endFork || s.column(at).forks {
			d.alphabet = s.alphabet(at, origin[i])
			d.value, _ = slices.BinarySearch(d.alphabet, origin[i])
		}
		radix := float64(len(d.alphabet))
		m.page = m.page*radix + float64(d.value-behind.value(d, i > pageFork))
		m.ahead = m.ahead*radix + float64(ahead.value(d, i > endFork)-d.value)
		m.digits = append(m.digits, d)
		at = at.after(origin[i])
	}
	return m
}

// reading yields the digits of another key, whose names may be longer or shorter than the origin's.
type reading struct {
	rest string
	at   position
}

// value returns the key's digit at d. Once the key has parted from the origin, only forking positions count.
func (r *reading) value(d digit, parted bool) int {
	for r.rest != "" && r.at.before(d.position) && !strings.HasPrefix(r.rest, lastCharacter) {
		r.rest, r.at = r.rest[1:], r.at.after(r.rest[0])
	}
	if strings.HasPrefix(r.rest, lastCharacter) {
		r.rest = ""
		return len(d.alphabet)
	}
	if r.rest == "" || r.at != d.position {
		return 0
	}
	b := r.rest[0]
	r.rest, r.at = r.rest[1:], r.at.after(b)
	if parted && len(d.alphabet) == 1 {
		return 0
	}
	value, known := slices.BinarySearch(d.alphabet, b)
	if !known {
		r.rest = ""
	}
	return value
}

func (m ruler) pagesLeft() float64 {
	return max(m.ahead, 0) / max(m.page, 1)
}

// at returns a bound that lies the given share of the way ahead.
func (m ruler) at(share float64) string {
	bound := []byte(m.origin[:m.start+len(m.digits)])
	carry := math.Floor(m.ahead * share)
	for i, d := range slices.Backward(m.digits) {
		radix, sum := float64(len(d.alphabet)), carry+float64(d.value)
		bound[m.start+i] = d.alphabet[int(math.Mod(sum, radix))]
		carry = math.Floor(sum / radix)
	}
	return sendable(string(bound) + "\x80\x80\x80")
}

// end is the bound after which the range is not expected to hold keys.
func (r Range) end() string {
	if r.endsAtUntil() {
		return r.Until
	}
	return r.Prefix + lastCharacter
}

// pastAll returns a bound just after the keys that start with prefix, which may end within a character.
func pastAll(prefix string) string {
	return sendable(sendable(prefix+"\xBF\xBF\xBF") + lastCharacter)
}

// sendable returns as much of a made-up bound as S3 accepts: valid UTF-8 that XML can hold.
func sendable(bound string) string {
	for i, character := range bound {
		if character < ' ' || character >= utf8.RuneError && character <= 0xFFFF || i+utf8.RuneLen(character) > maxKeyBytes {
			return bound[:i]
		}
	}
	return bound
}
