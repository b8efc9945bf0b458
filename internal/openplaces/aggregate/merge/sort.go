package merge

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
	"scrubber/internal/openplaces/aggregate/table"
)

// sortByIndex visits the rows in order. Columns of few texts go through the sort as numbers.
func (r *run) sortByIndex(ctx context.Context, rows spill.Scanner, visit func(frame.Batch) error) error {
	index := r.schema.IndexColumns()
	coders := map[int]*frame.DictionaryEncoder{}
	for i, column := range r.schema.Columns {
		// geo_id is left as text, because the sidecars filter it.
		few := column.Categorical() || r.UnitColumn != "" && column.Name == r.UnitColumn
		if few && column.Name != table.GeoID && !slices.Contains(r.schema.Index, column.Name) {
			coders[i] = frame.NewDictionaryEncoder(column)
		}
	}
	recode := func(batch frame.Batch, change func(*frame.DictionaryEncoder, arrow.Array) arrow.Array) frame.Batch {
		batch.Arrays = slices.Clone(batch.Arrays)
		for i, coder := range coders {
			batch.Arrays[i] = change(coder, batch.Arrays[i])
		}
		return batch
	}
	sorting := spill.SortOptions{By: index, Keys: r.scanInAnyOrder(ctx, index), RowCount: r.rows(), Rows: func(visit func(frame.Batch) error) error {
		return rows(func(batch frame.Batch) error { return visit(recode(batch, (*frame.DictionaryEncoder).Encode)) })
	}}
	for _, column := range index {
		sorting.Positions = append(sorting.Positions, frame.Position(r.schema.Columns, column.Name))
	}
	for _, s := range r.sources {
		sorting.RowBytes = max(sorting.RowBytes, s.table.RowBytes)
	}
	return spill.Sort(ctx, sorting, func(run spill.Run) (frame.Batch, error) { return run.Take(run.Order) },
		func(batch frame.Batch) error { return visit(recode(batch, (*frame.DictionaryEncoder).DictionaryArray)) })
}

// scanInAnyOrder reads several sources at once, since a single column keeps only one core busy.
func (r *run) scanInAnyOrder(ctx context.Context, want []frame.Column) spill.Scanner {
	return func(visit func(frame.Batch) error) error {
		var visiting sync.Mutex
		scans, ctx := errgroup.WithContext(ctx)
		scans.SetLimit(4)
		for _, s := range r.sources {
			scans.Go(func() error {
				return s.scan(ctx, want, func(batch frame.Batch) error {
					visiting.Lock()
					defer visiting.Unlock()
					return visit(batch)
				})
			})
		}
		return scans.Wait()
	}
}
