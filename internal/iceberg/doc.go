// Package iceberg maintains Apache Iceberg tables: it finds orphan files, merges manifests and drops tables.
// It makes the plans, and package purge does the deleting.
//
// iceberg-go supplies the catalog clients and the file formats. The manifest rewrite is our own, because it is about
// five times as fast as iceberg-go's RewriteManifests: see docs/performance.md.
//
// Entry points:
//
//	maintainer.go         Open, and the stages and classes
//	options.go, name.go   the operator's options, and table names
//	orphans.go            Orphans: classifies the files that no metadata references
//	drop.go               Drop: classifies the files of a table that is to be dropped
//	drop_resume.go        ResumeDrop: finishes an interrupted drop
//	rewrite.go            RewriteManifests: decides which manifests to merge
//
// The survey, which Orphans and Drop share, and the rules that keep a file:
//
//	survey.go             compares a table's metadata with a listing of its location
//	other_tables.go       finds the folders of other tables in the location
//	unlogged_metadata.go  checks the metadata files that the table's metadata log does not list
//	shared_files.go       keeps the files that another table references
//	orphans_blocked.go    blocks the orphans that may still be in use
//	findings.go           builds the findings for files and folders
//
// What the purge calls:
//
//	orphans_confirm.go    rechecks orphans before and after they are deleted
//	drop_execution.go     confirms the files of a drop, and cleans up afterwards
//	drop_note.go          the stored list of files from which a drop is resumed
//
// The manifest rewrite:
//
//	merge.go              packs manifests into bins and merges each bin
//	manifest_builder.go   writes one merged manifest and verifies it
//	manifest_encoder.go   encodes manifest entries as Avro
//	entry_digest.go       hashes an entry for that verification
//	partition.go          sorts partition values
//	bounds.go             corrects the partition bounds
//	commit.go             commits the new snapshot, with retries
//	commit_checks.go      refuses the commits that iceberg-go would get wrong
//
// Catalogs and storage:
//
//	catalog.go            the connection settings; catalog_{sqlite,rest,glue}.go have one kind of catalog each
//	catalog_scan.go       finds out where every entry of the catalog keeps its files
//	metadata.go           loads table metadata
//	walk.go, manifest.go  read manifest lists and manifests, and detect truncated files
//	location.go           parses and compares locations
//	storage.go, fileio.go read and create files, for this package and for iceberg-go
package iceberg
