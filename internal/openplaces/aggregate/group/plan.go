package group

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/wkb"
)

// plan is a Grouping in terms of positions in a batch. A batch has the keys first, and the lead last.
type plan struct {
	Grouping
	read []frame.Column
	// reducers make the columns of the schema: the rules', then the keys.
	reducers []reducer
	schema   frame.Schema
}

func (g Grouping) plan(wide map[string]bool) (*plan, error) {
	p := &plan{Grouping: g, read: slices.Clone(g.By)}
	rules := slices.Clone(g.Rules)
	for _, key := range g.By {
		rules, p.schema.Index = append(rules, Rule{Name: key.Name, From: key, Function: anyOne}), append(p.schema.Index, key.Name)
	}
	for _, rule := range rules {
		r, err := newReducer(rule, wide[rule.Name])
		if err != nil {
			return nil, p.failed(rule.From, err)
		}
		r.input = slices.IndexFunc(p.read, func(c frame.Column) bool { return c.Name == r.from.Name && arrow.TypeEqual(c.Type, r.from.Type) })
		if r.input < 0 {
			r.input, p.read = len(p.read), append(p.read, r.from)
		}
		p.reducers, p.schema.Columns = append(p.reducers, r), append(p.schema.Columns, r.column)
	}
	if g.Lead != nil {
		p.read = append(p.read, *g.Lead)
	}
	for _, column := range p.read {
		if err := column.CheckSupported(g.Table.Name()); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) failed(column frame.Column, err error) error {
	return fmt.Errorf("column %q of %s: %w", column.Name, p.Table.Name(), err)
}

// prepare replaces a leading geometry by its area, and drops the rows that lack a key.
func (p *plan) prepare(batch frame.Batch) (_ frame.Batch, err error) {
	if last := len(batch.Arrays) - 1; p.Lead != nil && p.Lead.Geo != nil {
		if batch.Arrays[last], err = areas(batch.Arrays[last].(*array.Binary)); err != nil {
			return frame.Batch{}, p.failed(*p.Lead, err)
		}
	}
	for i := range p.By {
		if keys := batch.Arrays[i]; keys.NullN() > 0 || arrow.IsFloating(keys.DataType().ID()) {
			missing := frame.Missing(keys)
			if batch, err = batch.Filter(func(row int) bool { return !missing(row) }); err != nil {
				return frame.Batch{}, err
			}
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
