package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"scrubber/bench/s3model"
	"scrubber/internal/s3url"
	"scrubber/internal/sandbox"
)

func init() {
	benchmarks["compact"] = benchmark{
		summary: "compact over 200,000 local files, beside find; and on the S3 model",
		define: func(flags *pflag.FlagSet) func(context.Context, *runner) error {
			files := flags.Int("files", 200_000, "files in the data root")
			downloads := flags.Int("downloads", 50, "files in each county besides its 14 Parquet files; 0 is the worst case")
			runs := flags.Int("runs", 5, "runs to take the median of")
			return func(ctx context.Context, r *runner) error {
				return compareCompact(ctx, r, newDataRoot(*files, *downloads), *runs)
			}
		},
	}
}

const dataAge = 30 * 24 * time.Hour

// dataRoot is the sample project with many counties, and the numbers that compact must find in it.
type dataRoot struct {
	files []sandbox.DataFile
	// toDelete is the number of findings to delete. footers is the number of files whose footer compact reads.
	toDelete, footers int
}

// newDataRoot gives each county fourteen Parquet files and some downloads. One in ten lacks its parcel spine.
func newDataRoot(files, downloads int) (root dataRoot) {
	columns := []string{"_join_id", "improvement_value"}
	for i := range 28 {
		columns = append(columns, fmt.Sprintf("attribute_%d", i))
	}
	table := sandbox.Table{Rows: 1, Numbers: columns}.Parquet()
	geometry := sandbox.Table{Rows: 1, Numbers: []string{"_join_id"}, Texts: []string{"geometry"}}.Parquet()
	for i := 0; len(root.files) < files; i++ {
		county := countyName(i)
		tables := []string{
			"cache building-survey-2026",
			"cache footprint-openmap-2026",
			"cache parcel-stategis-2026",
			"cache building-survey-2019",
			"core footprint-spine-2026",
			"out footprint-atlas-2026",
		}
		root.toDelete += 2
		root.footers += 2
		if i%10 != 0 {
			tables = append(tables, "core parcel-spine-2026")
			root.toDelete += 2
			root.footers += 2
		}
		for _, spec := range tables {
			bucket, token, _ := strings.Cut(spec, " ")
			key := sandbox.DataKey(bucket, county+"_"+token)
			root.files = append(root.files, sandbox.DataFile{Key: key, Body: table, Age: dataAge},
				sandbox.DataFile{Key: strings.TrimSuffix(key, ".parquet") + "_geo.parquet", Body: geometry, Age: dataAge})
		}
		for n := range downloads {
			folder := filepath.Dir(sandbox.DataKey("external", county+"_footprint-openmap-2026"))
			key := fmt.Sprintf("%s/tile-%04d.zip", folder, n)
			root.files = append(root.files, sandbox.DataFile{Key: key, Age: dataAge})
		}
	}
	return root
}

func countyName(i int) string {
	return fmt.Sprintf("US-%s-%05d", sandbox.ParcelStates[i%len(sandbox.ParcelStates)], i)
}

func compareCompact(ctx context.Context, r *runner, root dataRoot, runs int) error {
	if _, _, err := sandbox.WriteRecipeProject(r.dir); err != nil {
		return err
	}
	dir := filepath.Join(r.dir, "large")
	note("writing %d files", len(root.files))
	if err := sandbox.WriteData(dir, root.files); err != nil {
		return err
	}
	note("on the disk")
	peer, err := median(runs, func() (measurement, error) { return r.measure(ctx, "find", dir, "-printf", `%s %T@ %p\n`) })
	if err != nil {
		return err
	}
	ours, err := median(runs, func() (measurement, error) { return r.compact(ctx, root, "--root", dir) })
	if err != nil {
		return err
	}
	results := newTable("GET requests")
	results.addPeer("disk", "find -printf", peer, "")
	results.addOurs("disk", ours, peer, "")

	note("on the S3 model")
	bucket := s3model.NewBucket()
	written := time.Now().Add(-dataAge)
	for _, file := range root.files {
		bucket.Seed(file.Key, int64(len(file.Body)), written)
	}
	for _, file := range root.files {
		if strings.HasPrefix(file.Key, "data/core/") {
			bucket.Put(file.Key, file.Body, written)
		}
	}
	model := s3model.Serve(bucket, 0)
	defer model.Close()
	ours, err = r.compact(ctx, root, "--root", s3url.Join(s3model.Name, ""), "--s3-endpoint", model.URL)
	if err != nil {
		return err
	}
	results.addOurs("S3 model", ours, measurement{}, model.TakeCounts().Gets)
	fmt.Printf("find only lists the %d files. "+
		"The scrubber also reads %d footers, judges every file and writes its report.\n\n",
		len(root.files), root.footers)
	results.print()
	return nil
}

// compact times a dry run and checks its verdicts.
func (r *runner) compact(ctx context.Context, root dataRoot, flags ...string) (measurement, error) {
	out := filepath.Join(r.dir, "reports")
	defer os.RemoveAll(out)
	args := []string{"compact", "--recipes", "recipes", "--delete", "consumed,orphans", "--out", out}
	result, err := r.measure(ctx, r.scrubber, append(args, flags...)...)
	if err != nil {
		return result, err
	}
	tables, _ := filepath.Glob(filepath.Join(out, "*", "*.csv"))
	if len(tables) != 1 {
		return result, fmt.Errorf("compact wrote %d reports", len(tables))
	}
	rows, err := os.ReadFile(tables[0])
	if found := strings.Count(string(rows), ",would_delete,"); err == nil && found != root.toDelete {
		err = fmt.Errorf("compact would delete %d findings, not %d", found, root.toDelete)
	}
	return result, err
}
