package aggregate

import (
	"context"
	"path"
	"slices"

	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// checkUnits fails for a unit that can hold none of the recipe's files of some level.
func (j Job) checkUnits(flag string, units []recipe.AdminID, level int) error {
	r := j.Table.Recipe
	for _, unit := range units {
		if !r.Scope.Overlaps(unit) {
			return usage.Errorf("%s %s is outside %s, the scope of %s", flag, unit, r.Scope.Name(), r.ID)
		}
		if unit.Level() > level {
			return usage.Errorf("%s %s is at admin level %d, but the files are those of level %d: name %s", flag, unit, unit.Level(), level, unit.Truncate(level).Name())
		}
	}
	return nil
}

// host returns the table that decides the levels and the bucket of the job's files.
func (j Job) host() (*recipe.Table, error) {
	unit := j.Table.Recipe.Scope
	if len(j.Units) > 0 {
		unit = j.Units[0]
	}
	return j.Layout.StorageTable(j.Table, unit)
}

// filesByUnit lists the keys in the table's folder of each unit of a level. The storage is the only list of units there is.
func (j Job) filesByUnit(ctx context.Context, host *recipe.Table, level int) (map[recipe.AdminID][]string, error) {
	bucket, err := j.Layout.Config.Folder(host.Bucket)
	if err != nil {
		return nil, err
	}
	scope, units := j.Table.Recipe.Scope, j.Units
	if len(units) == 0 {
		units = []recipe.AdminID{scope.Truncate(level)}
	}
	found := map[recipe.AdminID][]string{}
	for _, within := range units {
		folder := within.Folder()
		if within.Level() == level {
			folder = host.Folder(within)
		}
		objects, err := store.All(ctx, j.Store, bucket+folder)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			folder, name := path.Split(object.Key)
			if unit := recipe.UnitOf(name); unit.Level() == level && scope.Overlaps(unit) && folder == bucket+host.Folder(unit) {
				found[unit] = append(found[unit], object.Key)
			}
		}
	}
	for unit, keys := range found {
		slices.Sort(keys)
		found[unit] = slices.Compact(keys)
	}
	return found, nil
}
