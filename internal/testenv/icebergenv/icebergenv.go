// Package icebergenv gives tests a warehouse of Iceberg tables, in a bucket or a local folder,
// and one catalog that can be reached as a SQLite file, as a REST catalog and as Glue.
package icebergenv

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox/sampletable"
	"scrubber/internal/store"
	"scrubber/internal/testenv"
)

// Old is the age of every file that a table is made of: well past the default minimum age.
const Old = 30 * 24 * time.Hour

// Warehouse fails its test on any error.
type Warehouse struct {
	// Root is s3://BUCKET or an absolute folder.
	Root string
	// Bucket is nil for a local warehouse.
	Bucket      *testenv.Bucket
	CatalogFile string
	GlueEntries []GlueEntry

	t  testing.TB
	db *sql.DB
}

// OnS3 returns an empty warehouse in a fresh bucket.
func OnS3(t testing.TB) *Warehouse {
	bucket := testenv.NewBucket(t)
	return newWarehouse(t, bucket.URL(), bucket)
}

// OnDisk returns an empty warehouse in a fresh folder.
func OnDisk(t testing.TB) *Warehouse { return newWarehouse(t, t.TempDir(), nil) }

func newWarehouse(t testing.TB, root string, bucket *testenv.Bucket) *Warehouse {
	w := &Warehouse{Root: root, Bucket: bucket, CatalogFile: filepath.Join(t.TempDir(), "catalog.db"), t: t}
	var err error
	w.db, err = sampletable.OpenCatalog(t.Context(), w.CatalogFile)
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.db.Close() })
	return w
}

// SQLite is the catalog's URI.
func (w *Warehouse) SQLite() string { return "sqlite:///" + w.CatalogFile }

// Key turns any spelling of a location in the warehouse into its path below Root.
func (w *Warehouse) Key(location string) string {
	_, key, found := strings.Cut(location, strings.TrimPrefix(w.Root, "s3://")+"/")
	if !found {
		return location
	}
	return key
}

// Put writes a file, by its key or location, that looks age old.
func (w *Warehouse) Put(location, body string, age time.Duration) {
	if w.Bucket != nil {
		w.Bucket.Put(w.Key(location), body, age)
		return
	}
	path := filepath.Join(w.Root, w.Key(location))
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(w.t, os.WriteFile(path, []byte(body), 0o644))
	require.NoError(w.t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

// PutOld is a sampletable.Put.
func (w *Warehouse) PutOld(location string, body []byte) error {
	w.Put(location, string(body), Old)
	return nil
}

// Get reads a file by its key or location.
func (w *Warehouse) Get(location string) string {
	if w.Bucket != nil {
		return w.Bucket.Get(w.Key(location))
	}
	body, err := os.ReadFile(filepath.Join(w.Root, w.Key(location)))
	require.NoError(w.t, err)
	return string(body)
}

// Keys returns every file but the scrubber's own, sorted.
func (w *Warehouse) Keys() []string {
	var keys []string
	if w.Bucket != nil {
		keys = w.Bucket.Keys()
	} else {
		require.NoError(w.t, fs.WalkDir(os.DirFS(w.Root), ".", func(key string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				keys = append(keys, key)
			}
			return err
		}))
	}
	slices.Sort(keys)
	return slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, store.Housekeeping) })
}

// Gone returns those of the keys that no longer exist, sorted.
func (w *Warehouse) Gone(before []string) []string {
	now := w.Keys()
	return slices.DeleteFunc(slices.Clone(before), func(key string) bool {
		_, found := slices.BinarySearch(now, key)
		return found
	})
}

// Table is a table in the warehouse.
type Table struct {
	*sampletable.Table
	Name string

	w     *Warehouse
	files int64
}

// NewTable registers a table in a folder below Root, after that many commits of one file each.
func (w *Warehouse) NewTable(name, folder string, formatVersion, commits int) *Table {
	t := &Table{Table: sampletable.New(w.Root+"/"+folder, formatVersion, w.PutOld), Name: name, w: w}
	for range commits {
		t.Append(t.NewFile())
	}
	t.Publish()
	return t
}

// NewFile stores a data file that no snapshot names yet. Successive files fall on days that are out of order.
func (t *Table) NewFile() iceberg.DataFile {
	day := sampletable.FirstDay + iceberg.Date(t.files*3%5)
	t.files++
	return t.Orders(t.DataLocation(day, fmt.Sprintf("%05d-%s.parquet", t.files, uuid.New())), day, t.files*100)
}

// Naming returns an entry for a data file at any location, and stores nothing.
func (t *Table) Naming(location string) iceberg.DataFile {
	return t.Describe(iceberg.EntryContentData, location, sampletable.FirstDay, 0, 100).Build()
}

// Publish points the catalog at the latest metadata file.
func (t *Table) Publish() {
	require.NoError(t.w.t, t.Register(context.Background(), t.w.db, t.Name))
}

// Pointer returns the catalog's metadata file for a table, or nothing.
func (w *Warehouse) Pointer(name string) string {
	files := w.query(`SELECT metadata_location FROM iceberg_tables WHERE table_namespace || '.' || table_name = ?`, name)
	return strings.Join(files, "")
}

