package frame

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/wkb"
)

// Geometry is the column that openplaces looks for.
const Geometry = "geometry"

const (
	geoKey     = "geo"
	geoVersion = "1.1.0"
	// BoxColumn is the name that openplaces' spatial filter takes for granted.
	BoxColumn = "bbox"
	// lonLat is the CRS of a column that names none.
	lonLat = "OGC:CRS84"
)

var corners = []string{"xmin", "ymin", "xmax", "ymax"}

// Geo is what a column's coordinates mean.
type Geo struct {
	// CRS is PROJJSON, or null where it is unknown. If it is absent, coordinates are longitude and latitude.
	CRS   json.RawMessage `json:"crs,omitempty"`
	Edges string          `json:"edges,omitempty"`
	Epoch float64         `json:"epoch,omitempty"`
}

// geoFile is the GeoParquet footer entry.
type geoFile struct {
	Version string               `json:"version"`
	Primary string               `json:"primary_column"`
	Columns map[string]geoColumn `json:"columns"`
}

type geoColumn struct {
	Encoding string `json:"encoding"`
	Geo
	Types    []string     `json:"geometry_types"`
	Box      []float64    `json:"bbox,omitempty"`
	Covering *geoCovering `json:"covering,omitempty"`
}

type geoCovering struct {
	// Box holds the path to the field of each corner.
	Box map[string][]string `json:"bbox"`
}

// applyGeo marks the geometry columns and drops their bounding boxes, which are derived.
func (s *Schema) applyGeo(text string) error {
	var entry geoFile
	if err := json.Unmarshal([]byte(text), &entry); err != nil {
		return err
	}
	for name, described := range entry.Columns {
		i := Position(s.Columns, name)
		if i < 0 {
			continue
		}
		column := &s.Columns[i]
		if column.Type.ID() == arrow.NULL {
			column.Type = arrow.BinaryTypes.Binary
		}
		if !strings.EqualFold(described.Encoding, "WKB") || column.Storage().ID() != arrow.BINARY {
			return fmt.Errorf("column %q has the geometry encoding %q: save it as WKB", name, described.Encoding)
		}
		column.Geo = &described.Geo
		if described.Covering != nil && len(described.Covering.Box["xmin"]) > 1 {
			*s = s.Without(described.Covering.Box["xmin"][0])
		}
	}
	return nil
}

// code returns the authority's code for the CRS, or "" if it has none.
func (g *Geo) code() string {
	var crs struct {
		ID struct {
			Authority string          `json:"authority"`
			Code      json.RawMessage `json:"code"`
		} `json:"id"`
	}
	switch {
	case len(g.CRS) == 0:
		return lonLat
	case json.Unmarshal(g.CRS, &crs) != nil || crs.ID.Authority == "":
		return ""
	}
	return crs.ID.Authority + ":" + strings.Trim(string(crs.ID.Code), `"`)
}

// same compares by code where it can, since each release of PROJ spells a CRS differently.
func (g *Geo) same(other *Geo) bool {
	if cmp.Or(g.Edges, "planar") != cmp.Or(other.Edges, "planar") || g.Epoch != other.Epoch {
		return false
	}
	// The two differ only in axis order, which GeoParquet fixes as x, y.
	geographic := []string{"EPSG:4326", lonLat}
	if a, b := g.code(), other.code(); a != "" || b != "" {
		return a == b || slices.Contains(geographic, a) && slices.Contains(geographic, b)
	}
	var a, b map[string]any
	if json.Unmarshal(g.CRS, &a) != nil || json.Unmarshal(other.CRS, &b) != nil {
		return string(g.CRS) == string(other.CRS)
	}
	delete(a, "$schema")
	delete(b, "$schema")
	return reflect.DeepEqual(a, b)
}

func (g *Geo) String() string {
	name := cmp.Or(g.code(), "a custom CRS")
	if string(g.CRS) == "null" {
		name = "an unknown CRS"
	}
	if g.Edges == "spherical" {
		name += " with spherical edges"
	}
	if g.Epoch != 0 {
		name += fmt.Sprint(" at epoch ", g.Epoch)
	}
	return "geometry in " + name
}

