package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"scrubber/bench/s3model"
	"scrubber/internal/s3url"
	"scrubber/internal/sandbox"
)

func init() {
	benchmarks["commands"] = benchmark{
		summary: "the commands that have no peer, on a small and a large input",
		needs:   openSearch,
		define:  func(*pflag.FlagSet) func(context.Context, *runner) error { return timeCommands },
	}
}

// command is one invocation, and a piece of the output that shows that it did its work.
type command struct {
	name, prints string
	args         []string
}

func timeCommands(ctx context.Context, r *runner) error {
	results := newTable()
	err := r.timeEach(ctx, results, "", []command{
		{"version", "scrubber", []string{"version"}},
		{"demo", "Tosca finds", []string{"demo", "--out", "demo"}},
	})
	if err != nil {
		return err
	}
	for _, objects := range []int{200, 1_000_000} {
		if err := r.timeDatasetCommands(ctx, results, objects); err != nil {
			return err
		}
	}
	for _, files := range []int{200, 200_000} {
		if err := r.timeRecipeCommands(ctx, results, files); err != nil {
			return err
		}
	}
	results.print()
	return nil
}

func (r *runner) timeEach(ctx context.Context, results *table, input string, commands []command) error {
	for _, c := range commands {
		result, err := r.measure(ctx, r.scrubber, c.args...)
		if err == nil && !bytes.Contains(result.stdout, []byte(c.prints)) {
			err = fmt.Errorf("it did not print %q: %s", c.prints, tail(result.stdout))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		results.addOurs(c.name+input, result, measurement{})
	}
	return nil
}

func (r *runner) timeDatasetCommands(ctx context.Context, results *table, objects int) error {
	datasets := objects / filesPerDataset
	a := newArchive(keySpaces[0], datasets, filesPerDataset, min(orphanEvery, datasets))
	index, err := loadIndex(ctx, a, documentBytes)
	if err != nil {
		return err
	}
	defer index.drop(ctx)
	model := s3model.Serve(a.bucket(), 0)
	defer model.Close()
	dir := filepath.Join(r.dir, fmt.Sprint("datasets-", objects))
	if err := writeInventory(dir, a); err != nil {
		return err
	}

	withFlags := func(args ...string) []string {
		return append(args, "--bucket", s3model.Name, "--s3-endpoint", model.URL,
			"--grq-url", openSearch.address(), "--grq-index", string(index), "--out", dir)
	}
	input := fmt.Sprintf(", %d objects", objects)
	if err := r.timeEach(ctx, results, input, []command{
		{"doctor", "0 failed", withFlags("doctor")},
		{"explain, backed", "backed, kept", withFlags("explain", s3url.Join(s3model.Name, a.datasets[0].folder))},
		{"explain, unindexed", "unindexed, review", withFlags("explain", s3url.Join(s3model.Name, a.orphans()[0].folder))},
		{"run --inventory", "review", withFlags("run", "--inventory", filepath.Join(dir, "manifest.json"))},
	}); err != nil {
		return err
	}
	reports, _ := filepath.Glob(filepath.Join(dir, "orphaned_datasets_report-*"))
	err = r.timeEach(ctx, results, input, []command{
		{"apply --auto-purge", "Deleted", withFlags(slices.Concat([]string{"apply", "--auto-purge"}, reports)...)},
	})
	if err != nil {
		return err
	}
	reports, _ = filepath.Glob(filepath.Join(dir, "orphaned_datasets_report-*"))
	restored := fmt.Sprintf("Restored %d of %[1]d findings", len(a.orphans()))
	return r.timeEach(ctx, results, input, []command{{"restore", restored, []string{"restore", slices.Max(reports)}}})
}

func writeInventory(dir string, a archive) error {
	var data bytes.Buffer
	rows := gzip.NewWriter(&data)
	for _, d := range a.datasets {
		for _, key := range a.keys(d) {
			modified := d.uploaded.Format("2006-01-02T15:04:05.000Z")
			fmt.Fprintf(rows, "%q,%q,\"1\",%q\n", s3model.Name, url.QueryEscape(key), modified)
		}
	}
	err := errors.Join(rows.Close(), os.MkdirAll(dir, 0o777))
	manifest := fmt.Appendf(nil, `{"sourceBucket": %q, "creationTimestamp": "%d",
		"fileFormat": "CSV", "fileSchema": "Bucket, Key, Size, LastModifiedDate",
		"files": [{"key": "0.csv.gz", "MD5checksum": "%x"}]}`,
		s3model.Name, time.Now().UnixMilli(), md5.Sum(data.Bytes()))
	for name, body := range map[string][]byte{
		"0.csv.gz":          data.Bytes(),
		"manifest.json":     manifest,
		"manifest.checksum": fmt.Appendf(nil, "%x", md5.Sum(manifest)),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), body, 0o600))
	}
	return err
}

func (r *runner) timeRecipeCommands(ctx context.Context, results *table, files int) error {
	project := filepath.Join(r.dir, fmt.Sprint("recipes-", files))
	recipes, _, err := sandbox.WriteRecipeProject(project)
	if err != nil {
		return err
	}
	root := filepath.Join(project, "counties")
	data := newDataRoot(files, 50)
	if err := sandbox.WriteData(root, data.files); err != nil {
		return err
	}
	withFlags := func(args ...string) []string {
		return append(args, "--recipes", recipes, "--root", root, "--out", project)
	}
	county := countyName(1)
	return r.timeEach(ctx, results, fmt.Sprintf(", %d files", files), []command{
		{"aggregate inspect", "Coverage", []string{"aggregate", "inspect", filepath.Join(root, data.files[0].Key)}},
		{"status", "complete", withFlags("status", sandbox.AtlasRecipe, "--admin", county)},
		{"cleanup", "would be deleted", withFlags("cleanup", sandbox.AtlasRecipe)},
		{"cleanup --auto-purge", "Deleted", withFlags("cleanup", sandbox.AtlasRecipe, "--auto-purge")},
		{"receipt show", "consumer", withFlags("receipt", "show", sandbox.BuildingsRecipe, "--admin", county)},
	})
}
