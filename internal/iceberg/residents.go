package iceberg

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
)

// lister returns every entry of a catalog. iceberg-go's own listings have only Iceberg tables.
type lister func(context.Context, *Maintainer) ([]*resident, error)

// sqlResidents includes the other catalogs in the same database, under their names.
func sqlResidents(db *sql.DB, ownCatalog string) lister {
	return func(ctx context.Context, _ *Maintainer) ([]*resident, error) {
		residents, err := queryResidents(ctx, db, ownCatalog)
		if err != nil {
			return nil, unread("the rest of the catalog", err)
		}
		return residents, nil
	}
}

func queryResidents(ctx context.Context, db *sql.DB, ownCatalog string) (residents []*resident, err error) {
	const query = `SELECT catalog_name, table_namespace, table_name, coalesce(metadata_location, ''), %s FROM iceberg_tables`
	var hasTypes bool
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'`).Scan(&hasTypes)
	if err != nil {
		return nil, err
	}
	typeColumn := `'TABLE'`
	if hasTypes {
		typeColumn = `coalesce(iceberg_type, 'TABLE')`
	}
	rows, err := db.QueryContext(ctx, fmt.Sprintf(query, typeColumn))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var catalogName, namespace, name, file, entryType string
		if err := rows.Scan(&catalogName, &namespace, &name, &file, &entryType); err != nil {
			return nil, err
		}
		if catalogName != ownCatalog {
			namespace = catalogName + ":" + namespace
		}
		isTable := catalogName == ownCatalog && entryType == "TABLE"
		residents = append(residents, &resident{name: append(strings.Split(namespace, "."), name), file: file, iceberg: isTable})
	}
	return residents, rows.Err()
}

func restResidents(server *rest.Catalog) lister {
	return func(ctx context.Context, l *Maintainer) ([]*resident, error) {
		namespaces, err := l.allNamespaces(ctx)
		if err != nil {
			return nil, err
		}
		var residents []*resident
		for _, namespace := range namespaces {
			tables, errTables := l.namesIn(ctx, namespace, server.ListTables)
			views, errViews := l.namesIn(ctx, namespace, server.ListViews)
			if isUnsupported(errViews) || isEmptyReply(errViews) {
				errViews = nil
			}
			if err := cmp.Or(unlessAbsent(errTables), unlessAbsent(errViews)); err != nil {
				return nil, unread("the namespace "+namespace.String(), err)
			}
			for _, name := range tables {
				residents = append(residents, &resident{name: name, iceberg: true, locate: l.locateTable})
			}
			for _, name := range views {
				residents = append(residents, &resident{name: name, locate: l.viewLocator(server)})
			}
		}
		return residents, nil
	}
}

// unlessAbsent passes over a namespace that was dropped meanwhile.
func unlessAbsent(err error) error {
	if errors.Is(err, catalog.ErrNoSuchNamespace) {
		return nil
	}
	return err
}

// isUnsupported knows how a server says that it has no views, or no nested namespaces. iceberg-go gives the type only as text.
func isUnsupported(err error) bool {
	return errors.Is(err, iceberg.ErrNotImplemented) || err != nil && strings.Contains(err.Error(), "UnsupportedOperationException")
}

// isEmptyReply knows how Iceberg's own server lists the views of a catalog that cannot have any.
func isEmptyReply(err error) bool {
	return errors.Is(err, rest.ErrRESTError) && strings.HasSuffix(err.Error(), "payload: `EOF`")
}

func (l *Maintainer) allNamespaces(ctx context.Context) ([]Name, error) {
	found, seen := []Name{nil}, map[string]bool{}
	for i := 0; i < len(found); i++ {
		err := l.call(ctx, func(ctx context.Context) error {
			children, err := l.catalog.ListNamespaces(ctx, found[i])
			for _, child := range children {
				if key := fmt.Sprintf("%q", child); !seen[key] {
					seen[key], found = true, append(found, child)
				}
			}
			return err
		})
		isFlat := i > 0 && isUnsupported(err)
		if unlessAbsent(err) != nil && !isFlat {
			return nil, unread("the tables of "+append(slices.Clip(found[i]), "*").String(), err)
		}
	}
	return found[1:], nil
}

func (l *Maintainer) locateTable(ctx context.Context, r *resident) error {
	v, err := l.ask(ctx, r.name)
	if err == nil {
		r.describe(v)
	}
	return err
}

func (l *Maintainer) viewLocator(server *rest.Catalog) func(context.Context, *resident) error {
	return func(ctx context.Context, r *resident) error {
		return l.call(ctx, func(ctx context.Context) error {
			view, err := server.LoadView(ctx, r.name)
			if errors.Is(err, catalog.ErrNoSuchView) {
				return errNoTable
			}
			if err == nil {
				r.addLocation(addressOf(view.Location()))
				r.addLocation(addressOf(view.MetadataLocation()).parent())
			}
			return err
		})
	}
}
