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
	"scrubber/internal/sandbox/sampletable"
	"scrubber/internal/store"
)

const (
	icebergTable       = "bench.orders"
	icebergOrphanEvery = 20
	inModel            = "s3://" + s3model.Name + "/"
)

func init() {
	benchmarks["iceberg"] = benchmark{
		summary: "orphan removal and the manifest rewrite, beside iceberg-go's own",
		define: func(flags *pflag.FlagSet) func(context.Context, *rig) error {
			files := flags.Int("files", 100_000, "data files, of which 5% are orphans")
			partitions := flags.Int("partitions", 2000, "partitions")
			commits := flags.Int("commits", 200, "snapshots, each of which adds a manifest")
			withPeer := flags.Bool("peer", true, "run iceberg-go too")
			return func(ctx context.Context, r *rig) error {
				if *partitions < 1 || *commits < 2 || *files < 2**commits {
					return errors.New("it takes a partition, two commits, and two files for each commit")
				}
				note("writing a table of %d files", *files)
				return compareIceberg(ctx, r, newLakeFixture(*files, *partitions, *commits), *withPeer)
			}
		},
	}
}

// lakeFixture is a table in the model's bucket.
type lakeFixture struct {
	table  *sampletable.Table
	bucket *s3model.Bucket
	// orphans are sorted.
	orphans []string
	live    int
}

func newLakeFixture(files, partitions, commits int) *lakeFixture {
	const fileSize = 64 << 20
	old := time.Now().AddDate(0, -1, 0)
	f := &lakeFixture{bucket: s3model.NewBucket()}
	metadata := map[string][]byte{}
	f.table = sampletable.New(inModel+"warehouse/orders", 2, func(location string, body []byte) error {
		metadata[strings.TrimPrefix(location, inModel)] = body
		return nil
	})
	for commit := range commits {
		var added []iceberg.DataFile
		for i := commit * files / commits; i < (commit+1)*files/commits; i++ {
			day := sampletable.FirstDay - iceberg.Date(i%partitions)
			location := f.table.DataLocation(day, fmt.Sprintf("00000-%d-%s.parquet", i, uuid.New()))
			key := strings.TrimPrefix(location, inModel)
			f.bucket.Seed(key, fileSize, old)
			if (i+i/partitions)%icebergOrphanEvery == 0 {
				f.orphans = append(f.orphans, key)
			} else {
				added = append(added, f.table.Describe(iceberg.EntryContentData, location, day, int64(i)*10, fileSize).Build())
			}
		}
		f.live += len(added)
		f.table.Append(added...)
	}
	// Writers drop the versions that fall out of the log when they are told to, which leaves only data files as orphans.
	logged := []string{f.table.File}
	for entry := range f.table.Metadata.PreviousFiles() {
		logged = append(logged, entry.MetadataFile)
	}
	for key, body := range metadata {
		if !strings.HasSuffix(key, ".json") || slices.Contains(logged, inModel+key) {
			f.bucket.Put(key, body, old)
		}
	}
	slices.Sort(f.orphans)
	return f
}

func compareIceberg(ctx context.Context, r *rig, f *lakeFixture, withPeer bool) error {
	peerProgram := filepath.Join(r.dir, "icebergpeer")
	if withPeer {
		if err := passThrough(ctx, "go", "build", "-o", peerProgram, "./bench/icebergpeer").Run(); err != nil {
			return err
		}
	}
	results := newTable("Requests", "Outcome")
	for _, action := range []struct{ name, peer string }{{"orphans", "DeleteOrphanFiles"}, {"rewrite-manifests", "RewriteManifests"}, {"drop", ""}} {
		var peer lakeRun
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
		ours, err := median(3, func() (lakeRun, error) {
			return f.runOnCopy(ctx, r, action.name, func(catalog, endpoint string) []string {
				command := []string{r.scrubber, "iceberg", action.name, icebergTable, "--catalog", "sqlite:///" + catalog, "--s3-endpoint", endpoint}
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
	fmt.Printf("%d live files and %d orphans in %d manifests, on the S3 model. The scrubber's rows are medians of three runs.\n\n",
		f.live, len(f.orphans), len(f.table.Manifests))
	results.print()
	return nil
}

type lakeRun struct {
	modelRun
	outcome string
}

// runOnCopy gives a program its own bucket and catalog, and checks what it leaves.
func (f *lakeFixture) runOnCopy(ctx context.Context, r *rig, action string, command func(catalog, endpoint string) []string) (run lakeRun, err error) {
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
	if run.modelRun, err = r.measureOn(ctx, model, args[0], args[1:]...); err != nil {
		return run, err
	}

	left := slices.DeleteFunc(slices.Collect(bucket.Keys()), func(key string) bool { return strings.HasPrefix(key, store.Housekeeping) })
	gone := slices.DeleteFunc(slices.Collect(f.bucket.Keys()), func(key string) bool {
		_, found := slices.BinarySearch(left, key)
		return found
	})
	if action == "orphans" {
		if run.outcome = fmt.Sprintf("the %d orphans deleted", len(gone)); !slices.Equal(gone, f.orphans) {
			err = fmt.Errorf("the %d files that %s deleted are not the %d orphans", len(gone), args[0], len(f.orphans))
		}
		return run, err
	}
	if action == "drop" {
		if run.outcome = fmt.Sprintf("%d files deleted", len(gone)); !slices.Equal(left, f.orphans) {
			err = fmt.Errorf("the %d files that the drop left are not the %d that no metadata names", len(left), len(f.orphans))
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
	if err == nil && (live != f.live || len(gone) > 0 || len(manifests) >= len(f.table.Manifests)) {
		err = fmt.Errorf("%s left %d of %d files in %d manifests, and deleted %d", args[0], live, f.live, len(manifests), len(gone))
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

func fetch[T any](ctx context.Context, model *s3model.Server, location string, parse func(io.Reader) (T, error)) (parsed T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, model.URL+"/"+strings.TrimPrefix(location, "s3://"), nil)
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
