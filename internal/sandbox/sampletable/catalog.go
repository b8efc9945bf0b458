package sampletable

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// catalogTables has the schema of PyIceberg's SQL catalog and Java's JDBC catalog.
const catalogTables = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name TEXT NOT NULL, table_namespace TEXT NOT NULL, table_name TEXT NOT NULL,
	metadata_location TEXT, previous_metadata_location TEXT, iceberg_type TEXT,
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name TEXT NOT NULL, namespace TEXT NOT NULL, property_key TEXT NOT NULL, property_value TEXT,
	PRIMARY KEY (catalog_name, namespace, property_key))`

// OpenCatalog opens or creates the SQLite catalog at an absolute path.
func OpenCatalog(ctx context.Context, file string) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: file, RawQuery: "_pragma=busy_timeout(30000)&_pragma=synchronous(off)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, catalogTables); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Register points NAMESPACE.TABLE, in the catalog named "default", at the table's latest metadata file.
func (t *Table) Register(ctx context.Context, db *sql.DB, name string) error {
	if t.Err != nil {
		return t.Err
	}
	const statements = `
		INSERT OR IGNORE INTO iceberg_namespace_properties VALUES ('default', ?1, 'exists', 'true');
		INSERT OR REPLACE INTO iceberg_tables VALUES ('default', ?1, ?2, ?3, NULL, 'TABLE')`
	dot := strings.LastIndexByte(name, '.')
	_, err := db.ExecContext(ctx, statements, name[:dot], name[dot+1:], t.File)
	return err
}
