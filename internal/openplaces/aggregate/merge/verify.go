package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/digest"
	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/table"
)

// verify checks that each of the given tables has exactly the expected rows:
// every row of the inputs, and the kept rows of Previous that no input supersedes.
func (m *merger) verify(ctx context.Context, outputs ...*table.Table) error {
	sources := slices.Clone(m.sources)
	for _, output := range outputs {
		sources = append(sources, newSource(output))
	}
	sums := make([]digest.Sum, len(sources))
	err := eachSource(ctx, sources, func(ctx context.Context, i int) error {
		sum, err := m.checksum(ctx, sources[i])
		sums[i] = sum
		return err
	})
	if err != nil {
		return err
	}

	var expected digest.Sum
	for _, sum := range sums[:len(m.sources)] {
		expected.Add(sum)
	}
	for _, actual := range sums[len(m.sources):] {
		if difference := actual.Difference(expected); difference != "" {
			return fmt.Errorf("the merge into %s does not match its inputs: %s. No file was changed. "+
				"Write the inputs again with pyarrow, and report this if it persists", m.Target.Name(), difference)
		}
	}
	return nil
}

// checksum sums the rows of a source's table that are not superseded. It includes an input's dropped rows,
// which shows that the output really has them.
func (m *merger) checksum(ctx context.Context, source *source) (digest.Sum, error) {
	columns := map[string]digest.Column{}
	for _, column := range source.schema.Columns {
		columns[column.Name] = source.table.Digest(ctx, column.Name, m.convertsToText(column.Name))
	}
	// If the output has an unnamed integer index, a table without an index contributes its row numbers to it.
	index, found := m.schema.Column(frame.UnnamedIndex)
	if found && arrow.IsInteger(index.Type.ID()) && len(source.schema.Index) == 0 {
		columns[index.Name] = source.table.Digest(ctx, index.Name, m.convertsToText(index.Name))
	}
	if source.unitColumn != "" {
		columns[source.unitColumn] = digest.Constant(source.unit)
	}
	sum, err := digest.SumRows(ctx, columns, source.table.Rows, source.superseded.Has)
	if err != nil {
		return digest.Sum{}, fmt.Errorf("check %s: %w", source.table.Name(), err)
	}
	return sum, nil
}

// convertsToText reports whether the merge converts some values of the named column to text.
func (m *merger) convertsToText(name string) bool {
	merged, found := m.schema.Column(name)
	if !m.MixedAsText || !found || merged.Storage().ID() != arrow.STRING {
		return false
	}
	return slices.ContainsFunc(m.sources, func(s *source) bool {
		column, found := s.schema.Column(name)
		return found && !column.AllNull && column.Storage().ID() != arrow.STRING
	})
}
