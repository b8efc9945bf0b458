package merge

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
)

// Partitions lists what an input adds to the coverage of a roll-up: itself, or what it was rolled up from.
func (in Input) Partitions() []string {
	// An input that is complete is still only one part of the output.
	return slices.DeleteFunc(append([]string{in.ID}, in.Coverage...), func(part string) bool { return part == dataroot.CoverageAll })
}

func (r *run) preparePartitions() error {
	for _, input := range r.Inputs {
		r.result.Coverage = slices.Concat(r.result.Coverage, input.Partitions())
	}
	for _, s := range r.sources {
		if err := r.upgrade(s); err != nil {
			return err
		}
		// An unnamed index of integers is the row numbers that a filter left, which mean nothing across partitions.
		if index := s.schema.IndexColumns(); len(index) == 1 && index[0].Label() == "" && arrow.IsInteger(index[0].Type.ID()) {
			s.schema = s.schema.Without(index[0].Name)
		}
	}
	return nil
}

// writeDistinct drafts the output without the rows that Previous has. It returns nil if Previous is that already.
func (r *run) writeDistinct(ctx context.Context) (*table.Output, error) {
	if r.rerun() && r.Previous.Rows > 0 && slices.ContainsFunc(r.schema.Index, func(name string) bool { return !r.Previous.Schema.Has(name) }) {
		return nil, fmt.Errorf("%s covers some of these partitions but lacks their index, so their rows would be added twice: use --how replace", r.Target.Name())
	}
	finder, err := spill.NewDuplicateFinder(r.rows())
	if err != nil {
		return nil, err
	}
	defer finder.Close()

	own, _ := r.identifying()
	sift := func(batch frame.Batch) error { return finder.Add(batch.Select(own)) }
	// New partitions rarely repeat a row, so one pass can both write them and look for repeats.
	var hopeful *table.Output
	if r.rerun() {
		err = r.scan(ctx, r.schema.Columns)(sift)
	} else {
		hopeful, err = r.write(ctx, sift)
	}
	if err == nil {
		err = r.dropKnown(ctx, finder)
	}
	if hopeful != nil && err == nil && r.result.Known == 0 {
		return hopeful, nil
	}
	if hopeful != nil {
		hopeful.Discard()
	}
	if err != nil || r.upToDate() {
		return nil, err
	}
	return r.writeAll(ctx)
}

func (r *run) extendsPrevious() bool { return len(r.sources) > len(r.Inputs) }

func (r *run) rerun() bool {
	return r.extendsPrevious() && slices.ContainsFunc(r.Inputs, func(in Input) bool { return r.Previous.Coverage.Has(in.ID) })
}

func (r *run) upToDate() bool {
	return r.extendsPrevious() && !r.sources[0].renamed && r.rows() == r.Previous.Rows && maps.Equal(r.footer, r.Previous.Footer) &&
		len(r.schema.Columns) == len(r.sources[0].schema.Columns) &&
		r.Previous.Combined() == (r.Combined && r.schema.Has(frame.Geometry)) && r.Previous.HasSimplified() == r.wantsSimplified()
}

// dropKnown drops the inputs' rows that Previous has, and fails if the inputs repeat each other.
func (r *run) dropKnown(ctx context.Context, finder *spill.DuplicateFinder) error {
	starts := []int64{0}
	for _, s := range r.sources {
		starts = append(starts, starts[len(starts)-1]+s.rows)
	}
	locate := func(row int64) (*source, int64) {
		after, _ := slices.BinarySearch(starts, row+1)
		return r.sources[after-1], row - starts[after-1]
	}
	previous, firstNew := r.sources[0], starts[len(r.sources)-len(r.Inputs)]

	own, computed := r.identifying()
	var columns []frame.Column
	for _, position := range slices.Concat(own, computed) {
		columns = append(columns, r.schema.Columns[position])
	}

	var duplicates, stale int64
	var earliest spill.Duplicate
	// Repeats come only once the rows have been read again, so dropping rows does not disturb their numbers.
	err := finder.Find(ctx, r.scan(ctx, columns), len(own), func(repeat spill.Duplicate) {
		switch {
		case repeat.Previous >= firstNew:
			if duplicates++; duplicates == 1 || repeat.Row < earliest.Row {
				earliest = repeat
			}
		case repeat.Row >= firstNew && !repeat.SameValues:
			stale++
		case repeat.Row >= firstNew:
			s, row := locate(repeat.Row)
			s.drop(row)
			previous.mark(&previous.givingWay, repeat.First)
			r.result.Known++
		}
	})
	if err == nil && stale > 0 {
		return fmt.Errorf("%s has %d of the inputs' rows with other values in the columns that the recipe's transformations compute: %s",
			r.Target.Name(), stale, upgradeRemedy)
	}
	if err != nil || duplicates == 0 {
		return err
	}
	first, firstRow := locate(earliest.Previous)
	second, secondRow := locate(earliest.Row)
	return fmt.Errorf("the partitions for %s hold %d duplicate row(s): the first is row %d of %s, which equals row %d of %s, counting from 0. "+
		"Values are not shown, since they may be personal data. Save each row in one partition only",
		r.Target.Name(), duplicates, secondRow, second.table.Name(), firstRow, first.table.Name())
}
