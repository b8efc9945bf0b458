package table

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/store"
)

// DuplicateGeoID is a column that is never written. It is null, except in a row whose GeoID the sidecars get from another row.
const DuplicateGeoID = "\x00repeated"

// OutputSpec says how a table is spread over files.
type OutputSpec struct {
	// Schema is that of the batches to write. It may have the columns Simplified and DuplicateGeoID, but not JoinID.
	Schema frame.Schema
	// Key joins the table to a sidecar: JoinID or GeoID. If it is empty, there is one file.
	Key string
	// Numbered adds JoinID to a table that has no sidecar.
	Numbered bool
}

// Output is a table being written. Nothing changes at its keys until Commit. Discard it after use, committed or not.
type Output struct {
	target Files
	layout OutputSpec
	// parts are in the order of their commits.
	parts []*part
	rows  int64
}

// part is one file of an output.
type part struct {
	key    string
	draft  store.Draft
	writer *frame.Writer
	// content is the draft, once it is finished.
	content *io.SectionReader
	// positions picks its columns from a batch to which JoinID has been added.
	positions []int
	sidecar   bool
	// interim says that a later part replaces this one.
	interim bool
	rows    int64
}

// Create starts a table that is to replace the given files. Previous is the table that they hold, or nil.
//
// A main file and its sidecars cannot change in one step, and either order would for a moment join rows to the wrong geometry.
// So the new table goes in first as one combined file, for which readers ignore the sidecars. Then the sidecars are replaced,
// and then the main file again. After any step, a reader sees the whole old table or the whole new one.
func Create(target Files, previous *Table, layout OutputSpec) (*Output, error) {
	o := &Output{target: target, layout: layout}
	whole := layout.Schema.Without(Simplified, DuplicateGeoID)
	main := whole
	joinID := frame.NewColumn(JoinID, arrow.PrimitiveTypes.Int64)
	var err error
	add := func(p *part, schema frame.Schema) {
		if err == nil {
			err = o.add(p, schema)
		}
	}
	if layout.Key != "" {
		if previous != nil && !previous.Combined() {
			add(&part{key: target.Key, interim: true}, whole)
		}
		key, stored := whole.Column(layout.Key)
		if !stored {
			key = joinID
		}
		geometry, _ := whole.Column(frame.Geometry)
		sidecar := frame.Schema{Columns: []frame.Column{key, geometry}}
		add(&part{key: dataroot.GeoKey(target.Key), sidecar: true}, sidecar)
		if layout.Schema.Has(Simplified) {
			add(&part{key: dataroot.SimplifiedKey(target.Key), sidecar: true}, sidecar)
		}
		main = whole.Without(frame.Geometry)
		main.GeometryInSidecar = true
	}
	if layout.Key == JoinID || layout.Numbered {
		main = main.With(joinID)
	}
	if add(&part{key: target.Key}, main); err != nil {
		o.Discard()
		return nil, err
	}
	return o, nil
}

func (o *Output) add(p *part, schema frame.Schema) (err error) {
	columns := o.layout.Schema.Columns
	for _, column := range schema.Columns {
		position := frame.Position(columns, column.Name)
		if column.Name == JoinID {
			position = len(columns)
		} else if column.Name == frame.Geometry && p.key == dataroot.SimplifiedKey(o.target.Key) {
			position = frame.Position(columns, Simplified)
		}
		p.positions = append(p.positions, position)
	}
	if p.draft, err = store.NewDraft(o.target.Store, p.key); err != nil {
		return err
	}
	o.parts = append(o.parts, p)
	p.writer, err = frame.NewWriter(p.draft, schema)
	return err
}

// Rows is the number of rows written.
func (o *Output) Rows() int64 { return o.rows }

// Write adds rows.
func (o *Output) Write(batch frame.Batch) error {
	batch.Arrays = append(slices.Clip(batch.Arrays), frame.Sequence(o.rows+1, 1, batch.Rows))
	o.rows += int64(batch.Rows)
	repeated := frame.Position(o.layout.Schema.Columns, DuplicateGeoID)
	for _, p := range o.parts {
		rows := batch.Select(p.positions)
		if p.sidecar && repeated >= 0 {
			var err error
			if rows, err = rows.Filter(batch.Arrays[repeated].IsNull); err != nil {
				return err
			}
		}
		p.rows += int64(rows.Rows)
		if err := p.writer.Write(rows); err != nil {
			return err
		}
	}
	return nil
}

