package merge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/dataroot"
)

func (r *run) prepareUnits(ctx context.Context) error {
	if r.extendsPrevious() {
		if err := r.dropReplacedUnits(ctx); err != nil {
			return err
		}
	}
	for i, s := range r.inputs() {
		input := r.Inputs[i]
		if err := r.stamp(ctx, s, input.ID); err != nil {
			return err
		}
		// An input that records only some of its unit's parts must not pass for the whole unit.
		if len(input.Coverage) == 0 || input.Coverage.Has(input.ID) {
			r.result.Coverage = append(r.result.Coverage, input.ID)
		} else {
			r.result.Coverage = append(r.result.Coverage, input.Coverage...)
		}
	}
	return nil
}

// eachUnit visits the unit that each row names: "" for none.
func (r *run) eachUnit(ctx context.Context, s *source, visit func(row int64, unit string)) error {
	if column, _ := s.schema.Column(r.UnitColumn); !column.AllNull && column.Storage().ID() != arrow.STRING {
		return fmt.Errorf("column %q of %s is %s: save it as text, with the admin ID of each row", r.UnitColumn, s.table.Name(), column.TypeName())
	}
	var row int64
	want := []frame.Column{frame.NewColumn(r.UnitColumn, arrow.BinaryTypes.String)}
	return s.table.Scan(ctx, want, func(batch frame.Batch) error {
		units := batch.Arrays[0].(*array.String)
		for i := range batch.Rows {
			visit(row, units.Value(i))
			row++
		}
		return nil
	})
}

func (r *run) dropReplacedUnits(ctx context.Context) error {
	previous := r.sources[0]
	// replaced holds the number of old rows of each input's unit.
	replaced := map[string]*int64{}
	for _, input := range r.Inputs {
		replaced[input.ID] = new(int64)
	}
	r.result.Coverage = slices.DeleteFunc(slices.Clone(r.result.Coverage), func(part string) bool {
		return slices.ContainsFunc(r.Inputs, func(in Input) bool { return strings.HasPrefix(part+"-", in.ID+"-") })
	})
	if previous.rows == 0 {
		return nil
	}
	if !previous.schema.Has(r.UnitColumn) {
		return fmt.Errorf("%s has no column %q, so there is no telling which of its rows the inputs replace: add the column, with the admin ID of each row",
			r.Target.Name(), r.UnitColumn)
	}
	kept := map[string]bool{}
	err := r.eachUnit(ctx, previous, func(row int64, unit string) {
		if rows := replaced[unit]; rows != nil {
			previous.drop(row)
			previous.mark(&previous.givingWay, row)
			*rows++
			r.result.Replaced++
		} else if !kept[unit] {
			kept[strings.Clone(unit)] = true
		}
	})
	if err != nil {
		return err
	}
	for _, input := range r.Inputs {
		// To openplaces such a table has not been built, and the output may be the only copy of the unit's rows.
		if rows := *replaced[input.ID]; rows > 0 && input.Rows == 0 && input.Footer[dataroot.EmptyReasonKey] == "" {
			return fmt.Errorf("%s is empty and gives no reason, and would remove the %d row(s) of %s from %s: build it again",
				input.Name(), rows, input.ID, r.Target.Name())
		}
	}
	if kept[""] {
		r.result.Warnings = append(r.result.Warnings, fmt.Sprintf("%s has rows with no %s, which no input replaces: they are kept", r.Target.Name(), r.UnitColumn))
	}
	// openplaces records no coverage when it merges units, but the rows show which it has merged.
	if delete(kept, ""); r.Previous.Footer[dataroot.CoverageKey] == "" {
		r.result.Coverage = slices.AppendSeq(r.result.Coverage, maps.Keys(kept))
	}
	return nil
}

// stamp has every row of an input name its unit. Otherwise a rerun would add some rows twice, and remove others for good.
func (r *run) stamp(ctx context.Context, s *source, unit string) error {
	s.stampColumn, s.stamp = r.UnitColumn, unit
	text := frame.NewColumn(r.UnitColumn, arrow.BinaryTypes.String)
	position := frame.Position(s.schema.Columns, r.UnitColumn)
	if position < 0 {
		s.schema = s.schema.With(text)
		return nil
	}
	var blank, foreign int64
	if err := r.eachUnit(ctx, s, func(_ int64, named string) {
		if named == "" {
			blank++
		} else if named != unit {
			foreign++
		}
	}); err != nil {
		return err
	}
	if foreign > 0 {
		return fmt.Errorf("%d row(s) of %s name another unit than %s in column %q, so a rerun of that unit would remove them: correct or rename the column",
			foreign, s.table.Name(), unit, r.UnitColumn)
	}
	if blank > 0 {
		r.result.Warnings = append(r.result.Warnings, fmt.Sprintf("%d row(s) of %s have no %s: they get %s", blank, s.table.Name(), r.UnitColumn, unit))
	}
	if s.schema.Columns[position].AllNull {
		s.schema.Columns = slices.Clone(s.schema.Columns)
		s.schema.Columns[position] = text
	}
	return nil
}
