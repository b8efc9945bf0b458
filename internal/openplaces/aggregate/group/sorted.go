package group

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
)

// sorted brings the rows of each group together, and so works for every function and any number of groups.
func (p *plan) sorted(ctx context.Context, visit func(frame.Batch) error) (rows int64, err error) {
	sorting := spill.SortOptions{
		By: p.By, FindGroups: true, RowCount: p.Table.Rows, RowBytes: p.Table.RowBytes,
		Keys: func(visit func(frame.Batch) error) error { return p.Table.Scan(ctx, p.By, visit) },
		Rows: func(visit func(frame.Batch) error) (err error) {
			rows, err = scan(ctx, p, func(batch frame.Batch) frame.Batch { return batch }, visit)
			return err
		},
	}
	for i := range p.By {
		sorting.Positions = append(sorting.Positions, i)
	}
	if p.Lead != nil {
		sorting.TieBreak = func(batch frame.Batch) frame.KeyFunc {
			return frame.DescendingKey(*p.Lead, batch.Arrays[len(batch.Arrays)-1])
		}
	}
	err = spill.Sort(ctx, sorting, p.reduceRun, visit)
	return rows, err
}

func (p *plan) reduceRun(run spill.Run) (frame.Batch, error) {
	all := groups{order: run.Order, starts: run.GroupStarts}
	placed := placement{groups: make([]int32, run.Rows), ranks: make([]uint64, run.Rows), count: all.count()}
	for group := range all.count() {
		for rank, row := range all.rows(group) {
			placed.groups[row], placed.ranks[row] = int32(group), uint64(rank)
		}
	}
	reduced := frame.Batch{Rows: all.count(), Arrays: make([]arrow.Array, len(p.reducers))}
	for i, r := range p.reducers {
		var err error
		if r.reduce != nil {
			reduced.Arrays[i], err = r.reduce(run.Arrays[r.input], all)
		} else {
			running := r.start()
			if err = running.add(run.Arrays[r.input], placed); err == nil {
				reduced.Arrays[i], err = running.result()
			}
		}
		if err != nil {
			return frame.Batch{}, p.failed(r.from, err)
		}
	}
	return reduced, nil
}

// groups lists the rows of each group, in the order that decides which is first.
type groups struct{ order, starts []int32 }

func (g groups) count() int { return len(g.starts) - 1 }

func (g groups) rows(group int) []int32 { return g.order[g.starts[group]:g.starts[group+1]] }

func (g groups) filled(group int) bool { return g.starts[group] < g.starts[group+1] }

// present leaves out the rows that have no value, which may leave a group empty.
func (g groups) present(values arrow.Array) groups {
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
