// Package iceberg maintains Apache Iceberg tables: it finds orphan files, merges manifests and drops tables.
// iceberg-go supplies the catalogs and the file formats. Only package purge deletes.
package iceberg

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/catalog"

	"scrubber/finding"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// The stages, as plans name them.
const (
	StageOrphans = "iceberg orphans"
	StageRewrite = "iceberg rewrite-manifests"
	StageDrop    = "iceberg drop"
)

// The classes of the rows and tallies.
const (
	Live       finding.Class = "live"        // named by the metadata
	Hidden     finding.Class = "hidden"      // starts with _ or . and is no partition folder
	Orphan     finding.Class = "orphan"      // named by nothing, and old
	InFlight   finding.Class = "in-flight"   // named by nothing, and young
	OtherTable finding.Class = "other-table" // the folder of another table or a view, or another table's metadata file
	Manifests  finding.Class = "manifests"   // a rewrite

	// The classes of a drop.
	Table        finding.Class = "table"
	Data         finding.Class = "data"
	Metadata     finding.Class = "metadata"
	External     finding.Class = "external"
	Unreferenced finding.Class = "unreferenced"
	Leftover     finding.Class = "leftover"
)

// Task is a plan for one table. The plan holds any error.
type Task struct {
	purge.Task
	// Rewrite, if set, commits the plan's would_rewrite row. It deletes nothing, so it is no part of the purge.
	Rewrite func(context.Context)
}

// catalogTimeout limits one call to a catalog, the metadata files that it reads and writes included.
const catalogTimeout = 2 * time.Minute

// Maintainer is a catalog and the storage of its tables. It works on one table at a time.
type Maintainer struct {
	connection
	settings Catalog
	storage  *storage
	// census is taken once, when the first table has something to delete.
	census *census
}

// Open connects to a catalog.
func Open(ctx context.Context, settings Catalog, opener Opener) (*Maintainer, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	registerFileIO()
	l := &Maintainer{settings: settings, storage: &storage{opener: opener, stores: map[string]store.Store{}}}
	err := l.call(ctx, func(ctx context.Context) (err error) {
		l.connection, err = settings.connect(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the catalog %s: %w", settings.URI, err)
	}
	return l, nil
}

// Close lets go of the catalog.
func (l *Maintainer) Close() { l.close() }

// call is the frame of every request to the catalog.
func (l *Maintainer) call(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, storageKey{}, l.storage), catalogTimeout)
	defer cancel()
	return l.settings.explain(request(ctx))
}

// newTask has prepare fill in a plan and return how to carry it out. After an error the plan has no rows.
func (l *Maintainer) newTask(ctx context.Context, stage string, name Name, options Options, prepare func(*finding.Plan) (Task, error)) Task {
	l.storage.progress = options.Progress
	defer func() { l.storage.progress = nil }()
	plan := &finding.Plan{Kind: finding.Iceberg, Stage: stage, Root: l.settings.URI}
	task, err := prepare(plan)
	if err != nil {
		task, plan.Findings = Task{}, nil
		record(ctx, plan, name, err)
	}
	task.Plan = plan
	return task
}

// Name is the levels of a namespace, and then a table or "*" for all of its tables.
type Name []string

// ParseName reads NAMESPACE.TABLE or NAMESPACE.*.
func ParseName(text string) (Name, error) {
	name := Name(strings.Split(strings.TrimSpace(text), "."))
	if len(name) < 2 || slices.Contains(name, "") || strings.Contains(strings.TrimSuffix(name.String(), ".*"), "*") {
		return nil, fmt.Errorf("%q is not a table's name: write NAMESPACE.TABLE, or NAMESPACE.* for a whole namespace", text)
	}
	return name, nil
}

func (n Name) String() string { return strings.Join(n, ".") }

// IsPattern reports whether the name stands for a whole namespace.
func (n Name) IsPattern() bool { return n[len(n)-1] == "*" }

func (n Name) namespace() []string { return n[:len(n)-1] }

// isSame allows for Glue, which folds names to lower case.
func (l *Maintainer) isSame(a, b Name) bool {
	return slices.Equal(a, b) || l.catalog.CatalogType() == catalog.Glue && slices.EqualFunc(a, b, strings.EqualFold)
}

// Tables returns, sorted and once each, the tables that the names stand for.
func (l *Maintainer) Tables(ctx context.Context, names []Name) ([]Name, error) {
	var tables []Name
	for _, name := range names {
		if !name.IsPattern() {
			tables = append(tables, name)
			continue
		}
		listed, err := l.namesIn(ctx, name.namespace(), l.catalog.ListTables)
		if errors.Is(err, catalog.ErrNoSuchNamespace) {
			err = errors.New("the catalog has no such namespace: check its name")
		}
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", name, err)
		}
		tables = append(tables, listed...)
	}
	slices.SortFunc(tables, slices.Compare)
	return slices.CompactFunc(tables, slices.Equal), nil
}

func (l *Maintainer) namesIn(ctx context.Context, namespace []string, list func(context.Context, []string) iter.Seq2[[]string, error]) (names []Name, err error) {
	err = l.call(ctx, func(ctx context.Context) error {
		for name, err := range list(ctx, namespace) {
			if err != nil {
				return err
			}
			names = append(names, name)
		}
		return nil
	})
	return names, err
}