// Finish writes the footers. It returns each table that a reader may find during or after Commit, for checking.
func (o *Output) Finish(footer map[string]string) (tables []*Table, err error) {
	var geo *frame.File
	for _, p := range o.parts {
		entries := footer
		if p.sidecar {
			entries = nil
		}
		file, err := p.finish("the draft of "+location(o.target.Store, p.key), entries)
		switch {
		case err != nil:
			return nil, err
		case p.key == dataroot.GeoKey(o.target.Key):
			geo = file
		case !p.sidecar:
			tables = append(tables, newTable(o.target, file))
		}
	}
	if geo == nil {
		return tables, nil
	}
	final := tables[len(tables)-1]
	joined, err := newSidecar(final.main, geo)
	if err != nil {
		return nil, err
	}
	final.join(joined)
	return tables, nil
}

func (p *part) finish(name string, footer map[string]string) (file *frame.File, err error) {
	if err := p.writer.Close(footer); err != nil {
		return nil, err
	}
	if p.content, err = p.draft.Seal(); err != nil {
		return nil, err
	}
	if file, err = frame.Open(name, p.content, nil); err == nil && file.Rows != p.rows {
		return nil, fmt.Errorf("%s reads back with %d rows instead of %d", name, file.Rows, p.rows)
	}
	return file, err
}

// Commit publishes a finished output, unless somebody else has changed the table, and returns the files as they now are.
func (o *Output) Commit(ctx context.Context) (Files, error) {
	if err := o.target.Unchanged(ctx); err != nil {
		return Files{}, err
	}
	files := o.target
	objects := map[string]*store.Object{
		files.Key: &files.Main, dataroot.GeoKey(files.Key): &files.Geo, dataroot.SimplifiedKey(files.Key): &files.Simplified,
	}
	for i, p := range o.parts {
		object := objects[p.key]
		etag, err := p.draft.Commit(ctx, store.Condition{Absent: object.Key == "", ETag: object.ETag})
		if err != nil && i > 0 && o.parts[0].interim {
			err = fmt.Errorf("%w. %s holds all the new rows, as one combined file: run again to split it", err, files.Name())
		}
		if err != nil {
			return Files{}, err
		}
		*object = store.Object{Key: p.key, ETag: etag}
	}
	stored, err := Stat(ctx, files.Store, files.Key)
	if err == nil && stored.Version() != files.Version() {
		err = fmt.Errorf("%s was %w as soon as it was written", files.Name(), store.ErrChanged)
	}
	return stored, err
}

// ReadBack fails unless the storage returns the very bytes that were committed.
func (o *Output) ReadBack(ctx context.Context) error {
	for _, p := range o.parts {
		if p.interim {
			continue
		}
		drafted, err := checksum(p.content)
		if err != nil {
			return err
		}
		stored, err := checksum(dataroot.NewReader(ctx, o.target.Store, store.Object{Key: p.key, Size: p.content.Size()}))
		if err != nil {
			return err
		}
		if stored != drafted {
			return fmt.Errorf("%s does not read back as it was written: check the storage, and run again", location(o.target.Store, p.key))
		}
	}
	return nil
}

func checksum(content *io.SectionReader) (uint64, error) {
	hash := xxh3.New()
	// Each read may be a request.
	_, err := io.CopyBuffer(hash, io.NewSectionReader(content, 0, content.Size()), make([]byte, min(content.Size(), 8<<20)))
	return hash.Sum64(), err
}

// Discard removes the drafts.
func (o *Output) Discard() {
	for _, p := range o.parts {
		p.draft.Discard()
	}
}

// SweepDrafts removes what a killed writer left of a table. It is for the holder of the data lock.
func (f Files) SweepDrafts() {
	for _, key := range []string{f.Key, dataroot.GeoKey(f.Key), dataroot.SimplifiedKey(f.Key)} {
		store.SweepDrafts(f.Store, key)
	}
}
