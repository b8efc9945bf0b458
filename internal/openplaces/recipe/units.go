package recipe

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Units maps each unit to those of one level that lie within it.
type Units map[AdminID][]AdminID

// UnitsAt reads the admin spine that openplaces keeps in the tree. It is empty if the tree has none for the level.
func (t *Tree) UnitsAt(level int) (Units, error) {
	places, err := fs.Glob(os.DirFS(t.Dir), fmt.Sprintf("_all/admin/spine/*/admin-spine-*_admin%d.csv", level))
	if len(places) == 0 {
		return nil, err
	}
	newest := slices.MaxFunc(places, func(a, b string) int { return compareVersions(path.Dir(a), path.Dir(b)) })
	rows, err := readColumns(filepath.Join(t.Dir, newest), fmt.Sprintf("admin%d_id", level))
	if err != nil {
		return nil, fmt.Errorf("admin spine: %w", err)
	}
	units := Units{}
	for _, row := range rows {
		unit := AdminID(row[0])
		for above := range unit.Level() {
			units[unit.Truncate(above)] = append(units[unit.Truncate(above)], unit)
		}
	}
	return units, nil
}
