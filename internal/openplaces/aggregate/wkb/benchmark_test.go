package wkb

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twpayne/go-geom"
	geomwkb "github.com/twpayne/go-geom/encoding/wkb"
)

// footprints returns polygons of 4 to 19 corners, like the outlines of buildings and parcels.
func footprints(count int) [][]byte {
	random := rand.New(rand.NewPCG(1, 1))
	polygons := make([][]byte, count)
	for i := range polygons {
		centerX := -80 + random.Float64()
		centerY := 35 + random.Float64()
		corners := 4 + random.IntN(16)
		var ring []float64
		for corner := range corners + 1 {
			sin, cos := math.Sincos(2 * math.Pi * float64(corner%corners) / float64(corners))
			ring = append(ring, centerX+cos/1e4, centerY+sin/1e4)
		}
		polygons[i] = encode(little, polygon, 1, corners+1, ring)
	}
	return polygons
}

// BenchmarkMeasure compares Measure with go-geom, which has to build a geometry to find its bounding box and area.
func BenchmarkMeasure(b *testing.B) {
	polygons := footprints(10_000)
	run := func(name string, measure func(data []byte) (Shape, error)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, data := range polygons {
					if _, err := measure(data); err != nil {
						require.NoError(b, err)
					}
				}
			}
		})
	}
	run("ours", Measure)
	run("go-geom", func(data []byte) (Shape, error) {
		geometry, err := geomwkb.Unmarshal(data)
		if err != nil {
			return Shape{}, err
		}
		bounds := geometry.Bounds()
		box := Box{bounds.Min(0), bounds.Min(1), bounds.Max(0), bounds.Max(1)}
		return Shape{Box: box, Area: geometry.(*geom.Polygon).Area()}, nil
	})
}
