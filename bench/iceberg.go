package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/spf13/pflag"

	"scrubber/bench/s3model"
	"scrubber/internal/s3url"
	"scrubber/internal/sandbox/sampletable"
)

const (
	icebergTable       = "bench.orders"
	icebergOrphanEvery = 20
	bucketPrefix       = "s3://" + s3model.Name + "/"
)

func init() {
	benchmarks["iceberg"] = benchmark{
		summary: "orphan removal and the manifest rewrite, beside iceberg-go's own",
		define: func(flags *pflag.FlagSet) func(context.Context, *runner) error {
			files := flags.Int("files", 100_000, "data files, of which 5% are orphans")
			partitions := flags.Int("partitions", 2000, "partitions")
			commits := flags.Int("commits", 200, "snapshots, each of which adds a manifest")
			withPeer := flags.Bool("peer", true, "run iceberg-go too")
			return func(ctx context.Context, r *runner) error {
				if *partitions < 1 || *commits < 2 || *files < 2**commits {
					return errors.New("--partitions must be at least 1, --commits at least 2, " +
						"and --files at least twice --commits")
				}
				note("writing a table of %d files", *files)
				return compareIceberg(ctx, r, newIcebergFixture(*files, *partitions, *commits), *withPeer)
			}
		},
	}
}

// icebergFixture is a table in the model's bucket.
type icebergFixture struct {
	table  *sampletable.Table
	bucket *s3model.Bucket
	// orphans are sorted.
	orphans []string
	live    int
}

func newIcebergFixture(files, partitions, commits int) *icebergFixture {
	const fileSize = 64 << 20
	old := time.Now().AddDate(0, -1, 0)
	f := &icebergFixture{bucket: s3model.NewBucket()}
	metadata := map[string][]byte{}
	f.table = sampletable.New(bucketPrefix+"warehouse/orders", 2, func(location string, body []byte) error {
		metadata[strings.TrimPrefix(location, bucketPrefix)] = body
		return nil
	})
	for commit := range commits {
		var added []iceberg.DataFile
		for i := commit * files / commits; i < (commit+1)*files/commits; i++ {
			day := sampletable.FirstDay - iceberg.Date(i%partitions)
			location := f.table.DataLocation(day, fmt.Sprintf("00000-%d-%s.parquet", i, uuid.New()))
			key := strings.TrimPrefix(location, bucketPrefix)
			f.bucket.Seed(key, fileSize, old)
			if (i+i/partitions)%icebergOrphanEvery == 0 {
				f.orphans = append(f.orphans, key)
			} else {
				file := f.table.DescribeFile(iceberg.EntryContentData, location, day, int64(i)*10, fileSize).Build()
				added = append(added, file)
			}
		}
		f.live += len(added)
		f.table.Append(added...)
	}
	// Writers can be set to delete the metadata files that are no longer in the log. Do the same,
	// so that the only orphans are data files.
	logged := []string{f.table.File}
	for entry := range f.table.Metadata.PreviousFiles() {
		logged = append(logged, entry.MetadataFile)
	}
	for key, body := range metadata {
		if !strings.HasSuffix(key, ".json") || slices.Contains(logged, bucketPrefix+key) {
			f.bucket.Put(key, body, old)
		}
	}
	slices.Sort(f.orphans)
	return f
}

func compareIceberg(ctx context.Context, r *runner, f *icebergFixture, withPeer bool) error {
	peerProgram := filepath.Join(r.dir, "icebergpeer")
	if withPeer {
		if err := newCommand(ctx, "go", "build", "-o", peerProgram, "./bench/icebergpeer").Run(); err != nil {
			return err
		}
	}
	results := newTable("Requests", "Outcome")
	for _, action := range []struct{ name, peer string }{
		{"orphans", "DeleteOrphanFiles"},
		{"rewrite-manifests", "RewriteManifests"},
		{"drop", ""},
	} {
		var peer icebergRun
		if withPeer && action.peer != "" {
			note("iceberg-go's %s", action.peer)
			var err error
			peer, err = f.runOnCopy(ctx, r, action.name, func(catalog, endpoint string) []string {
				return []string{peerProgram, action.name, catalog, icebergTable, endpoint}
			})
			if err != nil {
				return err
			}
			results.addPeer(action.name, "iceberg-go "+action.peer, peer.measurement, peer.Requests, peer.outcome)
		}
		note("scrubber iceberg %s", action.name)
		ours, err := median(3, func() (icebergRun, error) {
			return f.runOnCopy(ctx, r, action.name, func(catalog, endpoint string) []string {
				command := []string{r.scrubber, "iceberg", action.name, icebergTable,
					"--catalog", "sqlite:///" + catalog, "--s3-endpoint", endpoint}
				if action.name != "rewrite-manifests" {
					command = append(command, "--auto-purge")
				}
				return command
			})
		})
		if err != nil {
			return err
		}
		results.addOurs(action.name, ours.measurement, peer.measurement, ours.Requests, ours.outcome)
	}
	fmt.Printf("%d live files and %d orphans in %d manifests, on the S3 model. "+
		"The scrubber's rows are medians of three runs.\n\n",
		f.live, len(f.orphans), len(f.table.Manifests))
	results.print()
	return nil
}