// extent sums up the geometries of a column.
type extent struct {
	box   wkb.Box
	kinds map[wkb.Kind]bool
}

func newExtent() *extent { return &extent{box: wkb.EmptyBox(), kinds: map[wkb.Kind]bool{}} }

func (e *extent) add(other *extent) {
	e.box.Extend(other.box)
	maps.Copy(e.kinds, other.kinds)
}

// measure adds geometries to the extent, and returns the bounding box of each.
func (e *extent) measure(geometries *array.Binary) (arrow.Array, error) {
	var sides [4][]float64
	for i := range sides {
		sides[i] = make([]float64, geometries.Len())
	}
	var last wkb.Kind
	bounded := NewBitmap(int64(geometries.Len()))
	for row := range geometries.Len() {
		if geometries.IsNull(row) {
			continue
		}
		shape, err := wkb.Measure(geometries.Value(row))
		if err != nil {
			return nil, err
		}
		if shape.Kind != last {
			last, e.kinds[shape.Kind] = shape.Kind, true
		}
		e.box.Extend(shape.Box)
		if box := shape.Box; !box.Empty() {
			bounded.Set(int64(row))
			sides[0][row], sides[1][row], sides[2][row], sides[3][row] = box.XMin, box.YMin, box.XMax, box.YMax
		}
	}
	fields := make([]arrow.Array, len(sides))
	for i := range sides {
		fields[i] = FromSlice(arrow.PrimitiveTypes.Float64, sides[i], func(row int) bool { return bounded.Has(int64(row)) })
	}
	bitmap, nulls := validity(geometries.Len(), geometries.IsValid)
	return array.NewStructArrayWithFieldsAndNulls(fields, boxField().Type.(*arrow.StructType).Fields(), bitmap, nulls, 0)
}

func boxField() arrow.Field {
	var fields []arrow.Field
	for _, corner := range corners {
		fields = append(fields, arrow.Field{Name: corner, Type: arrow.PrimitiveTypes.Float64, Nullable: true})
	}
	return arrow.Field{Name: BoxColumn, Type: arrow.StructOf(fields...), Nullable: true}
}

// primary returns the position of the main geometry column, or -1.
func (s Schema) primary() int {
	if i := Position(s.Columns, Geometry); i >= 0 && s.Columns[i].Geo != nil {
		return i
	}
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Geo != nil })
}

// Primary returns the main geometry column.
func (s Schema) PrimaryGeometry() (Column, bool) {
	if i := s.primary(); i >= 0 {
		return s.Columns[i], true
	}
	return Column{}, false
}

// covered reports whether a file of this schema gets a column of bounding boxes.
func (s Schema) covered() bool { return s.primary() >= 0 && !s.GeometryInSidecar && !s.Has(BoxColumn) }

// geoEntry returns the footer entry, given the extent of each geometry column by its position.
func (s Schema) geoEntry(extents map[int]*extent) (string, error) {
	entry := geoFile{Version: geoVersion, Primary: s.Columns[s.primary()].Name, Columns: map[string]geoColumn{}}
	for i, extent := range extents {
		described := geoColumn{Encoding: "WKB", Geo: *s.Columns[i].Geo, Types: []string{}}
		for kind := range extent.kinds {
			described.Types = append(described.Types, kind.String())
		}
		slices.Sort(described.Types)
		box := []float64{extent.box.XMin, extent.box.YMin, extent.box.XMax, extent.box.YMax}
		if !slices.ContainsFunc(box, func(side float64) bool { return math.IsInf(side, 0) }) {
			described.Box = box
		}
		if i == s.primary() && s.covered() {
			described.Covering = &geoCovering{Box: map[string][]string{}}
			for _, corner := range corners {
				described.Covering.Box[corner] = []string{BoxColumn, corner}
			}
		}
		entry.Columns[s.Columns[i].Name] = described
	}
	text, err := json.Marshal(entry)
	return string(text), err
}
