package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Tree is every recipe below one folder. It is safe for concurrent use.
type Tree struct {
	Dir string
	// Recipes are those that loaded, ordered by ID.
	Recipes []*Recipe

	byID   map[string]*Recipe
	broken map[string]error
	// byType holds the recipes of each entity type, from the least preferred to the most.
	byType map[string][]*Recipe
	// patches holds the patches of each recipe, coarse to fine.
	patches map[string][]*Recipe
}

// Load reads a tree. A recipe that does not load fails only Get and Check.
func Load(dir string) (*Tree, error) {
	t := &Tree{
		Dir: dir, byID: map[string]*Recipe{}, broken: map[string]error{},
		byType: map[string][]*Recipe{}, patches: map[string][]*Recipe{},
	}
	places, err := t.findFiles()
	if err != nil {
		return nil, fmt.Errorf("read the recipe tree %s: %w: check --recipes", dir, err)
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("%s holds no .yaml recipe: check --recipes", dir)
	}

	recipes, failures := make([]*Recipe, len(places)), make([]error, len(places))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, place := range places {
		group.Go(func() error {
			recipes[i], failures[i] = parseRecipe(filepath.Join(dir, place), place)
			return nil
		})
	}
	_ = group.Wait() // Failures are kept per file.
	for i, place := range places {
		if failures[i] != nil {
			t.fail(place, failures[i])
			continue
		}
		t.Recipes = append(t.Recipes, recipes[i])
	}
	t.index()
	return t, nil
}

func (t *Tree) fail(place string, err error) {
	t.broken[place] = fmt.Errorf("%s: %w", filepath.Join(t.Dir, place), err)
}

// findFiles lists the recipes, and fails the tree for whatever might hide one: an unseen consumer protects nothing.
func (t *Tree) findFiles() (places []string, err error) {
	files := os.DirFS(t.Dir)
	err = fs.WalkDir(files, ".", func(place string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch extension := path.Ext(place); {
		case place != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
		case extension == ".yaml":
			places = append(places, place)
		case strings.Contains(place, allFolder) && (strings.EqualFold(extension, ".yaml") || strings.EqualFold(extension, ".yml")):
			t.fail(place, errors.New("a recipe's name must end in .yaml: rename it"))
		case entry.Type() == fs.ModeSymlink:
			if target, err := fs.Stat(files, place); err != nil || target.IsDir() {
				t.fail(place, errors.New("this link may hide recipes: replace it with what it points to"))
			}
		}
		return nil
	})
	return places, err
}

func (t *Tree) index() {
	slices.SortFunc(t.Recipes, func(a, b *Recipe) int { return cmp.Compare(a.ID, b.ID) })
	for _, r := range t.Recipes {
		t.byID[r.ID] = r
		if r.patches != "" {
			t.patches[r.patches] = append(t.patches[r.patches], r)
		} else {
			t.byType[r.entity.Kind] = append(t.byType[r.entity.Kind], r)
		}
	}
	byDepth := func(a, b *Recipe) int { return cmp.Compare(a.Scope.Level(), b.Scope.Level()) }
	for _, patches := range t.patches {
		slices.SortStableFunc(patches, byDepth)
	}
	for _, recipes := range t.byType {
		slices.SortStableFunc(recipes, func(a, b *Recipe) int {
			return cmp.Or(byDepth(a, b), compareVersions(a.entity.Version, b.entity.Version))
		})
	}
}

// Get returns a recipe that writes something.
func (t *Tree) Get(id string) (*Recipe, error) {
	id = recipeID(id)
	if r := t.byID[id]; r != nil {
		if r.patches != "" {
			return nil, fmt.Errorf("%s is a patch and writes nothing: name %s instead", id, r.patches)
		}
		return r, nil
	}
	for place, err := range t.broken {
		if path.Base(place) == id+".yaml" {
			return nil, err
		}
	}
	for _, r := range t.Recipes {
		if strings.Contains(strings.ToLower(r.ID), strings.ToLower(id)) {
			return nil, fmt.Errorf("%s has no recipe %q: did you mean %s?", t.Dir, id, r.ID)
		}
	}
	return nil, fmt.Errorf("%s has no recipe %q: a recipe's ID is its file's name without .yaml", t.Dir, id)
}

// best returns the most specific, then newest, recipe of a type and stage that covers the unit, or nil.
func (t *Tree) best(entityType string, stage Stage, unit AdminID, accept func(*Recipe) bool) *Recipe {
	for _, r := range slices.Backward(t.byType[entityType]) {
		searched := r.suffix == "" || r.entity.Source == ""
		if r.Stage == stage && searched && !r.supplement && r.Scope.Covers(unit) && accept(r) {
			return r
		}
	}
	return nil
}

// spine returns the table that an enrich recipe adds evidence to in a unit, or nil.
func (t *Tree) spine(enrich *Recipe, unit AdminID) *Recipe {
	return t.best(enrich.entity.Kind, Harmonize, unit, func(r *Recipe) bool { return r.entity.Source == "spine" })
}
