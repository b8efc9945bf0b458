package aggregate

import (
	"context"
	"path"
	"slices"

	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// checkUnits returns a usage error if one of a flag's units is outside the recipe's scope, or is finer than the given level.
func (j Job) checkUnits(flag string, units []recipe.AdminID, level int) error {
	scope := j.Table.Recipe.Scope
	for _, unit := range units {
		if !scope.Overlaps(unit) {
			return usage.Errorf("%s %s is outside %s, the scope of %s", flag, unit, scope.Name(), j.Table.Recipe.ID)
		}
		if unit.Level() > level {
			return usage.Errorf("%s %s is at admin level %d, but the files are at level %d: name %s",
				flag, unit, unit.Level(), level, unit.Truncate(level).Name())
		}
	}
	return nil
}

// storageTable returns the table that decides the folders, admin levels and bucket of the job's files.
func (j Job) storageTable() (*recipe.Table, error) {
	unit := j.Table.Recipe.Scope
	if len(j.Units) > 0 {
		unit = j.Units[0]
	}
	return j.Paths.StorageTable(j.Table, unit)
}

// listByUnit returns, for each admin unit of the given level, the sorted keys in the table's folder of that unit.
// The scrubber has no list of admin units, so it learns them from the file names.
func (j Job) listByUnit(ctx context.Context, storageTable *recipe.Table, level int) (map[recipe.AdminID][]string, error) {
	bucketFolder, err := j.Paths.Config.Folder(storageTable.Bucket)
	if err != nil {
		return nil, err
	}
	scope := j.Table.Recipe.Scope
	searchUnits := j.Units
	if len(searchUnits) == 0 {
		searchUnits = []recipe.AdminID{scope.Truncate(level)}
	}
	keysByUnit := map[recipe.AdminID][]string{}
	for _, searchUnit := range searchUnits {
		searchFolder := searchUnit.Folder()
		if searchUnit.Level() == level {
			searchFolder = storageTable.Folder(searchUnit)
		}
		objects, err := store.All(ctx, j.Store, bucketFolder+searchFolder)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			folder, name := path.Split(object.Key)
			unit := recipe.UnitOf(name)
			if unit.Level() == level && scope.Overlaps(unit) && folder == bucketFolder+storageTable.Folder(unit) {
				keysByUnit[unit] = append(keysByUnit[unit], object.Key)
			}
		}
	}
	// If one of the job's units contains another, some keys were listed twice.
	for unit, keys := range keysByUnit {
		slices.Sort(keys)
		keysByUnit[unit] = slices.Compact(keys)
	}
	return keysByUnit, nil
}
