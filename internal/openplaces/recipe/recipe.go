// Package recipe reads an openplaces recipe tree, its configuration and its attribute registry.
// It says what each recipe writes, where, and who reads it. It never looks at data.
package recipe

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Stage is a recipe's place in the pipeline.
type Stage string

// The stages, in order.
const (
	Ingest    Stage = "ingest"
	Harmonize Stage = "harmonize"
	Enrich    Stage = "enrich"
	Curate    Stage = "curate"
)

// ParseStage checks the name of a stage.
func ParseStage(text string) (Stage, error) {
	if !slices.Contains([]Stage{Ingest, Harmonize, Enrich, Curate}, Stage(text)) {
		return "", fmt.Errorf("stage %q is unknown: use ingest, harmonize, enrich or curate", text)
	}
	return Stage(text), nil
}

// Recipe is one file of the tree.
type Recipe struct {
	ID    string
	File  string
	Scope AdminID
	Stage Stage
	// Tables are what the recipe writes: its main table, then its layers. A patch has none.
	Tables []*Table
	// EntityRecipe is the ID of the recipe whose rows this one builds on, if it names one.
	EntityRecipe string

	entity Token
	// suffix tells apart recipes of one source and version. It does not reach the output's name.
	suffix string
	// references are the recipes named outside the pipeline.
	references []string
	pipeline   []step

	hidden, supplement, keyedSupplement bool

	patches    string
	operations []patchOperation
}

// Main is the recipe's own table, as opposed to its layers.
func (r *Recipe) Main() *Table { return r.Tables[0] }

// IsImage reports whether the recipe fills a folder of pictures instead of a table.
func (r *Recipe) IsImage() bool { return r.entity.Kind == "image" }

// Layer returns the table whose entity has the given type or whole token.
func (r *Recipe) Layer(name string) (*Table, error) {
	var known []string
	for _, table := range r.Tables {
		if table.Entity.Kind == name || table.Entity.String() == name {
			return table, nil
		}
		known = append(known, table.Entity.Kind)
	}
	return nil, fmt.Errorf("%s has no layer %q: it writes %q", r.ID, name, known)
}

// Table is one kind of output: a file for each admin unit of its save level, or for each partition of one.
type Table struct {
	Recipe *Recipe
	// Entity or Dataset may be zero, but not both.
	Entity, Dataset Token
	Bucket          Bucket
	// Retention is the table's own save_to.retention, or empty. Config.Retention has the last word.
	Retention Retention
	// SaveLevel is the admin level of its files, and ProcessLevel that of the chunks that they are merged from.
	SaveLevel, ProcessLevel int
	// Geometry is false for a table that borrows its geometry from the recipe's EntityRecipe.
	Geometry bool
	// Combined tables hold their geometry themselves, with no sidecar.
	Combined    bool
	AggregateBy AggregateBy
	// Joined says that join_partitions_by puts the partitions side by side in one file.
	Joined bool

	// name and extension are what follows the admin ID in a file's name, before and after any partition.
	name, extension string
	partitioning    partitioning
	legacy          legacyFile
}

// AggregateBy is how a recipe asks for its partitions to be rolled up.
type AggregateBy struct {
	SingleFile     bool   `yaml:"single_file"`
	Partition      string `yaml:"partition"`
	How            string `yaml:"how"`
	KeepPartitions bool   `yaml:"keep_partitions"`
}

// step is one entry of a pipeline. The node is kept because patches rewrite it.
type step struct {
	source         `yaml:",inline"`
	Name           string    `yaml:"step"`
	Sources        yaml.Node `yaml:"sources"`
	SupplementOnly bool      `yaml:"supplements_only"`
	// EntityTypes are further types whose ingested tables the step may read.
	EntityTypes   []string `yaml:"entity_types"`
	KeptBy        string   `yaml:"kept_by"`
	LotValuesFrom string   `yaml:"lot_values_from"`

	node       *yaml.Node
	references []string
	// sources are the entries of Sources where that is a list, else the step itself.
	sources []source
}

// source names an input, or asks for one to be discovered.
type source struct {
	RecipeID     string `yaml:"recipe_id"`
	AutoDiscover bool   `yaml:"auto_discover"`
	EntityType   string `yaml:"entity_type"`
}

func (s source) discovers() bool { return s.RecipeID == "" && (s.AutoDiscover || s.EntityType != "") }
