package merge

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
	"scrubber/internal/openplaces/aggregate/table"
)

// outputSpec decides which files the output has, and how they are joined.
// The spec's schema has the columns of the merged schema first, and may have more.
// duplicateGeoIDs holds the rows that the sidecars must leave out. It is nil if there are none.
func (m *merger) outputSpec(ctx context.Context) (spec table.OutputSpec, duplicateGeoIDs frame.Bitmap, err error) {
	spec.Schema = m.schema
	addColumn := func(column frame.Column) {
		spec.Schema.Columns = append(slices.Clip(spec.Schema.Columns), column)
	}
	geometry, found := m.schema.Column(frame.Geometry)
	switch {
	case !found && len(m.Target.Sidecars()) > 0:
		// Readers would join the old sidecar to the new rows. So it is replaced with one in which every geometry is null.
		geometry = frame.NewColumn(frame.Geometry, arrow.BinaryTypes.Binary)
		geometry.Geo = &frame.Geo{CRS: []byte("null")}
		addColumn(geometry)
	case geometry.Geo == nil:
		spec.AddJoinID = slices.ContainsFunc(m.sources, func(s *source) bool { return s.table.HasJoinID })
		return spec, nil, nil
	}
	if m.Combined {
		return spec, nil, nil
	}

	spec.JoinKey = table.JoinID
	if m.needsSimplifiedSidecar() {
		simplified := geometry
		simplified.Name = table.Simplified
		addColumn(simplified)
	}
	geoID, found := m.schema.Column(table.GeoID)
	if !found || !geoID.Sortable() {
		return spec, nil, nil
	}
	duplicateGeoIDs, usable, err := m.checkGeoIDs(ctx, geoID, geometry)
	if err != nil || !usable {
		return spec, nil, err
	}
	spec.JoinKey = table.GeoID
	if duplicateGeoIDs != nil {
		addColumn(frame.NewColumn(table.DuplicateGeoID, arrow.PrimitiveTypes.Uint8))
	}
	return spec, duplicateGeoIDs, nil
}

// needsSimplifiedSidecar reports whether a split output gets a simplified sidecar: if a source has one, or if one exists
// at the output's key. An existing one must be rewritten, because its keys would no longer match the rows.
func (m *merger) needsSimplifiedSidecar() bool {
	if m.Combined {
		return false
	}
	hasSimplified := func(s *source) bool { return s.table.HasSimplified() }
	return m.Target.Simplified.Key != "" || slices.ContainsFunc(m.sources, hasSimplified)
}

// checkGeoIDs reports whether geo_id is usable as the join key: it is never null, and rows with the same geo_id
// have the same geometry. duplicates holds the rows whose geo_id an earlier row has, and is nil if there are none.
func (m *merger) checkGeoIDs(
	ctx context.Context, geoID, geometry frame.Column,
) (duplicates frame.Bitmap, usable bool, err error) {
	finder, err := spill.NewDuplicateFinder(m.rowCount())
	if err != nil {
		return nil, false, err
	}
	defer finder.Close()

	usable = true
	scanGeoIDs := m.scanner(ctx, []frame.Column{geoID})
	err = scanGeoIDs(func(batch frame.Batch) error {
		if batch.Arrays[0].NullN() > 0 {
			usable = false
		}
		return finder.Add(batch)
	})
	if err != nil || !usable {
		return nil, false, err
	}
	err = finder.Find(ctx, m.scanner(ctx, []frame.Column{geoID, geometry}), 1, func(duplicate spill.Duplicate) {
		if duplicates == nil {
			duplicates = frame.NewBitmap(m.rowCount())
		}
		duplicates.Set(duplicate.Row)
		if !duplicate.SameValues {
			usable = false
		}
	})
	return duplicates, usable, err
}

// duplicateGeoIDColumn returns the values of table.DuplicateGeoID for the batch that starts at firstRow.
func duplicateGeoIDColumn(duplicates frame.Bitmap, firstRow int64, rows int) arrow.Array {
	isDuplicate := func(row int) bool { return duplicates.Has(firstRow + int64(row)) }
	return frame.FromSlice(arrow.PrimitiveTypes.Uint8, make([]uint8, rows), isDuplicate)
}
