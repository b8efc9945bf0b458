package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// recipeFile holds the keys of a recipe that bear on its outputs and inputs.
type recipeFile struct {
	tableFile     `yaml:",inline"`
	Stage         string           `yaml:"stage"`
	AdminID       string           `yaml:"admin_id"`
	Dataset       tokenFile        `yaml:"dataset"`
	DownloadBy    downloadBy       `yaml:"download_by"`
	CacheBy       levelFile        `yaml:"cache_by"`
	AggregateBy   AggregateBy      `yaml:"aggregate_by"`
	JoinBy        yaml.Node        `yaml:"join_partitions_by"`
	Layers        []tableFile      `yaml:"additional_layers"`
	StackedUnits  *bool            `yaml:"stacked_units"`
	EntityRecipe  string           `yaml:"entity_recipe"`
	ImageRecipe   string           `yaml:"image_recipe"`
	Pipeline      []yaml.Node      `yaml:"pipeline"`
	Hidden        bool             `yaml:"exclude_from_auto_discover"`
	Supplements   string           `yaml:"supplements"`
	SupplementKey yaml.Node        `yaml:"supplements_key"`
	Patches       string           `yaml:"patches"`
	Operations    []patchOperation `yaml:"pipeline_patch"`
}

// tableFile holds the keys that each layer sets for itself.
type tableFile struct {
	Entity      tokenFile  `yaml:"entity"`
	SaveTo      saveTo     `yaml:"save_to"`
	ProcessBy   yaml.Node  `yaml:"process_by"`
	OldFilename string     `yaml:"cache_filename"`
	Legacy      legacyFile `yaml:",inline"`
}

type saveTo struct {
	Bucket    Bucket    `yaml:"data_dir"`
	Level     *int      `yaml:"admin_level"`
	Retention Retention `yaml:"retention"`
	Filename  string    `yaml:"filename"`
	Geometry  *bool     `yaml:"geometry"`
	Combined  bool      `yaml:"combined"`
}

type levelFile struct {
	Level int `yaml:"admin_level"`
}

type downloadBy struct {
	levelFile    `yaml:",inline"`
	partitioning `yaml:",inline"`
}

// tokenFile is an entity or dataset, written as a map or as its token.
type tokenFile struct {
	Token
	raster bool
}

func (t *tokenFile) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		t.Token = parseToken(sanitize(node.Value))
		return nil
	}
	var keys struct {
		EntityType string    `yaml:"entity_type"`
		Theme      string    `yaml:"theme"`
		Source     yaml.Node `yaml:"source"`
		Version    string    `yaml:"version"`
		Raster     bool      `yaml:"is_raster"`
	}
	if err := node.Decode(&keys); err != nil {
		return err
	}
	var origin struct {
		ID string `yaml:"source_id"`
	}
	if given := dealias(&keys.Source); given.Kind == yaml.MappingNode {
		if err := given.Decode(&origin); err != nil {
			return err
		}
	} else if !isNull(given) {
		origin.ID = given.Value
	}
	kind := cmp.Or(keys.EntityType, keys.Theme)
	if kind == "" {
		return fmt.Errorf("line %d: an entity needs entity_type, and a dataset needs theme", node.Line)
	}
	*t = tokenFile{Token{sanitize(kind), sanitizePart(origin.ID), sanitizePart(keys.Version)}, keys.Raster}
	return nil
}

// parseRecipe reads the recipe at a slash-separated place in the tree.
func parseRecipe(file, place string) (*Recipe, error) {
	root, err := readYAML(file)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, errors.New("the file is empty: finish the recipe or remove it")
	}
	keepLastKeysThroughout(root)
	var keys recipeFile
	if err := errors.Join(
		checkSpelling(root, "save_to", "stage", "entity", "dataset", "pipeline", "entity_recipe", "image_recipe", "additional_layers"),
		checkSpelling(child(root, "save_to"), "retention", "data_dir", "admin_level"),
		root.Decode(&keys),
	); err != nil {
		return nil, err
	}

	r := &Recipe{
		ID: strings.TrimSuffix(path.Base(place), ".yaml"), File: file,
		EntityRecipe: recipeID(keys.EntityRecipe), entity: keys.Entity.Token,
		hidden: keys.Hidden, supplement: keys.Supplements != "", keyedSupplement: !isNull(&keys.SupplementKey),
		patches: recipeID(keys.Patches), operations: keys.Operations,
		references: rootReferences(root, &keys),
	}
	if err := r.readID(place, &keys); err != nil {
		return nil, err
	}
	if r.Stage, err = ParseStage(cmp.Or(keys.Stage, string(Ingest))); err != nil {
		return nil, err
	}
	if r.patches != "" {
		if keys.Operations == nil || len(keys.Pipeline) > 0 {
			return nil, errors.New("a recipe with `patches` needs a pipeline_patch list and no pipeline")
		}
		return r, nil
	}
	for i := range keys.Pipeline {
		parsed, err := parseStep(&keys.Pipeline[i])
		if err != nil {
			return nil, err
		}
		r.pipeline = append(r.pipeline, parsed)
	}
	return r, r.readTables(&keys)
}

