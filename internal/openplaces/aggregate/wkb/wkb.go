// Package wkb computes the type, bounding box and area of a geometry in well-known binary (WKB), without allocating.
//
// It reads both ISO WKB and extended WKB. BenchmarkMeasure compares it with go-geom, which builds each geometry first.
package wkb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// maxDepth limits how deeply geometry collections can be nested.
const maxDepth = 32

// The type codes of two-dimensional geometries. ISO WKB adds 1000 for Z, 2000 for M and 3000 for both.
const (
	point = iota + 1
	lineString
	polygon
	multiPoint
	multiLineString
	multiPolygon
	collection
)

var typeNames = [...]string{
	point:           "Point",
	lineString:      "LineString",
	polygon:         "Polygon",
	multiPoint:      "MultiPoint",
	multiLineString: "MultiLineString",
	multiPolygon:    "MultiPolygon",
	collection:      "GeometryCollection",
}

// The flags that extended WKB, which PostGIS and GEOS write, sets in a type code.
const (
	flagZ    = 1 << 31
	flagM    = 1 << 30
	flagSRID = 1 << 29
)

var errTruncated = errors.New("a geometry is truncated")

// Kind is a geometry's type and its dimensions.
type Kind struct {
	code       uint8
	hasZ, hasM bool
}

// String returns the name that GeoParquet uses, such as "Polygon Z".
func (k Kind) String() string {
	name := typeNames[k.code]
	switch {
	case k.hasZ && k.hasM:
		return name + " ZM"
	case k.hasZ:
		return name + " Z"
	case k.hasM:
		return name + " M"
	}
	return name
}

// pointBytes returns the encoded size of one point.
func (k Kind) pointBytes() int {
	size := 16
	if k.hasZ {
		size += 8
	}
	if k.hasM {
		size += 8
	}
	return size
}

// Box is a planar bounding box.
type Box struct{ XMin, YMin, XMax, YMax float64 }

// EmptyBox returns a box that contains no point.
func EmptyBox() Box { return Box{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)} }

// Empty reports whether the box contains no point.
func (b Box) Empty() bool { return b.XMin > b.XMax || b.YMin > b.YMax }

// Extend grows the box to contain another. It ignores NaN coordinates, with which WKB encodes an empty point.
func (b *Box) Extend(other Box) {
	if other.XMin < b.XMin {
		b.XMin = other.XMin
	}
	if other.YMin < b.YMin {
		b.YMin = other.YMin
	}
	if other.XMax > b.XMax {
		b.XMax = other.XMax
	}
	if other.YMax > b.YMax {
		b.YMax = other.YMax
	}
}

// Shape is the result of Measure.
type Shape struct {
	Kind Kind
	Box  Box
	// Area is planar, in the square of the coordinates' unit.
	Area float64
}

// Measure parses one geometry.
func Measure(data []byte) (Shape, error) {
	p := parser{rest: data, box: EmptyBox()}
	kind, area := p.readGeometry(0)
	return Shape{Kind: kind, Box: p.box, Area: area}, p.err
}

// parser reads a geometry, and extends box with each point. It keeps its first error, after which every read returns zero.
type parser struct {
	rest      []byte
	bigEndian bool
	box       Box
	err       error
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
		p.rest = nil
	}
}

func (p *parser) readBytes(size uint64) []byte {
	if size > uint64(len(p.rest)) {
		p.fail(errTruncated)
		return nil
	}
	data := p.rest[:size]
	p.rest = p.rest[size:]
	return data
}

func (p *parser) readUint32() uint32 {
	switch data := p.readBytes(4); {
	case data == nil:
		return 0
	case p.bigEndian:
		return binary.BigEndian.Uint32(data)
	default:
		return binary.LittleEndian.Uint32(data)
	}
}

func (p *parser) decodeFloat(data []byte) float64 {
	if p.bigEndian {
		return math.Float64frombits(binary.BigEndian.Uint64(data))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(data))
}

// readHeader reads the byte order and the type of the next geometry.
func (p *parser) readHeader() Kind {
	byteOrder := p.readBytes(1)
	p.bigEndian = len(byteOrder) == 1 && byteOrder[0] == 0
	code := p.readUint32()
	if code&flagSRID != 0 {
		p.readBytes(4)
	}
	if p.err != nil {
		return Kind{}
	}
	isoCode := code &^ (flagZ | flagM | flagSRID)
	dimensions := isoCode / 1000
	baseType := isoCode % 1000
	knownType := dimensions <= 3 && baseType >= point && baseType <= collection
	if byteOrder[0] > 1 || !knownType {
		p.fail(fmt.Errorf("geometry type %d is not one that GeoParquet allows", code))
		return Kind{}
	}
	return Kind{
		code: uint8(baseType),
		hasZ: code&flagZ != 0 || dimensions == 1 || dimensions == 3,
		hasM: code&flagM != 0 || dimensions >= 2,
	}
}

func (p *parser) readGeometry(depth int) (kind Kind, area float64) {
	if depth > maxDepth {
		p.fail(fmt.Errorf("a geometry nests deeper than the limit of %d", maxDepth))
	}
	kind = p.readHeader()
	switch kind.code {
	case point:
		p.readPoints(1, kind.pointBytes())
	case lineString:
		p.readPoints(p.readUint32(), kind.pointBytes())
	case polygon:
		// The first ring is the outline, and the other rings are holes.
		rings := p.readUint32()
		for ring := uint32(0); ring < rings && p.err == nil; ring++ {
			ringArea := p.readPoints(p.readUint32(), kind.pointBytes())
			if ring == 0 {
				area = ringArea
			} else {
				area -= ringArea
			}
		}
	default:
		for parts := p.readUint32(); parts > 0 && p.err == nil; parts-- {
			_, partArea := p.readGeometry(depth + 1)
			area += partArea
		}
	}
	return kind, area
}

// readPoints reads a sequence of points. If they form a ring, the result is its area.
// The arithmetic rounds at the same steps as GEOS, so that nearly equal areas compare as they do in geopandas.
func (p *parser) readPoints(count uint32, pointBytes int) float64 {
	data := p.readBytes(uint64(count) * uint64(pointBytes))
	var sum, firstX, previousX, previousY, secondPreviousY float64
	for i := 0; len(data) > 0; i++ {
		x := p.decodeFloat(data)
		y := p.decodeFloat(data[8:])
		data = data[pointBytes:]
		p.box.Extend(Box{x, y, x, y})
		if i == 0 {
			firstX = x
		} else if i > 1 {
			// The conversion keeps the compiler from fusing the multiplication with the addition.
			sum += float64((previousX - firstX) * (secondPreviousY - y))
		}
		secondPreviousY = previousY
		previousX = x
		previousY = y
	}
	return math.Abs(sum / 2)
}
