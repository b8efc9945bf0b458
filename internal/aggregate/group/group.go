// Package group turns the rows of a table that share a key into one row.
package group

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/aggregate/frame"
	"scrubber/internal/aggregate/spill"
	"scrubber/internal/aggregate/table"
	"scrubber/internal/aggregate/wkb"
)

// Rule makes one column of the result.
type Rule struct {
	Name     string
	From     frame.Column
	Function Function
}

// Grouping is a group-by. The result is sorted by the keys, which are its index.
type Grouping struct {
	Table *table.Table
	By    []frame.Column
	// Lead, if set, orders a group's rows, largest first: by its value, or by area if it is a geometry.
	Lead  *frame.Column
	Rules []Rule
}

// Result is a finished draft, which the caller commits and discards.
type Result struct {
	*table.Output
	// NullKeys counts the rows that were dropped because a key is missing.
	NullKeys int64
}

// Draft writes the result, to replace the given files.
func (g Grouping) Draft(ctx context.Context, target table.Files, footer map[string]string) (Result, error) {
	// As in pandas, a sum of small integers keeps their type unless one group's sum outgrows it.
	wide := map[string]bool{}
	for {
		result, err := g.draft(ctx, target, wide)
		if narrow, ok := errors.AsType[narrowError](err); ok && !wide[narrow.column] {
			wide[narrow.column] = true
			continue
		}
		if err != nil {
			return Result{}, err
		}
		if err := result.Finish(ctx, footer); err != nil {
			result.Discard()
			return Result{}, err
		}
		return result, nil
	}
}

// plan is a Grouping in terms of positions in a batch. A batch has the keys first, and the lead last.
type plan struct {
	Grouping
	read     []frame.Column
	reducers []reducer
	// inputs holds the position of each reducer's column.
	inputs []int
	schema frame.Schema
}

func (g Grouping) plan(wide map[string]bool) (*plan, error) {
	p := &plan{Grouping: g, read: slices.Clone(g.By)}
	for _, rule := range g.Rules {
		made, err := newReducer(rule, wide[rule.Name])
		if err != nil {
			return nil, fmt.Errorf("column %q of %s: %w", rule.From.Name, g.Table.Name(), err)
		}
		position := slices.IndexFunc(p.read, func(c frame.Column) bool { return c.Name == made.from.Name && arrow.TypeEqual(c.Type, made.from.Type) })
		if position < 0 {
			position, p.read = len(p.read), append(p.read, made.from)
		}
		p.reducers, p.inputs = append(p.reducers, made), append(p.inputs, position)
		p.schema.Columns = append(p.schema.Columns, made.column)
	}
	for _, key := range g.By {
		p.schema.Columns, p.schema.Index = append(p.schema.Columns, key), append(p.schema.Index, key.Name)
	}
	if g.Lead != nil {
		p.read = append(p.read, *g.Lead)
	}
	return p, nil
}

func (g Grouping) draft(ctx context.Context, target table.Files, wide map[string]bool) (result Result, err error) {
	p, err := g.plan(wide)
	if err != nil {
		return Result{}, err
	}
	if result.Output, err = table.Create(target, nil, table.Layout{Schema: p.schema}); err != nil {
		return Result{}, err
	}
	sorting := spill.Sorting{
		By: g.By, At: p.keyPositions(), Then: p.leadKey, Count: g.Table.Rows, RowBytes: g.Table.RowBytes,
		Keys: func(visit func(frame.Batch) error) error { return g.Table.Scan(ctx, g.By, visit) },
		Rows: func(visit func(frame.Batch) error) error {
			result.NullKeys = g.Table.Rows
			pipe := frame.Pipe[frame.Batch]{Consume: func(batch frame.Batch) error {
				result.NullKeys -= int64(batch.Rows)
				return visit(batch)
			}}
			if err := g.Table.Scan(ctx, p.read, func(batch frame.Batch) error {
				return pipe.Go(func() (frame.Batch, error) { return p.prepare(batch) })
			}); err != nil {
				return err
			}
			return pipe.Wait()
		},
	}
	if err := spill.Sort(ctx, sorting, p.reduce, result.Write); err != nil {
		result.Discard()
		return Result{}, err
	}
	return result, nil
}

func (p *plan) keyPositions() []int {
	positions := make([]int, len(p.By))
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// prepare replaces a leading geometry by its area, and drops the rows that lack a key.
func (p *plan) prepare(batch frame.Batch) (_ frame.Batch, err error) {
	if last := len(batch.Arrays) - 1; p.Lead != nil && p.Lead.Geo != nil {
		if batch.Arrays[last], err = areas(batch.Arrays[last].(*array.Binary)); err != nil {
			return frame.Batch{}, fmt.Errorf("column %q of %s: %w", p.Lead.Name, p.Table.Name(), err)
		}
	}
	for i := range p.By {
		missing := frame.Missing(batch.Arrays[i])
		if batch, err = batch.Filter(func(row int) bool { return !missing(row) }); err != nil {
			return frame.Batch{}, err
		}
	}
	return batch, nil
}

func areas(geometries *array.Binary) (arrow.Array, error) {
	measured := make([]float64, geometries.Len())
	for row := range measured {
		if geometries.IsNull(row) {
			measured[row] = math.NaN()
			continue
		}
		shape, err := wkb.Measure(geometries.Value(row))
		if err != nil {
			return nil, err
		}
		measured[row] = shape.Area
	}
	return frame.FromSlice(arrow.PrimitiveTypes.Float64, measured, nil), nil
}

func (p *plan) leadKey(batch frame.Batch) frame.Key {
	if p.Lead == nil {
		return frame.JoinKeys()
	}
	return frame.Descending(*p.Lead, batch.Arrays[len(batch.Arrays)-1])
}

func (p *plan) reduce(run spill.Run) (frame.Batch, error) {
	all := groups{order: run.Order, starts: run.Starts}
	leaders := make([]int32, all.count())
	for i := range leaders {
		leaders[i] = all.rows(i)[0]
	}
	keys, err := run.Select(p.keyPositions()).Take(leaders)
	if err != nil {
		return frame.Batch{}, err
	}
	reduced := frame.Batch{Rows: all.count()}
	for i, r := range p.reducers {
		values, err := r.reduce(run.Arrays[p.inputs[i]], all)
		if err != nil {
			return frame.Batch{}, fmt.Errorf("column %q of %s: %w", r.from.Name, p.Table.Name(), err)
		}
		reduced.Arrays = append(reduced.Arrays, values)
	}
	reduced.Arrays = append(reduced.Arrays, keys.Arrays...)
	return reduced, nil
}

// groups lists the rows of each group, in the order that decides which is first.
type groups struct{ order, starts []int32 }

func (g groups) count() int { return len(g.starts) - 1 }

func (g groups) rows(group int) []int32 { return g.order[g.starts[group]:g.starts[group+1]] }

// present leaves out the rows that have no value, which may leave a group empty.
func (g groups) present(values arrow.Array) groups {
	if values.NullN() == 0 && !arrow.IsFloating(values.DataType().ID()) {
		return g
	}
	missing := frame.Missing(values)
	kept := groups{order: make([]int32, 0, len(g.order)), starts: make([]int32, len(g.starts))}
	for group := range g.count() {
		for _, row := range g.rows(group) {
			if !missing(int(row)) {
				kept.order = append(kept.order, row)
			}
		}
		kept.starts[group+1] = int32(len(kept.order))
	}
	return kept
}

func (g groups) filled(group int) bool { return g.starts[group] < g.starts[group+1] }
