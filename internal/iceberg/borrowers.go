package iceberg

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go/table"
	"github.com/zeebo/xxh3"

	"scrubber/internal/finding"
)

// Importing or cloning makes one table name another's files. Reading every table of a large catalog
// would take hours, so the scrubber reads those that bear the marks of it.

// mayBorrow knows the name mapping that add_files and migrate leave, and the gc.enabled=false of a clone.
func (v *version) mayBorrow() bool {
	return !v.collectable || v.Properties()[table.DefaultNameMappingKey] != ""
}

func namedBy(borrower Name) string { return "the table " + borrower.String() + " names it" }

// readOther visits the files that another table names. What no retry could read is a warning.
func (s *survey) readOther(ctx context.Context, other Name, visit func(address)) (whole bool, err error) {
	walker := s.maintainer.newWalker(nil, func(r reference) { visit(addressOf(r.location)) })
	walker.lenient = true
	v, err := s.maintainer.load(ctx, other, nil)
	if err == nil {
		err = walker.walk(ctx, v)
	}
	switch {
	case err == nil, errors.Is(err, errNoTable):
		return true, nil
	case isLasting(err):
		s.warnf("could not check that %s uses none of its files: %v", other, err)
		return false, nil
	}
	return false, fmt.Errorf("check that %s uses none of its files: %w", other, err)
}

// others returns the catalog's other tables, or none if the operator has waived a census that failed.
func (s *survey) others() (others []*resident) {
	if s.maintainer.census == nil {
		return nil
	}
	for _, other := range s.maintainer.census.tables {
		if !s.maintainer.isSame(other.name, s.name) {
			others = append(others, other)
		}
	}
	return others
}

// keepBorrowed keeps the would-be orphans that another table names.
func (o *orphans) keepBorrowed(ctx context.Context) error {
	doomed := o.plan.With(finding.WouldDelete)
	for _, other := range o.others() {
		if !other.mayBorrow || len(doomed) == 0 {
			continue
		}
		borrowed, err := o.borrowedBy(ctx, other)
		if err != nil {
			return err
		}
		for i := 0; i < len(doomed) && len(borrowed) > 0; i++ {
			if borrowed[hashOf(o.folder.addressOf(doomed[i].Path))] {
				doomed[i].Keep(finding.Kept, namedBy(other.name))
			}
		}
	}
	return nil
}

// borrowedBy returns what a table names outside its own folders, and remembers it for the other tables of the stage.
func (o *orphans) borrowedBy(ctx context.Context, other *resident) (map[xxh3.Uint128]bool, error) {
	if other.borrowed != nil {
		return other.borrowed, nil
	}
	borrowed, data, metadata := map[xxh3.Uint128]bool{}, other.folders[0]+"/data", other.folders[0]+"/metadata"
	whole, err := o.readOther(ctx, other.name, func(a address) {
		if !a.inside(data) && !a.inside(metadata) {
			borrowed[hashOf(a)] = true
		}
	})
	if whole {
		other.borrowed = borrowed
	}
	return borrowed, err
}

// findBorrowed also reads every table of the namespace, since a drop is rare and takes everything.
func (d *drop) findBorrowed(ctx context.Context) error {
	d.borrowed = map[address]Name{}
	for _, other := range d.others() {
		if !other.mayBorrow && !d.maintainer.isSame(other.name.namespace(), d.name.namespace()) {
			continue
		}
		_, err := d.readOther(ctx, other.name, func(a address) {
			if _, ours := d.named[hashOf(a)]; ours {
				d.borrowed[a] = other.name
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
