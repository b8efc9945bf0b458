// Package wkb measures well-known binary geometries in place, without building them.
package wkb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// maxDepth is how deeply geometry collections may nest.
const maxDepth = 32

const (
	point = iota + 1
	lineString
	polygon
	multiPoint
	multiLineString
	multiPolygon
	collection
)

// The flags that extended WKB, as PostGIS and GEOS write it, sets in a type code.
const (
	flagZ    = 1 << 31
	flagM    = 1 << 30
	flagSRID = 1 << 29
)

var errTruncated = errors.New("a geometry is cut short")

// Kind is a geometry's type and its dimensions.
type Kind struct {
	code uint8
	z, m bool
}

// String returns the name that GeoParquet uses, such as "Polygon Z".
func (k Kind) String() string {
	name := [...]string{"", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"}[k.code]
	switch {
	case k.z && k.m:
		return name + " ZM"
	case k.z:
		return name + " Z"
	case k.m:
		return name + " M"
	}
	return name
}

// Box is a planar bounding box.
type Box struct{ XMin, YMin, XMax, YMax float64 }

// EmptyBox returns the box of no points.
func EmptyBox() Box { return Box{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)} }

// Empty reports whether the box holds no point.
func (b Box) Empty() bool { return b.XMin > b.XMax || b.YMin > b.YMax }

// Extend grows the box to hold another. It ignores NaN, which is how WKB spells an empty point.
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

// Shape is what Measure learns of a geometry.
type Shape struct {
	Kind Kind
	Box  Box
	// Area is planar, in the square of the coordinates' unit.
	Area float64
}

// Measure reads one geometry.
func Measure(data []byte) (Shape, error) {
	c := cursor{rest: data, box: EmptyBox()}
	kind, area := c.geometry(0)
	return Shape{Kind: kind, Box: c.box, Area: area}, c.err
}

// cursor reads zeros after its first error.
type cursor struct {
	rest      []byte
	bigEndian bool
	box       Box
	err       error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err, c.rest = err, nil
	}
}

func (c *cursor) take(size uint64) []byte {
	if size > uint64(len(c.rest)) {
		c.fail(errTruncated)
		return nil
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}

func (c *cursor) count() uint32 {
	switch data := c.take(4); {
	case data == nil:
		return 0
	case c.bigEndian:
		return binary.BigEndian.Uint32(data)
	default:
		return binary.LittleEndian.Uint32(data)
	}
}

func (c *cursor) float(data []byte) float64 {
	if c.bigEndian {
		return math.Float64frombits(binary.BigEndian.Uint64(data))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(data))
}

// header returns the kind of the next geometry and the bytes in each of its points.
func (c *cursor) header() (Kind, int) {
	order := c.take(1)
	c.bigEndian = len(order) == 1 && order[0] == 0
	code := c.count()
	if code&flagSRID != 0 {
		c.take(4)
	}
	iso := code &^ (flagZ | flagM | flagSRID)
	if c.err != nil || order[0] > 1 || iso >= 4000 || iso%1000 < point || iso%1000 > collection {
		c.fail(fmt.Errorf("geometry type %d is not one that GeoParquet allows", code))
		return Kind{}, 0
	}
	kind := Kind{code: uint8(iso % 1000), z: code&flagZ != 0 || iso/1000%2 == 1, m: code&flagM != 0 || iso >= 2000}
	stride := 16
	if kind.z {
		stride += 8
	}
	if kind.m {
		stride += 8
	}
	return kind, stride
}

func (c *cursor) geometry(depth int) (kind Kind, area float64) {
	if depth > maxDepth {
		c.fail(fmt.Errorf("a geometry nests deeper than the limit of %d", maxDepth))
	}
	switch kind, stride := c.header(); kind.code {
	case point:
		c.path(1, stride)
		return kind, 0
	case lineString:
		c.path(c.count(), stride)
		return kind, 0
	case polygon:
		for ring, rings := uint32(0), c.count(); ring < rings && c.err == nil; ring++ {
			if enclosed := c.path(c.count(), stride); ring == 0 {
				area = enclosed
			} else {
				area -= enclosed
			}
		}
		return kind, area
	default:
		for parts := c.count(); parts > 0 && c.err == nil; parts-- {
			_, part := c.geometry(depth + 1)
			area += part
		}
		return kind, area
	}
}

// path reads points and returns the area that they enclose, if they are a ring.
// It rounds step by step as GEOS does, so that near ties fall the way they do in geopandas.
func (c *cursor) path(points uint32, stride int) float64 {
	data := c.take(uint64(points) * uint64(stride))
	var sum, firstX, lastX, lastY, earlierY float64
	for i := 0; len(data) > 0; i, data = i+1, data[stride:] {
		x, y := c.float(data), c.float(data[8:])
		c.box.Extend(Box{x, y, x, y})
		if i == 0 {
			firstX = x
		} else if i > 1 {
			sum += float64((lastX - firstX) * (earlierY - y))
		}
		lastX, lastY, earlierY = x, y, lastY
	}
	return math.Abs(sum / 2)
}
