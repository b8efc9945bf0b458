package job

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
)

// RecipesFlags is the group of settings that every recipe command takes.
const RecipesFlags = "recipes"

// RecipesConfig says where a project's recipes and data are.
type RecipesConfig struct {
	Root     string
	Recipes  string
	Config   string
	Registry string
	Admin    []string
}

func (r *RecipesConfig) define(flags *pflag.FlagSet) {
	flags.StringVar(&r.Root, "root", "", "the data root: a `folder` or s3://BUCKET/PREFIX (default: data_root in the openplaces config)")
	flags.StringVar(&r.Recipes, "recipes", "", "`folder` at the top of the recipe tree")
	flags.StringVar(&r.Config, "openplaces-config", "", "the project's config `file` (default: the nearest openplaces.yaml above --recipes); the user's own is read too")
	flags.StringVar(&r.Registry, "registry", "", "the attribute registry's CSV `file` (default: core/attribute_registry.csv beside --recipes, if it exists)")
	flags.Var(newNames(&r.Admin), "admin", "only this admin unit's `ID`, such as US-NC-BRU; may be repeated")
	mark(flags, localPath, "root", "recipes", "openplaces-config", "registry")
}

// Project is an opened data root with its recipes.
type Project struct {
	recipe.Layout
	Store store.Store
	// Registry is nil if there is none.
	Registry *recipe.Registry
	// Units are those of --admin.
	Units []recipe.AdminID
}

// openProject reads the tree, the config and the registry, and opens the root. It changes nothing.
func (s *Session) openProject(ctx context.Context) (*Project, error) {
	settings := s.Config.Recipes
	project, err := settings.read()
	if err != nil {
		return nil, AsUsage(err)
	}
	if project.Config.Root == "" {
		return nil, Usagef("give --root, or set directories.data_root in the openplaces config")
	}
	if project.Store, err = store.Open(ctx, s.Connection, project.Config.Root); err != nil {
		if strings.HasPrefix(project.Config.Root, "s3://") {
			return nil, err
		}
		return nil, Usagef("--root: %w", err)
	}
	return project, nil
}

func (r RecipesConfig) read() (p *Project, err error) {
	if r.Recipes == "" {
		return nil, Usagef("give --recipes, the folder at the top of the recipe tree (src/openplaces/recipes in a checkout of openplaces)")
	}
	p = &Project{}
	for _, text := range r.Admin {
		unit, err := recipe.ParseAdminID(strings.TrimSpace(text))
		if err != nil {
			return nil, Usagef("--admin: %w", err)
		}
		p.Units = append(p.Units, unit)
	}
	if p.Tree, err = recipe.Load(r.Recipes); err != nil {
		return nil, err
	}
	if p.Config, err = recipe.LoadConfig(recipe.ConfigSources{Project: r.Config, Recipes: r.Recipes, Root: r.Root}); err != nil {
		return nil, err
	}
	if r.Registry == "" {
		r.Registry, err = recipe.FindRegistry(r.Recipes)
	}
	if r.Registry != "" && err == nil {
		p.Registry, err = recipe.LoadRegistry(r.Registry, p.Tree)
	}
	return p, err
}

// dataLock is the lock on a project's root, waiting as long as --lease-wait says.
func (s *Session) dataLock(p *Project, units ...recipe.AdminID) dataroot.Lock {
	return dataroot.Lock{Store: p.Store, Units: units, Wait: s.Config.LeaseWait}
}

// names is a list flag that rejects a blank value. An unset shell variable must not widen a purge to everything.
type names struct {
	pflag.SliceValue
	list pflag.Value
}

func newNames(target *[]string) names {
	var flags pflag.FlagSet
	flags.StringSliceVar(target, "names", *target, "")
	list := flags.Lookup("names").Value
	return names{list.(pflag.SliceValue), list}
}

func (n names) Set(text string) error {
	if strings.Trim(text, ", ") == "" {
		return errors.New("it is empty: give a value, or leave the flag out")
	}
	return n.list.Set(text)
}

func (n names) String() string { return strings.Join(n.GetSlice(), ",") }

func (names) Type() string { return "names" }
