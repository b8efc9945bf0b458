// Package retention decides which outputs of a recipe tree have served their purpose.
// Every verdict is worked out afresh from the recipes, the consumers' files and the receipts.
package retention

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/policy"
	"scrubber/internal/store"
)

// Root is a data root together with the recipes that explain it.
type Root struct {
	recipe.Paths
	Store store.Store
	// Registry is nil if there is none. Column types then go unchecked.
	Registry *recipe.Registry
	// Policy is shown the files of each row.
	Policy *policy.Policy

	graph  *recipe.Graph
	owners *recipe.Owners
	// absent maps the IDs that are named somewhere, but are not in the tree, to who names them.
	absent       map[string]string
	absentOwners *recipe.Owners

	// tables is keyed by a file's version, so that no footer is read twice.
	tables  memo[fileVersion, tableFacts]
	schemas memo[[sha256.Size]byte, tableFacts]
	units   memo[int, recipe.Units]
}

// Open fails if the tree cannot be trusted to name every consumer.
func Open(s store.Store, layout recipe.Paths, registry *recipe.Registry) (*Root, error) {
	graph, err := recipe.NewGraph(layout.Tree)
	if err != nil {
		return nil, err
	}
	r := &Root{
		Paths: layout, Store: s, Registry: registry,
		graph: graph, owners: recipe.NewOwners(layout.Tree.Recipes), absent: maps.Clone(graph.Absent),
	}
	for _, pin := range layout.Config.Pins() {
		i := slices.IndexFunc(layout.Tree.Recipes, func(known *recipe.Recipe) bool { return strings.EqualFold(known.ID, pin) })
		if i < 0 {
			r.absent[pin] = pinSetting
		} else if id := layout.Tree.Recipes[i].ID; id != pin {
			return nil, fmt.Errorf("%s in the openplaces config names %s, which would pin nothing: spell it %s", pinSetting, pin, id)
		}
	}
	var outlines []*recipe.Recipe
	for _, id := range slices.Sorted(maps.Keys(r.absent)) {
		outlines = append(outlines, recipe.Stub(id))
	}
	r.absentOwners = recipe.NewOwners(outlines)
	return r, nil
}

const pinSetting = "retention.recipes"

// ConfigNote says which config files were read, since these hold the user's pins.
func (r *Root) ConfigNote() string {
	if len(r.Config.Files) == 0 {
		return "openplaces config: none found, so the defaults apply (--openplaces-config)"
	}
	return "openplaces config: " + strings.Join(r.Config.Files, ", then ")
}

// newPlan starts a plan with what its reader must know about the inputs of the survey.
func (r *Root) newPlan(stage string) *finding.Plan {
	plan := &finding.Plan{Kind: finding.Recipes, Stage: stage, Root: r.Store.URL()}
	registry := "none, so column types are not checked (--registry)"
	if r.Registry != nil {
		registry = r.Registry.File
	}
	plan.Notes = []string{
		fmt.Sprintf("recipes: %d in %s", len(r.Tree.Recipes), r.Tree.Dir),
		r.ConfigNote(),
		"attribute registry: " + registry,
	}
	if len(r.graph.Absent) > 0 {
		plan.Notes = append(plan.Notes, "named as inputs but not in the tree: "+some(slices.Sorted(maps.Keys(r.graph.Absent)), ", "))
	}
	for _, pin := range r.Config.Pins() {
		if r.absent[pin] == pinSetting {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s names %s, which is not in the tree: check its spelling", pinSetting, pin))
		}
	}
	return plan
}

var errFound = errors.New("found")

// holds reports whether any bucket has a file that is wanted. It stops at the first.
func (r *Root) holds(ctx context.Context, wanted func(key string) bool) (bool, error) {
	for _, bucket := range r.Config.Buckets() {
		folder, err := r.Config.Folder(bucket)
		// Any project may have folders called models and reports.
		if err != nil || bucket.ReportOnly() && bucket != recipe.Share {
			continue
		}
		err = r.Store.List(ctx, folder, func(page []store.Object) error {
			if slices.ContainsFunc(page, func(object store.Object) bool { return wanted(object.Key) }) {
				return errFound
			}
			return nil
		})
		if errors.Is(err, errFound) {
			return true, nil
		}
		if err != nil && !errors.Is(err, store.ErrLink) {
			return false, err
		}
	}
	return false, nil
}

// checkNotEmpty tells a survey that found nothing from one of the wrong folder.
func (r *Root) checkNotEmpty(ctx context.Context) error {
	found, err := r.holds(ctx, func(string) bool { return true })
	if err == nil && !found {
		cache, _ := r.Config.Folder(recipe.Cache)
		err = fmt.Errorf("%s has no file in %s or any other bucket: check that --root names the data root itself", r.Store.URL(), cache)
	}
	return err
}

// shown is how many items of a list a message names.
const shown = 8

func some(items []string, separator string) string {
	if len(items) > shown {
		items = append(items[:shown:shown], fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(items, separator)
}
