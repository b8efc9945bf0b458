package config

// The groups of settings of the roll-ups. All stand in the file's section aggregate.
const (
	AggregateFlags  = "aggregate"
	PartitionsFlags = "aggregate partitions"
	FilesFlags      = "aggregate files"
)

// RecipeLevel stands for an admin level that was not given.
const RecipeLevel = -1

// Aggregate is the settings of the roll-ups.
type Aggregate struct {
	Recipe, Layer         string
	Combined, MixedAsText bool
	AllowShare            bool

	By, How    string
	SingleFile bool
	Partitions []string

	AdminLevel int
	FromAdmin  []string
	OutputDir  string
}

func (a *Aggregate) define(c *Config) {
	flags := c.addSection(AggregateFlags, AggregateFlags)
	flags.StringVar(&a.Recipe, "recipe", "", "")
	flags.Lookup("recipe").Hidden = true // On the command line it is the argument.
	flags.StringVar(&a.Layer, "layer", "", "roll up this additional `layer` of the recipe, such as property")
	flags.BoolVar(&a.Combined, "combined", false, "write one GeoParquet file instead of attributes and a _geo sidecar (default: the recipe's save_to.combined)")
	flags.BoolVar(&a.MixedAsText, "mixed-as-text", false, "merge a column that is text in one file and numbers in another as text")
	flags.BoolVar(&a.AllowShare, "unsafe-allow-share", false, "allow outputs in the share bucket, although no column is redacted")

	flags = c.addSection(PartitionsFlags, AggregateFlags)
	flags.StringVar(&a.By, "by", "", "write a file for each `year` (the default, unless the recipe sets aggregate_by.single_file)")
	flags.BoolVar(&a.SingleFile, "single-file", false, "write one file, _all.parquet")
	flags.StringVar(&a.How, "how", "", "`union` adds to an existing output, and replace overwrites it (default: the recipe's aggregate_by.how, else union)")
	flags.Var(newNames(&a.Partitions), "partition", "only this partition's `ID`, such as 202106; may be repeated")

	flags = c.addSection(FilesFlags, AggregateFlags)
	flags.IntVar(&a.AdminLevel, "admin-level", RecipeLevel, "admin `level` of the outputs, such as 2 for states (default: the recipe's save_to.admin_level)")
	flags.Lookup("admin-level").DefValue = "0" // --help shows any other default.
	flags.Var(newNames(&a.FromAdmin), "from-admin", "read only the files of this admin unit's `ID`; may be repeated")
	flags.StringVar(&a.OutputDir, "output-dir", "", "`bucket` for the outputs, such as core (default: the recipe's save_to.data_dir)")
}