// readID takes the scope and suffix from the ID, and checks that openplaces would find the file by it.
func (r *Recipe) readID(place string, keys *recipeFile) error {
	scope, rest := cutAdminID(r.ID)
	r.Scope = scope
	if keys.AdminID != "" && AdminID(keys.AdminID) != scope {
		return fmt.Errorf("admin_id is %q, but the file's name says %s: make them agree", keys.AdminID, scope.Name())
	}
	token, suffix, _ := strings.Cut(rest, "_")
	if keys.Entity.Kind != "" && keys.Dataset.Kind != "" {
		_, suffix, _ = strings.Cut(suffix, "_")
	}
	r.suffix = suffix
	if want := scope.Folder() + allFolder + parseToken(token).folder() + r.ID + ".yaml"; place != want {
		return fmt.Errorf("a recipe of this name belongs at %s: move it, or point --recipes at the top of the tree", want)
	}
	return nil
}

func (r *Recipe) readTables(keys *recipeFile) error {
	specs := append([]tableFile{keys.tableFile}, keys.Layers...)
	hasProperties := slices.ContainsFunc(keys.Layers, func(layer tableFile) bool { return layer.Entity.Kind == "property" })
	if r.Stage == Ingest && r.entity.Kind == "parcel" && !hasProperties && (keys.StackedUnits == nil || *keys.StackedUnits) {
		// Ingest splits stacked ownership records off every parcel table into a layer that no recipe declares.
		stacked := keys.tableFile
		stacked.Entity.Kind, stacked.Legacy = "property", legacyFile{}
		specs = append(specs, stacked)
	}
	for _, spec := range specs {
		if spec.ProcessBy.IsZero() {
			spec.ProcessBy = keys.ProcessBy
		}
		table, err := r.newTable(keys, spec)
		if err != nil {
			return err
		}
		r.Tables = append(r.Tables, table)
	}
	if r.Stage == Enrich && (r.entity.Kind == "" || keys.Dataset.Kind == "") {
		return errors.New("an enrich recipe needs both an entity and a dataset")
	}
	return nil
}

func (r *Recipe) newTable(keys *recipeFile, spec tableFile) (*Table, error) {
	var process levelFile
	if !isNull(&spec.ProcessBy) {
		if err := spec.ProcessBy.Decode(&process); err != nil {
			return nil, err
		}
	}
	t := &Table{
		Recipe: r, Entity: spec.Entity.Token, Dataset: keys.Dataset.Token,
		Bucket: cmp.Or(spec.SaveTo.Bucket, Cache), Retention: spec.SaveTo.Retention,
		ProcessLevel: max(r.Scope.Level(), keys.DownloadBy.Level, process.Level, keys.CacheBy.Level),
		Geometry:     spec.SaveTo.Geometry == nil || *spec.SaveTo.Geometry, Combined: spec.SaveTo.Combined,
		AggregateBy: keys.AggregateBy, partitioning: keys.DownloadBy.partitioning, Joined: !isNull(&keys.JoinBy), legacy: spec.Legacy,
	}
	t.SaveLevel = t.ProcessLevel
	if spec.SaveTo.Level != nil {
		t.SaveLevel = *spec.SaveTo.Level
	}
	filename := cmp.Or(spec.SaveTo.Filename, spec.OldFilename)
	t.extension = path.Ext(filename)
	t.name = join("_", t.Entity.String(), t.Dataset.String(), strings.TrimSuffix(filename, t.extension))
	if keys.Dataset.raster {
		t.extension = cmp.Or(t.extension, ".tif")
	}
	t.extension = cmp.Or(t.extension, ".parquet")

	switch _, known := standardBuckets[t.Bucket]; {
	case t.Entity.Kind == "" && t.Dataset.Kind == "":
		return nil, errors.New("the recipe, and each of its layers, needs an entity or a dataset")
	case !known:
		return nil, fmt.Errorf("save_to.data_dir %q is not a bucket: use one of %s", t.Bucket, bucketNames())
	case strings.ContainsAny(filename, `/\`):
		return nil, fmt.Errorf("save_to.filename %q must be a name, not a path", filename)
	case t.SaveLevel < 0:
		return nil, errors.New("save_to.admin_level must not be negative")
	}
	return t, nil
}

func parseStep(node *yaml.Node) (step, error) {
	s := step{node: dealias(node)}
	if s.node.Kind != yaml.MappingNode {
		return s, nil
	}
	if err := s.node.Decode(&s); err != nil {
		return s, err
	}
	s.references = references(s.node)
	list := dealias(&s.Sources)
	if list.Kind != yaml.SequenceNode {
		s.sources = []source{s.source}
		return s, nil
	}
	for _, entry := range list.Content {
		if dealias(entry).Kind != yaml.MappingNode {
			continue
		}
		var listed source
		if err := entry.Decode(&listed); err != nil {
			return s, err
		}
		s.sources = append(s.sources, listed)
	}
	return s, nil
}
