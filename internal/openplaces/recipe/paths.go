package recipe

import (
	"cmp"
	"fmt"
	"strings"
)

// Paths says where the outputs of a tree lie below a data root.
type Paths struct {
	Tree   *Tree
	Config *Config
}

// FileSpec picks one file of a table.
type FileSpec struct {
	// Unit defaults to the recipe's scope.
	Unit      AdminID
	Partition string
	// Bucket, if set, replaces the table's own.
	Bucket Bucket
	// AnyLevel allows a unit that is not at the table's save level, such as a chunk that is yet to be merged.
	AnyLevel bool
}

// StorageTable returns the table that decides the folder, bucket and levels of a table's files in a unit:
// the spine for enrich evidence, else the table itself.
func (l Paths) StorageTable(table *Table, unit AdminID) (*Table, error) {
	r := table.Recipe
	if r.Stage != Enrich {
		return table, nil
	}
	if !r.Scope.Covers(unit) {
		unit = r.Scope
	}
	spine := cmp.Or(l.Tree.spine(r, unit), l.Tree.byID[r.EntityRecipe])
	if spine == nil || spine.Stage == Enrich || spine.patches != "" {
		return nil, fmt.Errorf("%s enriches a %s spine, but the tree has none for %s", r.ID, r.entity.Kind, unit.Name())
	}
	return spine.Main(), nil
}

// Path returns the key of one file of a table.
func (l Paths) Path(table *Table, place FileSpec) (string, error) {
	r := table.Recipe
	unit := cmp.Or(place.Unit, r.Scope)
	host, err := l.StorageTable(table, unit)
	if err != nil {
		return "", err
	}
	// Evidence saved at a coarser level than its recipe's scope lies in a file of that coarser unit.
	if !r.Scope.Covers(unit) && (host == table || !unit.Covers(r.Scope)) {
		return "", fmt.Errorf("%s is outside %s, the scope of %s", unit.Name(), r.Scope.Name(), r.ID)
	}
	if !place.AnyLevel && unit.Level() != host.SaveLevel {
		return "", fmt.Errorf("%s saves a file for each unit of admin level %d, but %s is at level %d: name such a unit with --admin",
			r.ID, host.SaveLevel, unit.Name(), unit.Level())
	}
	bucket, err := l.Config.Folder(cmp.Or(place.Bucket, host.Bucket))
	if err != nil {
		return "", err
	}
	var partition, evidence string
	if place.Partition != "" {
		partition = sanitize(place.Partition)
	}
	if host != table {
		evidence = table.Dataset.String()
	}
	return bucket + host.Folder(unit) + join("_", string(unit), host.name, partition, evidence) + host.extension, nil
}

// Output returns the key that readers of a table open for a unit: the roll-up, if the recipe asks for a single file.
func (l Paths) Output(table *Table, unit AdminID) (string, error) {
	if table.AggregateBy.SingleFile {
		return l.Path(table, FileSpec{Unit: unit, Partition: AllPartitions})
	}
	return l.Path(table, FileSpec{Unit: unit})
}

// Folder is where, within any bucket, the table's files for a unit lie. It ends in a slash.
func (t *Table) Folder(unit AdminID) string {
	return unit.Folder() + allFolder + cmp.Or(t.Entity, t.Dataset).folder()
}

// UnitOf returns the admin unit that a file's name starts with.
func UnitOf(name string) AdminID {
	unit, _ := cutAdminID(name)
	return unit
}

// UnitOfFolder splits a folder within a bucket into the admin unit that it starts with and the rest.
func UnitOfFolder(folder string) (AdminID, string) {
	levels, rest, found := strings.Cut(folder, allFolder)
	if id := strings.ReplaceAll(strings.TrimSuffix(levels, "/"), "/", "-"); found && isAdminID(id) {
		return AdminID(id), rest
	} else if found {
		return Global, rest
	}
	return Global, folder
}
