package recipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"scrubber/internal/parallel"
)

// maxListedErrors is the number of broken recipes that one error lists.
const maxListedErrors = 10

// Tree holds every recipe below one folder. It is safe for concurrent use.
type Tree struct {
	Dir string
	// Recipes are the recipes that loaded, ordered by ID.
	Recipes []*Recipe

	byID map[string]*Recipe
	// loadErrors holds the error of each file that did not load, by its path relative to Dir.
	loadErrors map[string]error
	// byType holds the recipes of each entity type, from the least preferred to the most preferred.
	byType map[string][]*Recipe
	// patches holds the patches of each recipe ID, from the widest scope to the narrowest.
	patches map[string][]*Recipe
}

// Load reads a recipe tree. A broken recipe does not make Load fail: its error is returned by Get and NewGraph.
func Load(dir string) (*Tree, error) {
	t := &Tree{
		Dir:        dir,
		byID:       map[string]*Recipe{},
		loadErrors: map[string]error{},
		byType:     map[string][]*Recipe{},
		patches:    map[string][]*Recipe{},
	}
	relPaths, err := t.findFiles()
	if err != nil {
		return nil, fmt.Errorf("read the recipe tree %s: %w: check --recipes", dir, err)
	}
	if len(relPaths) == 0 {
		return nil, fmt.Errorf("%s holds no .yaml recipe: check --recipes", dir)
	}

	recipes := make([]*Recipe, len(relPaths))
	parseErrors := make([]error, len(relPaths))
	// parallel.Each cannot fail here, since errors are recorded per file and the context never ends.
	_ = parallel.Each(context.Background(), runtime.GOMAXPROCS(0), len(relPaths), func(_ context.Context, i int) error {
		recipes[i], parseErrors[i] = parseRecipe(filepath.Join(dir, relPaths[i]), relPaths[i])
		return nil
	})
	for i, relPath := range relPaths {
		if parseErrors[i] != nil {
			t.addLoadError(relPath, parseErrors[i])
			continue
		}
		t.Recipes = append(t.Recipes, recipes[i])
	}
	t.buildIndexes()
	return t, nil
}

func (t *Tree) addLoadError(relPath string, err error) {
	t.loadErrors[relPath] = fmt.Errorf("%s: %w", filepath.Join(t.Dir, relPath), err)
}

// checkLoaded returns an error that lists the files that did not load, if there are any.
func (t *Tree) checkLoaded() error {
	if len(t.loadErrors) == 0 {
		return nil
	}
	relPaths := slices.Sorted(maps.Keys(t.loadErrors))
	var listed []error
	for _, relPath := range relPaths[:min(len(relPaths), maxListedErrors)] {
		listed = append(listed, t.loadErrors[relPath])
	}
	return fmt.Errorf("%d of the recipes did not load, so nothing can be judged until they are fixed:\n%w",
		len(t.loadErrors), errors.Join(listed...))
}

// findFiles returns the paths of the recipe files, relative to the tree. It records a load error for anything
// that could hide a recipe, because the inputs of an unseen recipe would look unused.
func (t *Tree) findFiles() ([]string, error) {
	var relPaths []string
	files := os.DirFS(t.Dir)
	err := fs.WalkDir(files, ".", func(relPath string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		extension := path.Ext(relPath)
		looksLikeYAML := strings.EqualFold(extension, ".yaml") || strings.EqualFold(extension, ".yml")
		switch {
		case relPath != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
		case extension == ".yaml":
			relPaths = append(relPaths, relPath)
		case looksLikeYAML && strings.Contains(relPath, allFolder):
			t.addLoadError(relPath, errors.New("a recipe's name must end in .yaml: rename it"))
		case entry.Type() == fs.ModeSymlink:
			if target, err := fs.Stat(files, relPath); err != nil || target.IsDir() {
				t.addLoadError(relPath, errors.New("this link may hide recipes: replace it with what it points to"))
			}
		}
		return nil
	})
	return relPaths, err
}

func (t *Tree) buildIndexes() {
	slices.SortFunc(t.Recipes, compareIDs)
	for _, recipe := range t.Recipes {
		t.byID[recipe.ID] = recipe
		if recipe.isPatch() {
			t.patches[recipe.patchTarget] = append(t.patches[recipe.patchTarget], recipe)
		} else {
			t.byType[recipe.entity.Kind] = append(t.byType[recipe.entity.Kind], recipe)
		}
	}
	compareScopeLevels := func(a, b *Recipe) int { return cmp.Compare(a.Scope.Level(), b.Scope.Level()) }
	for _, patches := range t.patches {
		slices.SortStableFunc(patches, compareScopeLevels)
	}
	for _, recipes := range t.byType {
		slices.SortStableFunc(recipes, func(a, b *Recipe) int {
			return cmp.Or(compareScopeLevels(a, b), compareRecipeVersions(a, b))
		})
	}
}

func compareIDs(a, b *Recipe) int { return cmp.Compare(a.ID, b.ID) }

func compareRecipeVersions(a, b *Recipe) int {
	return compareVersions(a.entity.Version, b.entity.Version)
}

// Get returns the recipe with an ID. It fails for a patch, which has no outputs.
func (t *Tree) Get(id string) (*Recipe, error) {
	id = recipeID(id)
	if recipe := t.byID[id]; recipe != nil {
		if recipe.isPatch() {
			return nil, fmt.Errorf("%s is a patch and writes nothing: name %s instead", id, recipe.patchTarget)
		}
		return recipe, nil
	}
	for relPath, err := range t.loadErrors {
		if path.Base(relPath) == id+".yaml" {
			return nil, err
		}
	}
	for _, recipe := range t.Recipes {
		if strings.Contains(strings.ToLower(recipe.ID), strings.ToLower(id)) {
			return nil, fmt.Errorf("%s has no recipe %q: did you mean %s?", t.Dir, id, recipe.ID)
		}
	}
	return nil, fmt.Errorf("%s has no recipe %q: a recipe's ID is its file's name without .yaml", t.Dir, id)
}

// bestRecipe returns the accepted recipe of a type and stage that covers the unit, or nil.
// It prefers the narrowest scope, and then the newest version.
func (t *Tree) bestRecipe(entityType string, stage Stage, unit AdminID, accept func(*Recipe) bool) *Recipe {
	for _, recipe := range slices.Backward(t.byType[entityType]) {
		hasPlainID := recipe.suffix == "" || recipe.entity.Source == ""
		if recipe.Stage != stage || !hasPlainID || recipe.isSupplement {
			continue
		}
		if recipe.Scope.Covers(unit) && accept(recipe) {
			return recipe
		}
	}
	return nil
}

// spine returns the recipe of the table that an enrich recipe adds evidence to in a unit, or nil.
func (t *Tree) spine(enrich *Recipe, unit AdminID) *Recipe {
	return t.bestRecipe(enrich.entity.Kind, Harmonize, unit, func(r *Recipe) bool { return r.entity.Source == "spine" })
}
