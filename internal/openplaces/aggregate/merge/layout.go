package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
	"scrubber/internal/openplaces/aggregate/table"
)

// layout decides on the output's files. Its schema starts with the columns of the merged schema.
// Repeated, if not nil, marks the rows that the sidecars leave out.
func (r *run) layout(ctx context.Context) (layout table.OutputSpec, repeated frame.Bitmap, err error) {
	layout.Schema = r.schema
	add := func(column frame.Column, name string) {
		column.Name = name
		layout.Schema.Columns = append(slices.Clip(layout.Schema.Columns), column)
	}
	geometry, known := r.schema.Column(frame.Geometry)
	switch {
	case !known && len(r.Target.Sidecars()) > 0:
		// The old sidecar would lend its geometry to the new rows, so it must be replaced too.
		geometry = frame.NewColumn(frame.Geometry, arrow.BinaryTypes.Binary)
		geometry.Geo = &frame.Geo{CRS: []byte("null")}
		add(geometry, frame.Geometry)
	case geometry.Geo == nil:
		layout.AddJoinID = slices.ContainsFunc(r.sources, func(s *source) bool { return s.table.HasJoinID })
		return layout, nil, nil
	}
	if r.Combined {
		return layout, nil, nil
	}

	layout.JoinKey = table.JoinID
	if r.wantsSimplified() {
		add(geometry, table.Simplified)
	}
	if geoID, known := r.schema.Column(table.GeoID); known && geoID.Sortable() {
		var faithful bool
		if repeated, faithful, err = r.repeatedGeoIDs(ctx, geoID, geometry); err != nil || !faithful {
			return layout, nil, err
		}
		layout.JoinKey = table.GeoID
	}
	if repeated != nil {
		add(frame.NewColumn(table.DuplicateGeoID, arrow.PrimitiveTypes.Uint8), table.DuplicateGeoID)
	}
	return layout, repeated, nil
}

// wantsSimplified is true also for a simplified sidecar that is only left over, since its keys are about to go stale.
func (r *run) wantsSimplified() bool {
	return !r.Combined && (r.Target.Simplified.Key != "" || slices.ContainsFunc(r.sources, func(s *source) bool { return s.table.HasSimplified() }))
}

// repeatedGeoIDs marks the rows whose geo_id an earlier row has. Faithful says that a join on geo_id gives each row its own geometry.
func (r *run) repeatedGeoIDs(ctx context.Context, geoID, geometry frame.Column) (repeated frame.Bitmap, faithful bool, err error) {
	finder, err := spill.NewDuplicateFinder(r.rows())
	if err != nil {
		return nil, false, err
	}
	defer finder.Close()
	faithful = true
	err = r.scan(ctx, []frame.Column{geoID})(func(batch frame.Batch) error {
		faithful = faithful && batch.Arrays[0].NullN() == 0
		return finder.Add(batch)
	})
	if err != nil || !faithful {
		return nil, false, err
	}
	err = finder.Find(ctx, r.scan(ctx, []frame.Column{geoID, geometry}), 1, func(repeat spill.Duplicate) {
		if repeated == nil {
			repeated = frame.NewBitmap(r.rows())
		}
		repeated.Set(repeat.Row)
		faithful = faithful && repeat.SameValues
	})
	return repeated, faithful, err
}

// marks returns a column that is null in the rows that have no mark.
func marks(bits frame.Bitmap, first int64, rows int) arrow.Array {
	return frame.FromSlice(arrow.PrimitiveTypes.Uint8, make([]uint8, rows), func(row int) bool { return bits.Has(first + int64(row)) })
}