// Unregister takes a table out of the catalog and leaves its files.
func (w *Warehouse) Unregister(name string) bool {
	return len(w.query(`DELETE FROM iceberg_tables WHERE table_namespace || '.' || table_name = ? RETURNING table_name`, name)) > 0
}

func (w *Warehouse) swap(from, to string) bool {
	return len(w.query(`UPDATE iceberg_tables SET metadata_location = ? WHERE metadata_location = ? RETURNING table_name`, to, from)) > 0
}

func (w *Warehouse) namespaces() []string {
	return w.query(`SELECT DISTINCT namespace FROM iceberg_namespace_properties ORDER BY 1`)
}

func (w *Warehouse) tablesIn(namespace string) []string {
	return w.query(`SELECT table_name FROM iceberg_tables WHERE table_namespace = ? AND iceberg_type = 'TABLE' ORDER BY 1`, namespace)
}

func (w *Warehouse) viewsIn(namespace string) []string {
	return w.query(`SELECT table_name FROM iceberg_tables WHERE table_namespace = ? AND iceberg_type = 'VIEW' ORDER BY 1`, namespace)
}

// NewView registers a view, in a folder below Root, in the SQLite and the REST catalog. Its namespace must exist.
func (w *Warehouse) NewView(namespace, name, folder string) {
	location := w.Root + "/" + folder
	file := location + "/metadata/00000-view.metadata.json"
	w.Put(file, fmt.Sprintf(`{"view-uuid": %q, "format-version": 1, "location": %q, "current-version-id": 1, "version-log": [],
		"schemas": [{"schema-id": 0, "type": "struct", "fields": [{"id": 1, "name": "n", "required": false, "type": "int"}]}],
		"versions": [{"version-id": 1, "timestamp-ms": 1, "schema-id": 0, "summary": {}, "default-namespace": [%q],
			"representations": [{"type": "sql", "sql": "SELECT 1 AS n", "dialect": "spark"}]}]}`, uuid.New(), location, namespace), Old)
	w.Exec(`INSERT INTO iceberg_tables VALUES ('default', ?, ?, ?, NULL, 'VIEW')`, namespace, name, file)
}

// Exec changes the catalog's database.
func (w *Warehouse) Exec(statement string, arguments ...any) { w.query(statement, arguments...) }

func (w *Warehouse) query(statement string, arguments ...any) (column []string) {
	rows, err := w.db.QueryContext(context.Background(), statement, arguments...)
	require.NoError(w.t, err)
	defer rows.Close()
	for rows.Next() {
		var cell string
		require.NoError(w.t, rows.Scan(&cell))
		column = append(column, cell)
	}
	require.NoError(w.t, rows.Err())
	return column
}

// Current returns the metadata that the catalog points at.
func (w *Warehouse) Current(name string) table.Metadata {
	metadata, err := table.ParseMetadataString(w.Get(w.Pointer(name)))
	require.NoError(w.t, err)
	return metadata
}

// Manifest is a manifest with its live entries.
type Manifest struct {
	iceberg.ManifestFile
	Live []iceberg.ManifestEntry
}

// Manifests reads all of a snapshot's manifests.
func (w *Warehouse) Manifests(snapshot *table.Snapshot) []Manifest {
	listed, err := iceberg.ReadManifestList(strings.NewReader(w.Get(snapshot.ManifestList)))
	require.NoError(w.t, err)
	var manifests []Manifest
	for _, manifest := range listed {
		body := []byte(w.Get(manifest.FilePath()))
		require.Len(w.t, body, int(manifest.Length()))
		entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(body), true)
		require.NoError(w.t, err)
		manifests = append(manifests, Manifest{manifest, entries})
	}
	return manifests
}

// Entries spells out every field of every live entry of a snapshot, sorted.
func (w *Warehouse) Entries(snapshot *table.Snapshot) []string {
	var lines []string
	for _, manifest := range w.Manifests(snapshot) {
		for _, e := range manifest.Live {
			f := e.DataFile()
			lines = append(lines, fmt.Sprintln(f.FilePath(), f.ContentType(), f.FileFormat(), "spec", f.SpecID(), f.Partition(), f.Count(), f.FileSizeBytes(),
				"snapshot", e.SnapshotID(), "sequence", e.SequenceNum(), shown(e.FileSequenceNum()), "row", shown(f.FirstRowID()),
				f.ColumnSizes(), f.ValueCounts(), f.NullValueCounts(), f.NaNValueCounts(), f.LowerBoundValues(), f.UpperBoundValues(), f.SplitOffsets(),
				f.EqualityFieldIDs(), shown(f.SortOrderID()), shown(f.ReferencedDataFile()), shown(f.ContentOffset()), shown(f.ContentSizeInBytes())))
		}
	}
	slices.Sort(lines)
	return lines
}

func shown[T any](value *T) string {
	if value == nil {
		return "null"
	}
	return fmt.Sprint(*value)
}
