package config

import "github.com/spf13/pflag"

// RecipesFlags is the group of settings that every recipe command takes.
const RecipesFlags = "recipes"

// Recipes says where a project's recipes and data are.
type Recipes struct {
	Root     string
	Recipes  string
	Config   string
	Registry string
	Admin    []string
}

func (r *Recipes) define(flags *pflag.FlagSet) {
	flags.StringVar(&r.Root, "root", "", "the data root: a `folder` or s3://BUCKET/PREFIX (default: data_root in the openplaces config)")
	flags.StringVar(&r.Recipes, "recipes", "", "`folder` at the top of the recipe tree")
	flags.StringVar(&r.Config, "openplaces-config", "", "the project's config `file` (default: the nearest openplaces.yaml above --recipes); the user's own is read too")
	flags.StringVar(&r.Registry, "registry", "", "the attribute registry's CSV `file` (default: core/attribute_registry.csv beside --recipes, if it exists)")
	flags.Var(newNames(&r.Admin), "admin", "only this admin unit's `ID`, such as US-NC-BRU; may be repeated")
	mark(flags, localPath, "root", "recipes", "openplaces-config", "registry")
}
