package s3scan

import (
	"math"
	"slices"
	"strings"
)

// minPageDistance sets the precision: digits are added until the last page is at least this many units long.
const minPageDistance = 30

// keyInterpolator measures distances between keys, and computes the key that lies at a given distance.
//
// It reads a key as a mixed-radix number with one digit for each byte. The radix of a digit is the number of
// different bytes expected at that position. In "tile-0042/", for example, each of the four figures might have
// radix 10. The other bytes never vary, so they have radix 1 and add no distance.
type keyInterpolator struct {
	// origin is the last key listed. Distances are measured from it.
	origin string
	// start is the index in origin of the first digit. The bytes before it are the same in all keys concerned.
	start  int
	digits []digit
	// pageDistance is the distance from the first key of the last page to origin.
	pageDistance float64
	// endDistance is the distance from origin to the end of the segment.
	endDistance float64
}

// digit is one byte of the origin.
type digit struct {
	position position
	// alphabet holds the sorted bytes that are expected at the position. Its length is the radix.
	alphabet []byte
	// value is the index of the origin's byte in alphabet.
	value int
}

// newKeyInterpolator measures the remaining range, and the last page, which ran from pageStart to remaining.After.
func newKeyInterpolator(stats *keyStats, pageStart string, remaining Range) keyInterpolator {
	origin := remaining.After
	end := remaining.end()
	pageDiffersAt := commonPrefixLength(pageStart, origin)
	endDiffersAt := commonPrefixLength(origin, end)
	k := keyInterpolator{origin: origin, start: min(pageDiffersAt, endDiffersAt)}

	pos := positionOf(origin, k.start)
	pageDigits := digitReader{unread: pageStart[k.start:], position: pos}
	endDigits := digitReader{unread: end[k.start:], position: pos}
	for i := k.start; i < len(origin) && k.needsMoreDigits(); i++ {
		d := digit{position: pos, alphabet: []byte{origin[i]}}
		if i == pageDiffersAt || i == endDiffersAt || stats.at(pos).branches {
			d.alphabet = stats.alphabet(pos, origin[i])
			d.value, _ = slices.BinarySearch(d.alphabet, origin[i])
		}
		radix := float64(len(d.alphabet))
		k.pageDistance = k.pageDistance*radix + float64(d.value-pageDigits.read(d, i > pageDiffersAt))
		k.endDistance = k.endDistance*radix + float64(endDigits.read(d, i > endDiffersAt)-d.value)
		k.digits = append(k.digits, d)
		pos = pos.next(origin[i])
	}
	return k
}

// needsMoreDigits reports whether the precision is still too low, and the distances are far from overflowing.
func (k *keyInterpolator) needsMoreDigits() bool {
	return k.pageDistance < minPageDistance && math.Abs(k.endDistance) < math.MaxFloat32
}

// pagesLeft estimates the pages up to the end of the segment, assuming that its keys are as dense as in the last page.
func (k *keyInterpolator) pagesLeft() float64 {
	return max(k.endDistance, 0) / max(k.pageDistance, 1)
}

// boundAt returns the bound that lies the given fraction of the way from the origin to the end of the segment.
func (k *keyInterpolator) boundAt(fraction float64) string {
	bound := []byte(k.origin[:k.start+len(k.digits)])
	// Add the distance to the origin as in long addition, starting with the last digit.
	carry := math.Floor(k.endDistance * fraction)
	for i, d := range slices.Backward(k.digits) {
		radix := float64(len(d.alphabet))
		sum := carry + float64(d.value)
		bound[k.start+i] = d.alphabet[int(math.Mod(sum, radix))]
		carry = math.Floor(sum / radix)
	}
	return validBound(string(bound) + lowestContinuation)
}

// digitReader reads another key in the origin's number system. The words of that key may be longer or shorter
// than the origin's, so its bytes are matched to digits by position and not by index.
type digitReader struct {
	unread string
	// position is the position of the first unread byte.
	position position
}

// read returns the key's value for the digit d. The caller sets diverged if the key differs from the origin
// at an earlier digit. From then on, digits of radix 1 are ignored.
func (r *digitReader) read(d digit, diverged bool) int {
	for r.unread != "" && r.position.before(d.position) && !r.atLastCharacter() {
		r.readByte()
	}
	if r.atLastCharacter() {
		// The key marks the end of a prefix, so it sorts after every byte of the alphabet.
		r.unread = ""
		return len(d.alphabet)
	}
	if r.unread == "" || r.position != d.position {
		return 0
	}
	b := r.readByte()
	if diverged && len(d.alphabet) == 1 {
		return 0
	}
	value, inAlphabet := slices.BinarySearch(d.alphabet, b)
	if !inAlphabet {
		// The key lies between two values of this digit, so its later digits mean nothing.
		r.unread = ""
	}
	return value
}

func (r *digitReader) readByte() byte {
	b := r.unread[0]
	r.unread = r.unread[1:]
	r.position = r.position.next(b)
	return b
}

func (r *digitReader) atLastCharacter() bool { return strings.HasPrefix(r.unread, lastCharacter) }
