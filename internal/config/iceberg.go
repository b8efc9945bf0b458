package config

import (
	"slices"
	"strings"

	"scrubber/internal/iceberg"
	"scrubber/internal/usage"
)

// The groups of settings whose keys stand under "iceberg" in the file. Each command offers those that it uses.
const (
	IcebergFlags        = "iceberg"
	IcebergSurveyFlags  = "iceberg-survey"
	IcebergOrphanFlags  = "iceberg-orphans"
	IcebergRewriteFlags = "iceberg-rewrite"
	IcebergDropFlags    = "iceberg-drop"
	icebergRunSettings  = "iceberg-run"
)

// Iceberg is the settings of the Iceberg stages.
type Iceberg struct {
	Catalog    iceberg.Catalog
	Options    iceberg.Options
	Exclude    []string
	TargetSize int64
	Resume     string
	Tables     []string
	// Stages are those that `scrubber run` does, by the names of their commands.
	Stages []string
}

func (i *Iceberg) define(c *Config) {
	const section = "iceberg"
	flags := c.addSection(IcebergFlags, section)
	flags.StringVar(&i.Catalog.URI, "catalog", "", "sqlite:///FILE, the `URL` of a REST catalog, or glue")
	flags.StringVar(&i.Catalog.Name, "catalog-name", "default", "the catalog's `name` inside a SQLite file")
	flags.StringVar(&i.Catalog.Warehouse, "catalog-warehouse", "", "`name` of a REST catalog's warehouse, or the ID of a Glue catalog")
	flags.StringVar(&i.Catalog.Token, "catalog-token", "", "")
	flags.StringVar(&i.Catalog.Credential, "catalog-credential", "", "")
	flags.StringVar(&i.Catalog.OAuthURL, "catalog-oauth-url", "", "`URL` that issues OAuth2 tokens (default: the REST catalog)")
	flags.StringVar(&i.Catalog.OAuthScope, "catalog-oauth-scope", "catalog", "OAuth2 `scope` to ask for")
	flags.StringSliceVar((*[]string)(&i.Options.Ignored), "unsafe-ignore-metadata", nil,
		"take this dropped table's UUID, or metadata files whose names start with this `text`, for dead; may be repeated")
	mark(flags, secret, "catalog-token", "catalog-credential")
	mark(flags, catalogURI, "catalog")
	mark(flags, address, "catalog", "catalog-oauth-url")

	flags = c.addSection(IcebergSurveyFlags, section)
	flags.StringArrayVar(&i.Exclude, "exclude", nil, "keep files whose key, path in the table or name matches this `glob`; may be repeated")
	mark(flags, cumulative, "exclude")
	flags.BoolVar(&i.Options.TrustLocation, "unsafe-trust-location", false, "believe that the location holds only this table's files")

	flags = c.addSection(IcebergOrphanFlags, section)
	flags.Var(newDuration(&i.Options.MinAge, iceberg.DefaultMinAge), "min-age", "keep whatever is younger than this")
	flags.BoolVar(&i.Options.AllowRecent, "unsafe-allow-recent", false, "allow a --min-age under 24h")

	c.addSection(IcebergRewriteFlags, section).Var((*size)(&i.TargetSize), "target-size",
		"merge manifests up to this size (default: the table's commit.manifest.target-size-bytes, else 8MiB)")
	c.addSection(IcebergDropFlags, section).StringVar(&i.Resume, "resume", "", "finish a drop that was cut short, of the table that was at this `location`")

	flags = c.addSection(icebergRunSettings, section)
	flags.StringSliceVar(&i.Tables, "tables", nil, "")
	flags.StringSliceVar(&i.Stages, "stages", nil, "")
}

// catalogURI marks the setting whose SQLite path is relative to the config file.
const catalogURI trait = "catalog-uri"

// AsksFor reports whether `scrubber run` does a stage. A list with a mistake asks for all, so that Check gets to see it.
func (i *Iceberg) AsksFor(stage string) bool {
	listed := Trimmed(i.Stages)
	return (i.Catalog.URI != "" || len(i.Tables) > 0) && (len(listed) == 0 || slices.Contains(listed, commandOf(stage)) || i.checkStages() != nil)
}

func commandOf(stage string) string { return strings.TrimPrefix(stage, "iceberg ") }

func (i *Iceberg) checkStages() error {
	for _, stage := range Trimmed(i.Stages) {
		if stage != commandOf(iceberg.StageOrphans) && stage != commandOf(iceberg.StageRewrite) {
			return usage.Errorf("iceberg.stages cannot hold %q: a run does orphans and rewrite-manifests", stage)
		}
	}
	return nil
}

// Check returns the names of the tables.
func (i *Iceberg) Check() ([]iceberg.Name, error) {
	// The report records this, for an apply that runs in another folder.
	i.Catalog.URI = iceberg.AnchorURI("", strings.TrimSpace(i.Catalog.URI))
	if err := i.Catalog.Check(); err != nil {
		return nil, usage.Wrap(err)
	}
	var names []iceberg.Name
	for _, text := range Trimmed(i.Tables) {
		name, err := iceberg.ParseName(text)
		if err != nil {
			return nil, usage.Wrap(err)
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return nil, usage.Errorf("iceberg.tables is missing: list NAMESPACE.TABLE or NAMESPACE.* for what to maintain")
	}
	return names, i.checkStages()
}
