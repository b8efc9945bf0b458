package main

import (
	"github.com/spf13/cobra"

	"scrubber/internal/config"
	"scrubber/job"
)

func newIcebergCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "iceberg",
		Short: "Maintain Iceberg tables: orphan files, manifests, drop",
		Long: `These commands maintain Apache Iceberg tables on S3 or in a local folder, through a SQLite, REST or Glue catalog.
For a REST catalog set SCRUBBER_ICEBERG_CATALOG_TOKEN, or SCRUBBER_ICEBERG_CATALOG_CREDENTIAL to CLIENT_ID:SECRET.`,
		Example: `  scrubber iceberg orphans booknest.orders --catalog sqlite:///catalog.db`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().AddFlagSet(cfg.Flags(config.IcebergFlags))
	cmd.AddCommand(newOrphansCommand(cfg), newRewriteManifestsCommand(cfg), newDropCommand(cfg))
	return cmd
}

func newOrphansCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans NAMESPACE.TABLE...",
		Short: "Find the files in a table's location that no metadata names",
		Long: `Orphans lists each table's location and reports the old files that no snapshot, branch, tag, statistics entry or logged
metadata names. With --auto-purge it reloads the metadata and deletes them. NAMESPACE.* stands for all of a namespace's tables.`,
		Example: `  scrubber iceberg orphans booknest.orders --catalog sqlite:///catalog.db
  scrubber iceberg orphans 'booknest.*' --catalog glue --min-age 7d --auto-purge`,
		Args: cobra.MinimumNArgs(1),
		RunE: onTables(cfg, job.IcebergOrphans, false),
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.IcebergOrphanFlags))
	cmd.Flags().AddFlagSet(cfg.Flags(config.IcebergSurveyFlags))
	offerProtections(cmd, cfg)
	return cmd
}

func newRewriteManifestsCommand(cfg *config.Config) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "rewrite-manifests NAMESPACE.TABLE...",
		Short: "Merge a table's small manifests, sorted by partition",
		Long: `Rewrite-manifests merges the current snapshot's manifests up to the target size and commits a snapshot with the same rows.
It deletes nothing, so it needs no --auto-purge. NAMESPACE.* stands for all of a namespace's tables.`,
		Example: `  scrubber iceberg rewrite-manifests booknest.orders --catalog https://catalog.example.org --dry-run`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, tables []string) error {
			cfg.IgnoreAutoPurge() // It deletes nothing, and only --dry-run decides whether it commits.
			return onTables(cfg, job.IcebergRewrite, !dryRun)(cmd, tables)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say how many manifests there would be")
	cmd.Flags().AddFlagSet(cfg.Flags(config.IcebergRewriteFlags))
	return cmd
}

func newDropCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop NAMESPACE.TABLE",
		Short: "Drop a table and delete the files that its metadata names",
		Long: `Drop lists the files that a table's metadata names. With --auto-purge it takes the table out of the catalog and
deletes them. Files of other tables, and files that nothing names, stay.`,
		Example: `  scrubber iceberg drop booknest.scratch --catalog sqlite:///catalog.db --auto-purge`,
		Args:    cobra.ExactArgs(1),
		RunE:    onTables(cfg, job.IcebergDrop, false),
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.IcebergDropFlags))
	cmd.Flags().AddFlagSet(cfg.Flags(config.IcebergSurveyFlags))
	offerProtections(cmd, cfg)
	return cmd
}

func onTables(cfg *config.Config, stage job.Stage, rewrite bool) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, tables []string) error {
		cfg.Iceberg.Tables, cfg.Lookup("iceberg.tables").Changed = tables, true
		request := newRequest(cmd, cfg, stage)
		request.Rewrite = rewrite
		result, err := job.Run(cmd.Context(), request)
		return conclude(cmd, cfg, result, err)
	}
}
