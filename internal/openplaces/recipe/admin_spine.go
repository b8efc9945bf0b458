package recipe

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Units maps each admin unit to the units of one finer level that are inside it.
type Units map[AdminID][]AdminID

// UnitsAt returns the units of an admin level, from the newest admin spine that openplaces keeps in the tree.
// The result is empty if the tree has no spine for that level.
func (t *Tree) UnitsAt(level int) (Units, error) {
	files, err := fs.Glob(os.DirFS(t.Dir), fmt.Sprintf("_all/admin/spine/*/admin-spine-*_admin%d.csv", level))
	if len(files) == 0 {
		return nil, err
	}
	newest := slices.MaxFunc(files, func(a, b string) int { return compareVersions(path.Dir(a), path.Dir(b)) })
	rows, err := readColumns(filepath.Join(t.Dir, newest), fmt.Sprintf("admin%d_id", level))
	if err != nil {
		return nil, fmt.Errorf("admin spine: %w", err)
	}
	units := Units{}
	for _, row := range rows {
		unit := AdminID(row[0])
		for ancestorLevel := range unit.Level() {
			ancestor := unit.Truncate(ancestorLevel)
			units[ancestor] = append(units[ancestor], unit)
		}
	}
	return units, nil
}
