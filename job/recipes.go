package job

import (
	"context"
	"strings"

	"scrubber/internal/config"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/store"
	"scrubber/internal/usage"
)

// Project is an opened data root with its recipes.
type Project struct {
	recipe.Paths
	Store store.Store
	// Registry is nil if there is none.
	Registry *recipe.Registry
	// Units are those of --admin.
	Units []recipe.AdminID
}

// openProject reads the tree, the config and the registry, and opens the root. It changes nothing.
func (s *Session) openProject(ctx context.Context) (*Project, error) {
	settings := s.Config.Recipes
	project, err := readProject(settings)
	if err != nil {
		return nil, usage.Wrap(err)
	}
	if project.Config.Root == "" {
		return nil, usage.Errorf("give --root, or set directories.data_root in the openplaces config")
	}
	if err := config.RefuseCredentials("the data root", project.Config.Root); err != nil {
		return nil, err
	}
	if project.Store, err = store.Open(ctx, s.Connection, project.Config.Root); err != nil {
		if strings.HasPrefix(project.Config.Root, "s3://") {
			return nil, err
		}
		return nil, usage.Errorf("--root: %w", err)
	}
	return project, nil
}

func readProject(r config.Recipes) (p *Project, err error) {
	if r.Recipes == "" {
		return nil, usage.Errorf("give --recipes, the folder at the top of the recipe tree (src/openplaces/recipes in a checkout of openplaces)")
	}
	p = &Project{}
	for _, text := range r.Admin {
		unit, err := recipe.ParseAdminID(strings.TrimSpace(text))
		if err != nil {
			return nil, usage.Errorf("--admin: %w", err)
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
