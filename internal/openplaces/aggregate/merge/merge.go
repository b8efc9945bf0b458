// Package merge concatenates tables into one, in bounded memory.
package merge

import (
	"context"
	"fmt"
	"slices"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
)

// Input is the table of one partition or admin unit.
type Input struct {
	ID string
	*table.Table
}

// Merge is the work of writing one output.
type Merge struct {
	Inputs []Input
	// Target is what lies at the output's keys, and Previous the table that it holds, or nil.
	Target   table.Files
	Previous *table.Table
	// Replace leaves out the rows of Previous.
	Replace bool
	// UnitColumn, if set, makes this a merge of admin units: it is the column that names each row's unit,
	// and an input replaces its unit's rows. If it is empty, rows that Previous has are not added again.
	UnitColumn  string
	Combined    bool
	MixedAsText bool
	// Upgrade is applied to Previous and to each input of a merge of partitions.
	Upgrade recipe.Upgrade
	// ReadBack fetches the output from the storage once it is there.
	ReadBack bool
}

// Result is what a merge did.
type Result struct {
	Files    table.Files
	Rows     int64
	Coverage dataroot.Coverage
	// Known counts the inputs' rows that the output already had, and Replaced its rows that gave way.
	Known, Replaced int64
	// Unchanged says that there was nothing to write.
	Unchanged bool
	Warnings  []string
}

// run is a Merge under way.
type run struct {
	Merge
	result Result
	// sources are the kept rows of Previous, if any, then the inputs.
	sources []*source
	schema  frame.Schema
	footer  map[string]string
}

// Run writes the output. After an error, a reader finds either the old table or the whole new one.
func (m Merge) Run(ctx context.Context) (Result, error) {
	r := &run{Merge: m}
	if err := r.prepare(ctx); err != nil {
		return Result{}, err
	}
	write := r.writeDistinct
	if m.UnitColumn != "" {
		write = r.writeAll
	}
	output, err := write(ctx)
	if err != nil {
		return Result{}, err
	}
	if output == nil {
		r.result.Unchanged, r.result.Files, r.result.Rows = true, m.Target, m.Previous.Rows
		return r.result, r.verify(ctx, m.Previous)
	}
	defer output.Discard()

	if r.result.Rows = r.rows(); output.Rows() != r.result.Rows {
		return Result{}, fmt.Errorf("the merge into %s produced %d rows instead of %d", m.Target.Name(), output.Rows(), r.result.Rows)
	}
	drafts, err := output.Finish(r.footer)
	if err != nil {
		return Result{}, err
	}
	if err := r.verify(ctx, drafts...); err != nil {
		return Result{}, err
	}
	// The pipeline that writes the inputs does not take the data lock.
	for _, input := range m.Inputs {
		if err := input.CheckUnchanged(ctx); err != nil {
			return Result{}, err
		}
	}
	if r.result.Files, err = output.Commit(ctx); err == nil && m.ReadBack {
		err = output.ReadBack(ctx)
	}
	return r.result, err
}

func (r *run) prepare(ctx context.Context) (err error) {
	if r.Previous != nil && !r.Replace {
		r.sources, r.result.Coverage = append(r.sources, newSource(r.Previous)), r.Previous.Coverage
	}
	for _, input := range r.Inputs {
		r.sources = append(r.sources, newSource(input.Table))
	}
	if r.UnitColumn != "" {
		err = r.prepareUnits(ctx)
	} else {
		err = r.preparePartitions()
	}
	if err != nil {
		return err
	}
	r.result.Coverage = dataroot.NewCoverage(r.result.Coverage)

	var schemas []frame.Source
	for _, s := range r.sources {
		schemas = append(schemas, s.described())
	}
	if r.schema, err = frame.Unify(schemas, r.MixedAsText); err != nil {
		return err
	}
	for _, column := range r.schema.IndexColumns() {
		if !column.Sortable() {
			return fmt.Errorf("the index %q of the inputs of %s is %s, which has no order: save them with another index", column.Name, r.Target.Name(), column.TypeName())
		}
	}
	r.warnOfBareInputs()
	r.footer, err = r.mergedFooter()
	return err
}

func (r *run) warnOfBareInputs() {
	for _, s := range r.inputs() {
		if r.schema.Has(frame.Geometry) && s.rows > 0 && !s.schema.Has(frame.Geometry) {
			r.result.Warnings = append(r.result.Warnings, s.table.Name()+" has no geometry, so its rows get none")
		}
	}
}

// inputs returns the sources that are not the previous output.
func (r *run) inputs() []*source { return r.sources[len(r.sources)-len(r.Inputs):] }

func (r *run) rows() (total int64) {
	for _, s := range r.sources {
		total += s.rows
	}
	return total
}

// scan visits some columns of all sources' rows.
func (r *run) scan(ctx context.Context, want []frame.Column) spill.Scanner {
	return func(visit func(frame.Batch) error) error {
		for _, s := range r.sources {
			if err := s.scan(ctx, want, visit); err != nil {
				return err
			}
		}
		return nil
	}
}

func (r *run) writeAll(ctx context.Context) (*table.Output, error) {
	return r.write(ctx, func(frame.Batch) error { return nil })
}

// write drafts the output. Observe sees the columns of the schema, in the order of the sources.
func (r *run) write(ctx context.Context, observe func(frame.Batch) error) (*table.Output, error) {
	layout, repeated, err := r.layout(ctx)
	if err != nil {
		return nil, err
	}
	output, err := table.Create(r.Target, r.Previous, layout)
	if err != nil {
		return nil, err
	}
	rows := func(visit func(frame.Batch) error) error {
		var first int64
		return r.scan(ctx, layout.Schema.Without(table.DuplicateGeoID).Columns)(func(batch frame.Batch) error {
			if err := observe(frame.Batch{Rows: batch.Rows, Arrays: batch.Arrays[:len(r.schema.Columns)]}); err != nil {
				return err
			}
			if repeated != nil {
				batch.Arrays = append(slices.Clip(batch.Arrays), marks(repeated, first, batch.Rows))
			}
			first += int64(batch.Rows)
			return visit(batch)
		})
	}
	if len(r.schema.Index) == 0 {
		err = rows(output.Write)
	} else {
		err = r.sortByIndex(ctx, rows, output.Write)
	}
	if err != nil {
		output.Discard()
		return nil, err
	}
	return output, nil
}
