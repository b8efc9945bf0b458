// Package group turns the rows of a table that share a key into one row.
//
// If a running value for each group fits in memory, one pass over the table does. Otherwise the rows are sorted on disk first.
package group

import (
	"context"
	"errors"
	"sync/atomic"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/table"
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
		p, err := g.plan(wide)
		if err != nil {
			return Result{}, err
		}
		output, err := table.Create(target, nil, table.OutputSpec{Schema: p.schema})
		if err != nil {
			return Result{}, err
		}
		rows, err := p.streamed(ctx, output.Write)
		if errors.Is(err, errMustSort) {
			rows, err = p.sorted(ctx, output.Write)
		}
		if err == nil {
			err = finish(ctx, output, footer, target.Exists())
		}
		if err == nil {
			return Result{Output: output, NullKeys: g.Table.Rows - rows}, nil
		}
		output.Discard()
		narrow, ok := errors.AsType[narrowError](err)
		if !ok || wide[narrow.column] {
			return Result{}, err
		}
		wide[narrow.column] = true
	}
}

// finish decodes the draft to the last value if it is to replace a file.
func finish(ctx context.Context, output *table.Output, footer map[string]string, replaces bool) error {
	drafts, err := output.Finish(footer)
	if err != nil || !replaces {
		return err
	}
	return drafts[0].Scan(ctx, drafts[0].Schema.Columns, func(frame.Batch) error { return nil })
}

// scan does work on each prepared batch, in parallel, and consumes the results in order. It returns the number of rows.
func scan[T any](ctx context.Context, p *plan, work func(frame.Batch) T, consume func(T) error) (int64, error) {
	var rows atomic.Int64
	pipe := frame.Pipeline[T]{Consume: consume}
	err := p.Table.Scan(ctx, p.read, func(batch frame.Batch) error {
		return pipe.Go(func() (result T, err error) {
			if batch, err = p.prepare(batch); err != nil {
				return result, err
			}
			rows.Add(int64(batch.Rows))
			return work(batch), nil
		})
	})
	if err == nil {
		err = pipe.Wait()
	}
	return rows.Load(), err
}
