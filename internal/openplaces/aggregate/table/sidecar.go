package table

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
)

const noRow = -1

// sidecar is a file of geometries that belong to the rows of an attribute file by a key.
type sidecar struct {
	file, attributes *frame.File
	key, geometry    frame.Column

	// matching lets two passes start at once.
	matching sync.Mutex
	matched  bool
	// positions holds each attribute row's row in the sidecar, or noRow. It is nil where the two files run in step.
	positions []int32
	// lastUse holds for each row of the sidecar the last attribute row that has it.
	lastUse []int32
}

func newSidecar(attributes, file *frame.File) (*sidecar, error) {
	s := &sidecar{file: file, attributes: attributes}
	var found bool
	if s.geometry, found = file.Schema.PrimaryGeometry(); !found {
		return nil, fmt.Errorf("%s is no GeoParquet file: write it again with geopandas", file.Name)
	}
	if s.key, found = attributes.Schema.Column(JoinID); !found {
		s.key, found = attributes.Schema.Column(GeoID)
	}
	if attributes.Rows > 0 && (!found || !file.Schema.Has(s.key.Name)) {
		return nil, fmt.Errorf("%s and %s are not joined by %s or %s: write both again", attributes.Name, file.Name, JoinID, GeoID)
	}
	for _, column := range file.Schema.Without(s.geometry.Name, JoinID, GeoID, frame.BoxColumn, frame.UnnamedIndex).Columns {
		if !attributes.Schema.Has(column.Name) && !column.AllNull {
			return nil, fmt.Errorf("%s has a column %q, but only a sidecar's geometry is read: move the column to %s", file.Name, column.Name, attributes.Name)
		}
	}
	if max(attributes.Rows, file.Rows) > math.MaxInt32 {
		return nil, fmt.Errorf("%s has more rows than the limit of %d for a table with a sidecar", attributes.Name, math.MaxInt32)
	}
	return s, nil
}

// match finds each attribute row's geometry, as a left join does.
func (s *sidecar) match(ctx context.Context) error {
	s.matching.Lock()
	defer s.matching.Unlock()
	if s.matched {
		return nil
	}
	inStep, err := s.inStep(ctx)
	if err == nil && !inStep {
		err = s.join(ctx)
	}
	s.matched = err == nil
	return err
}

func (s *sidecar) inStep(ctx context.Context) (bool, error) {
	if s.file.Rows != s.attributes.Rows {
		return false, nil
	}
	want := []frame.Column{s.key}
	ours, theirs := s.attributes.Reader(want), s.file.Reader(want)
	for rows := frame.BatchRows(0); ours.Remaining() > 0; {
		a, err := ours.Next(ctx, rows)
		if err != nil {
			return false, err
		}
		b, err := theirs.Next(ctx, rows)
		if err != nil || !array.Equal(a.Arrays[0], b.Arrays[0]) {
			return false, err
		}
	}
	return true, nil
}

// join numbers the sidecar's rows first, so that an attribute row's key is a repeat of the one that it joins.
func (s *sidecar) join(ctx context.Context) error {
	keys := func(visit func(frame.Batch) error) error {
		if err := s.file.Scan(ctx, []frame.Column{s.key}, visit); err != nil {
			return err
		}
		return s.attributes.Scan(ctx, []frame.Column{s.key}, visit)
	}
	finder, err := spill.NewDuplicateFinder(s.file.Rows + s.attributes.Rows)
	if err != nil {
		return err
	}
	defer finder.Close()
	if err := keys(finder.Add); err != nil {
		return err
	}

	s.positions, s.lastUse = slices.Repeat([]int32{noRow}, int(s.attributes.Rows)), make([]int32, s.file.Rows)
	ambiguous := false
	err = finder.Find(ctx, keys, 1, func(repeat spill.Duplicate) {
		if row := repeat.Row - s.file.Rows; row < 0 {
			ambiguous = true
		} else if repeat.First < s.file.Rows {
			s.positions[row], s.lastUse[repeat.First] = int32(repeat.First), max(s.lastUse[repeat.First], int32(row))
		}
	})
	if err == nil && ambiguous {
		return fmt.Errorf("%s has several rows for one %s, so the rows of %s have no one geometry: write both again", s.file.Name, s.key.Name, s.attributes.Name)
	}
	return err
}

// geometries reads a sidecar forwards, in the order of the attribute rows.
type geometries struct {
	*sidecar
	reader *frame.Reader
	row    int
	// held are the geometries that have been read and that a later batch needs.
	held map[int32][]byte
}

func (s *sidecar) open(ctx context.Context) (*geometries, error) {
	return &geometries{sidecar: s, reader: s.file.Reader([]frame.Column{s.geometry}), held: map[int32][]byte{}}, s.match(ctx)
}

func (g *geometries) next(ctx context.Context, rows int) (arrow.Array, error) {
	if g.positions == nil {
		batch, err := g.reader.Next(ctx, rows)
		if err != nil {
			return nil, err
		}
		return batch.Arrays[0], nil
	}
	positions, first := g.positions[g.row:g.row+rows], int32(g.file.Rows-g.reader.Remaining())
	batch, err := g.reader.Next(ctx, int(max(slices.Max(positions)+1-first, 0)))
	if err != nil {
		return nil, err
	}
	fresh, builder := batch.Arrays[0].(*array.Binary), array.NewBinaryBuilder(frame.Allocator, arrow.BinaryTypes.Binary)
	builder.Reserve(rows)
	for _, position := range positions {
		geometry := g.held[position]
		if position >= first {
			geometry = fresh.Value(int(position - first))
		} else if position != noRow && int(g.lastUse[position]) == g.row {
			delete(g.held, position)
		}
		if len(geometry) == 0 {
			builder.AppendNull()
		} else {
			builder.Append(geometry)
		}
		g.row++
	}
	for i := range fresh.Len() {
		if position := first + int32(i); int(g.lastUse[position]) >= g.row {
			g.held[position] = bytes.Clone(fresh.Value(i))
		}
	}
	return builder.NewArray(), nil
}
