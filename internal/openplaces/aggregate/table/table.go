// Package table reads and writes an openplaces table: an attribute file and its geometry sidecars, or one combined file.
package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/digest"
	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/store"
)

// The columns that may join a table to its sidecars. A reader prefers JoinID.
const (
	JoinID = dataroot.JoinColumn
	GeoID  = "geo_id"
)

// Simplified is a column that no schema lists: the geometry of the simplified sidecar, or else the full one.
const Simplified = "\x00simplified"

// Files is what lay at a table's keys at one moment. A file that was absent has no key.
type Files struct {
	Store store.Store
	Key   string
	// Main is the attribute file, or the combined one.
	Main, Geo, Simplified store.Object
}

// Stat finds a table's files.
func Stat(ctx context.Context, s store.Store, key string) (Files, error) {
	files := Files{Store: s, Key: key}
	var failures []error
	look := func(key string) store.Object {
		object, err := s.Stat(ctx, key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		} else if err != nil && store.IsLink(s, key) {
			// Taken for absent, a sidecar's geometry would be left out.
			failures = append(failures, fmt.Errorf("%s is a symbolic link, which is not followed: put the file itself there", location(s, key)))
		}
		return object
	}
	files.Main, files.Geo, files.Simplified = look(key), look(dataroot.GeoKey(key)), look(dataroot.SimplifiedKey(key))
	return files, errors.Join(failures...)
}

// Name is how messages refer to the table.
func (f Files) Name() string { return location(f.Store, f.Key) }

func location(s store.Store, key string) string { return s.URL() + path.Join("/", key) }

// Exists reports whether the table does.
func (f Files) Exists() bool { return f.Main.Key != "" }

// Sidecars returns those that exist.
func (f Files) Sidecars() []store.Object {
	return slices.DeleteFunc([]store.Object{f.Geo, f.Simplified}, func(object store.Object) bool { return object.Key == "" })
}

// Version is a text that changes whenever one of the files does.
func (f Files) Version() string { return f.Main.ETag + "/" + f.Geo.ETag + "/" + f.Simplified.ETag }

// Unchanged fails with store.ErrChanged if any of the files has been written or removed since.
func (f Files) Unchanged(ctx context.Context) error {
	now, err := Stat(ctx, f.Store, f.Key)
	if err == nil && now.Version() != f.Version() {
		return fmt.Errorf("%s was %w meanwhile: run again", f.Name(), store.ErrChanged)
	}
	return err
}

// Table is a table as openplaces reads it: with its geometry joined on, and without JoinID.
type Table struct {
	Files
	Schema   frame.Schema
	Rows     int64
	RowBytes int
	// Footer holds the main file's metadata, less the entries that describe the schema.
	Footer   map[string]string
	Coverage dataroot.Coverage
	// HasJoinID says that the main file has that column.
	HasJoinID bool

	main            *frame.File
	geo, simplified *sidecar
}

// Open finds a table and reads its footers.
func Open(ctx context.Context, s store.Store, key string) (*Table, error) {
	files, err := Stat(ctx, s, key)
	if err != nil {
		return nil, err
	}
	return files.Open(ctx)
}

// Open reads a table's footers.
func (f Files) Open(ctx context.Context) (*Table, error) {
	if !f.Exists() {
		return nil, fmt.Errorf("%s: %w", f.Name(), fs.ErrNotExist)
	}
	footer, err := dataroot.ReadFooter(ctx, f.Store, f.Main)
	if err != nil {
		return nil, err
	}
	coverage, err := footer.Coverage()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	main, err := frame.Open(f.Name(), dataroot.NewReader(ctx, f.Store, f.Main), footer.FileMetaData)
	if err != nil {
		return nil, err
	}
	t := newTable(f, main)
	if t.Coverage = coverage; t.Combined() || f.Geo.Key == "" {
		return t, nil
	}
	geo, err := t.openSidecar(ctx, f.Geo)
	if err != nil {
		return nil, err
	}
	t.join(geo)
	if f.Simplified.Key != "" {
		t.simplified, err = t.openSidecar(ctx, f.Simplified)
	}
	return t, err
}

func newTable(files Files, main *frame.File) *Table {
	return &Table{
		Files: files, main: main, Schema: main.Schema.Without(JoinID), HasJoinID: main.Schema.Has(JoinID),
		Rows: main.Rows, RowBytes: main.RowBytes, Footer: main.Footer,
	}
}

func (t *Table) join(geo *sidecar) {
	geometry := geo.geometry
	geometry.Name, geometry.Nullable = frame.Geometry, true
	t.geo, t.Schema, t.RowBytes = geo, t.Schema.With(geometry), t.RowBytes+geo.file.RowBytes
}

func (t *Table) openSidecar(ctx context.Context, object store.Object) (*sidecar, error) {
	footer, err := dataroot.ReadFooter(ctx, t.Store, object)
	if err != nil {
		return nil, err
	}
	file, err := frame.Open(location(t.Store, object.Key), dataroot.NewReader(ctx, t.Store, object), footer.FileMetaData)
	if err != nil {
		return nil, err
	}
	return newSidecar(t.main, file)
}

// Rename gives a column of the main file another name from now on. The file stays as it is.
func (t *Table) Rename(old, name string) {
	t.main.Rename(old, name)
	t.Schema = t.Schema.Renamed(old, name)
}

// Combined reports whether the main file holds the geometry. Readers then ignore any sidecar.
func (t *Table) Combined() bool { return t.main.Schema.Has(frame.Geometry) }

// HasSimplified reports whether readers can get a simplified geometry.
func (t *Table) HasSimplified() bool { return t.simplified != nil }

// Scan is a frame.Scan. Columns that the table lacks are null.
func (t *Table) Scan(ctx context.Context, want []frame.Column, visit func(frame.Batch) error) error {
	var own []frame.Column
	joined := make([]*geometries, len(want))
	for i, column := range want {
		source := t.geo
		if column.Name == Simplified {
			column.Name, source = frame.Geometry, cmp.Or(t.simplified, t.geo)
		}
		if column.Name != frame.Geometry || source == nil || t.Rows == 0 {
			own = append(own, column)
			continue
		}
		var err error
		if joined[i], err = source.open(ctx); err != nil {
			return err
		}
	}
	reader := t.main.Reader(own)
	return frame.ReadAhead(t.Rows, t.RowBytes, visit, func(rows int) (frame.Batch, error) {
		batch, err := reader.Next(ctx, rows)
		for i, source := range joined {
			if source != nil && err == nil {
				var values arrow.Array
				values, err = source.next(ctx, rows)
				batch.Arrays = slices.Insert(batch.Arrays, i, values)
			}
		}
		return batch, err
	})
}

// Digest returns a column for hashing, as frame.File does. A geometry is the one that a reader joins to its row.
func (t *Table) Digest(ctx context.Context, name string, mixed bool) digest.Column {
	if name != frame.Geometry || t.geo == nil {
		return t.main.Digest(name, mixed)
	}
	open := sync.OnceValues(func() (*geometries, error) { return t.geo.open(ctx) })
	return func(cells []uint64) error {
		source, err := open()
		if err != nil {
			return err
		}
		for batch := range slices.Chunk(cells, frame.BatchRows(t.geo.file.RowBytes)) {
			values, err := source.next(ctx, len(batch))
			if err != nil {
				return err
			}
			for row := range batch {
				if values.IsValid(row) {
					batch[row] = digest.HashBinary(values.(*array.Binary).Value(row))
				}
			}
		}
		return nil
	}
}
