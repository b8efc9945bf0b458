package wkb

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// encode writes a type code, then counts (int), coordinates ([]float64) and nested geometries ([]byte).
func encode(order binary.ByteOrder, code uint32, parts ...any) []byte {
	data := []byte{1}
	if order == binary.BigEndian {
		data[0] = 0
	}
	for _, part := range append([]any{code}, parts...) {
		if count, ok := part.(int); ok {
			part = uint32(count)
		}
		data, _ = binary.Append(data, order, part)
	}
	return data
}

var (
	little   = binary.LittleEndian
	big      = binary.BigEndian
	withHole = encode(little, polygon, 2, 5, []float64{0, 0, 4, 0, 4, 4, 0, 4, 0, 0}, 4, []float64{1, 1, 1, 2, 3, 1, 1, 1})
	withZ    = encode(big, 1000+polygon, 1, 4, []float64{-2, 0, 9, 0, 1, 9, 0, 0, 9, -2, 0, 9})
)

func TestMeasure(t *testing.T) {
	for _, c := range []struct {
		data []byte
		kind string
		box  Box
		area float64
	}{
		{withHole, "Polygon", Box{0, 0, 4, 4}, 15},
		{withZ, "Polygon Z", Box{-2, 0, 0, 1}, 1},
		{encode(little, collection, 2, withZ, withHole), "GeometryCollection", Box{-2, 0, 4, 4}, 16},
		{encode(little, lineString, 4, []float64{0, 0, 1, 0, 1, 1, 0, 0}), "LineString", Box{0, 0, 1, 1}, 0},
		{encode(little, flagZ|flagSRID|point, 4326, []float64{1, 2, 3}), "Point Z", Box{1, 2, 1, 2}, 0},
		{encode(little, point, []float64{math.NaN(), math.NaN()}), "Point", EmptyBox(), 0},
		{encode(little, multiPolygon, 0), "MultiPolygon", EmptyBox(), 0},
	} {
		shape, err := Measure(c.data)
		require.NoError(t, err)
		assert.Equal(t, c.kind, shape.Kind.String())
		assert.Equal(t, c.box, shape.Box)
		assert.Equal(t, c.area, shape.Area)
	}
}

func TestMeasure_Damaged(t *testing.T) {
	for size := range withHole {
		_, err := Measure(withHole[:size])
		assert.Error(t, err)
	}
	_, err := Measure(encode(little, polygon, math.MaxInt32))
	assert.ErrorIs(t, err, errTruncated)
	_, err = Measure(bytes.Repeat(encode(little, collection, 1), 1000))
	assert.ErrorContains(t, err, "limit of 32")
}

func FuzzMeasure(f *testing.F) {
	f.Add(encode(little, collection, 2, withZ, withHole))
	f.Fuzz(func(t *testing.T, data []byte) {
		if shape, err := Measure(data); err == nil {
			assert.NotEmpty(t, shape.Kind.String())
		}
	})
}
