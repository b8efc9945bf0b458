package iceberg

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	_ "modernc.org/sqlite" // the driver, in pure Go
)

// AnchorURI makes the path of a SQLite catalog absolute, starting from folder. It returns other URIs unchanged.
func AnchorURI(folder, uri string) string {
	file, ok := strings.CutPrefix(uri, sqlitePrefix)
	if !ok || filepath.IsAbs(file) {
		return uri
	}
	anchored, err := filepath.Abs(filepath.Join(folder, file))
	if err != nil {
		return uri
	}
	// In PyIceberg three slashes start a relative path and four an absolute path, but people write three for both.
	if !fileExists(anchored) && fileExists("/"+file) {
		anchored = "/" + file
	}
	return sqlitePrefix + anchored
}

func fileExists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// sqliteFile returns the path of the catalog's database, or false if this is not a SQLite catalog.
func (c Catalog) sqliteFile() (string, bool) { return strings.CutPrefix(c.URI, sqlitePrefix) }

// isDatabaseFile reports whether p has the name of the catalog's SQLite file or of one of its journals.
func (c Catalog) isDatabaseFile(p canonicalPath) bool {
	file, ok := c.sqliteFile()
	return ok && strings.HasPrefix(p.base(), filepath.Base(file))
}

func (c Catalog) connectSQLite(ctx context.Context, file string) (connection, error) {
	source := url.URL{Scheme: "file", Path: file, RawQuery: "mode=rw&_pragma=busy_timeout(30000)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return connection{}, err
	}
	closeDB := func() { _ = db.Close() }

	// iceberg-go logs advice to migrate the database schema that PyIceberg writes, with a setting that we do not offer.
	// Turn the library's log lines into debug messages while the catalog is opened.
	previousLevel := slog.SetLogLoggerLevel(slog.LevelDebug)
	defer slog.SetLogLoggerLevel(previousLevel)

	if err := c.checkCatalogName(ctx, db); err != nil {
		closeDB()
		return connection{}, err
	}
	opened, err := sqlcatalog.NewCatalog(c.Name, db, sqlcatalog.SQLite, iceberg.Properties{"init_catalog_tables": "false"})
	if err != nil {
		closeDB()
		return connection{}, err
	}
	lister := sqliteLister{db: db, ownCatalog: c.Name}
	return connection{catalog: opened, listEntries: lister.listEntries, close: closeDB}, nil
}

// checkCatalogName fails if the database has other catalogs but none named c.Name.
// A mistyped name would otherwise look like an empty catalog.
func (c Catalog) checkCatalogName(ctx context.Context, db *sql.DB) error {
	const (
		namesQuery = `SELECT group_concat(name, char(10)) FROM (SELECT DISTINCT catalog_name AS name FROM iceberg_tables)`
		countQuery = `SELECT count(*) FROM iceberg_namespace_properties WHERE catalog_name = ?`
	)
	var joinedNames sql.NullString
	if err := db.QueryRowContext(ctx, namesQuery).Scan(&joinedNames); err != nil {
		return fmt.Errorf("the file cannot be read as an Iceberg catalog: %w", err)
	}
	names := strings.Split(joinedNames.String, "\n")
	if !joinedNames.Valid || slices.Contains(names, c.Name) {
		return nil
	}
	// The catalog may exist with namespaces but no tables.
	var namespaces int
	err := db.QueryRowContext(ctx, countQuery, c.Name).Scan(&namespaces)
	if err != nil || namespaces == 0 {
		return fmt.Errorf("the file has no catalog named %q: set --catalog-name to one of %q", c.Name, names)
	}
	return nil
}

// sqliteLister lists the entries of every catalog in a database. Those of other catalogs are named CATALOG:NAMESPACE.TABLE.
type sqliteLister struct {
	db         *sql.DB
	ownCatalog string
}

func (l sqliteLister) listEntries(ctx context.Context, _ *Maintainer) ([]*catalogEntry, error) {
	entries, err := l.queryEntries(ctx)
	if err != nil {
		return nil, scanError("the rest of the catalog", err)
	}
	return entries, nil
}

func (l sqliteLister) queryEntries(ctx context.Context) ([]*catalogEntry, error) {
	const (
		hasTypeQuery = `SELECT count(*) FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'`
		entriesQuery = `SELECT catalog_name, table_namespace, table_name, coalesce(metadata_location, ''), %s
			FROM iceberg_tables`
	)
	// Older databases have no iceberg_type column, and hold only tables.
	var hasTypeColumn bool
	if err := l.db.QueryRowContext(ctx, hasTypeQuery).Scan(&hasTypeColumn); err != nil {
		return nil, err
	}
	typeColumn := `'TABLE'`
	if hasTypeColumn {
		typeColumn = `coalesce(iceberg_type, 'TABLE')`
	}

	rows, err := l.db.QueryContext(ctx, fmt.Sprintf(entriesQuery, typeColumn))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var entries []*catalogEntry
	for rows.Next() {
		var catalogName, namespace, name, file, entryType string
		if err := rows.Scan(&catalogName, &namespace, &name, &file, &entryType); err != nil {
			return nil, err
		}
		if catalogName != l.ownCatalog {
			namespace = catalogName + ":" + namespace
		}
		entries = append(entries, &catalogEntry{
			name:           append(strings.Split(namespace, "."), name),
			metadataFile:   file,
			isIcebergTable: catalogName == l.ownCatalog && entryType == "TABLE",
		})
	}
	return entries, rows.Err()
}