type icebergRun struct {
	modelRun
	outcome string
}

// runOnCopy gives a program its own bucket and catalog, and checks what it leaves.
func (f *icebergFixture) runOnCopy(
	ctx context.Context, r *runner, action string, command func(catalog, endpoint string) []string,
) (run icebergRun, err error) {
	catalog := filepath.Join(r.dir, "catalog.db")
	db, err := sampletable.OpenCatalog(ctx, catalog)
	if err != nil {
		return run, err
	}
	defer db.Close()
	if err := f.table.Register(ctx, db, icebergTable); err != nil {
		return run, err
	}
	bucket := f.bucket.Clone()
	model := s3model.Serve(bucket, 0)
	defer model.Close()
	args := command(catalog, model.URL)
	run.modelRun, err = r.measureOn(ctx, model, args[0], args[1:]...)
	if err != nil {
		return run, err
	}

	left := dataKeys(bucket)
	deleted := slices.DeleteFunc(slices.Collect(f.bucket.Keys()), func(key string) bool {
		_, found := slices.BinarySearch(left, key)
		return found
	})
	if action == "orphans" {
		run.outcome = fmt.Sprintf("the %d orphans deleted", len(deleted))
		if !slices.Equal(deleted, f.orphans) {
			err = fmt.Errorf("the %d files that %s deleted are not the %d orphans", len(deleted), args[0], len(f.orphans))
		}
		return run, err
	}
	if action == "drop" {
		run.outcome = fmt.Sprintf("%d files deleted", len(deleted))
		if !slices.Equal(left, f.orphans) {
			err = fmt.Errorf("the %d files that the drop left are not the %d that no metadata names",
				len(left), len(f.orphans))
		}
		return run, err
	}
	var file string
	if err := db.QueryRowContext(ctx, "SELECT metadata_location FROM iceberg_tables").Scan(&file); err != nil {
		return run, err
	}
	manifests, err := currentManifests(ctx, model, file)
	live := 0
	for _, manifest := range manifests {
		live += int(manifest.AddedDataFiles() + manifest.ExistingDataFiles())
	}
	if err == nil && (live != f.live || len(deleted) > 0 || len(manifests) >= len(f.table.Manifests)) {
		err = fmt.Errorf("%s left %d of %d files in %d manifests, and deleted %d",
			args[0], live, f.live, len(manifests), len(deleted))
	}
	run.outcome = fmt.Sprintf("%d -> %d", len(f.table.Manifests), len(manifests))
	return run, err
}

func currentManifests(ctx context.Context, model *s3model.Server, metadataFile string) ([]iceberg.ManifestFile, error) {
	metadata, err := fetch(ctx, model, metadataFile, icetable.ParseMetadata)
	if err != nil {
		return nil, err
	}
	return fetch(ctx, model, metadata.CurrentSnapshot().ManifestList, iceberg.ReadManifestList)
}

func fetch[T any](
	ctx context.Context, model *s3model.Server, location string, parse func(io.Reader) (T, error),
) (parsed T, err error) {
	object, _ := s3url.Parse(location)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, model.URL+"/"+object.Bucket+"/"+object.Key, nil)
	if err != nil {
		return parsed, err
	}
	reply, err := model.Client().Do(request)
	if err != nil {
		return parsed, err
	}
	defer reply.Body.Close()
	return parse(reply.Body)
}
