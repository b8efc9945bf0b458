package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"scrubber/internal/openplaces/aggregate/digest"
	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/table"
)

// verify shows that each of the tables holds every row of the inputs, the rows of Previous that do not give way, and no other.
func (r *run) verify(ctx context.Context, outputs ...*table.Table) error {
	sources := slices.Clone(r.sources)
	for _, output := range outputs {
		sources = append(sources, newSource(output))
	}
	sums := make([]digest.Sum, len(sources))
	summing, summingCtx := errgroup.WithContext(ctx)
	summing.SetLimit(4)
	for i, s := range sources {
		summing.Go(func() (err error) {
			sums[i], err = r.sum(summingCtx, s)
			return err
		})
	}
	if err := summing.Wait(); err != nil {
		return err
	}
	var want digest.Sum
	for _, sum := range sums[:len(r.sources)] {
		want.Add(sum)
	}
	for _, got := range sums[len(r.sources):] {
		if difference := got.Difference(want); difference != "" {
			return fmt.Errorf("the merge into %s does not match its inputs: %s. No file was changed. "+
				"Write the inputs again with pyarrow, and report this if it persists", r.Target.Name(), difference)
		}
	}
	return nil
}

func (r *run) sum(ctx context.Context, s *source) (digest.Sum, error) {
	columns := map[string]digest.Column{}
	for _, column := range s.schema.Columns {
		columns[column.Name] = s.table.Digest(ctx, column.Name, r.mixed(column.Name))
	}
	// Beside tables that have an unnamed index, one without any is indexed by its row numbers.
	if index, known := r.schema.Column(frame.UnnamedIndex); known && arrow.IsInteger(index.Type.ID()) && len(s.schema.Index) == 0 {
		columns[index.Name] = s.table.Digest(ctx, index.Name, false)
	}
	if s.stampColumn != "" {
		columns[s.stampColumn] = digest.Constant(s.stamp)
	}
	sum, err := digest.SumRows(ctx, columns, s.table.Rows, s.givingWay.Has)
	if err != nil {
		return digest.Sum{}, fmt.Errorf("check %s: %w", s.table.Name(), err)
	}
	return sum, nil
}

// mixed reports whether the merge turns some of a column's values into text.
func (r *run) mixed(name string) bool {
	if merged, _ := r.schema.Column(name); !r.MixedAsText || merged.Type == nil || merged.Storage().ID() != arrow.STRING {
		return false
	}
	return slices.ContainsFunc(r.sources, func(s *source) bool {
		column, known := s.schema.Column(name)
		return known && !column.AllNull && column.Storage().ID() != arrow.STRING
	})
}
