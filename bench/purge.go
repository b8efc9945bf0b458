package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/bench/s3model"
	"scrubber/internal/store"
)

const (
	// purgeOrphanEvery keeps the orphans well under the share that one purge may remove.
	purgeOrphanEvery = 21
	// s3WriteRate is how many copies and deletes S3 accepts per second under one prefix.
	s3WriteRate = 3500
)

func init() {
	benchmarks["purge"] = benchmark{
		summary: "finding and purging 20,000 orphans, with and without the trash, beside s5cmd deleting the same keys",
		needs:   openSearch,
		define: func(flags *pflag.FlagSet) func(context.Context, *runner) error {
			orphans := flags.Int("orphans", 20_000, "orphan datasets, among twenty times as many backed ones")
			files := flags.Int("files", 3, "objects in each dataset, up to 10")
			return func(ctx context.Context, r *runner) error {
				files := min(max(*files, 1), len(fileSuffixes))
				a := newArchive(keySpaces[0], *orphans*purgeOrphanEvery, files, purgeOrphanEvery)
				a.abandoned = true
				return comparePurges(ctx, r, a)
			}
		},
	}
}

func comparePurges(ctx context.Context, r *runner, a archive) error {
	note("loading %d datasets", len(a.datasets))
	index, err := loadIndex(ctx, a, 0)
	if err != nil {
		return err
	}
	defer index.drop(ctx)
	bucket := a.bucket()
	var toDelete []string
	for _, d := range a.orphans() {
		toDelete = append(toDelete, a.keys(d)...)
	}

	note("deleting with s5cmd")
	peer, err := purgeCopy(a, bucket, func(model *s3model.Server) (modelRun, error) {
		return deleteWithS5cmd(ctx, r, model, toDelete)
	})
	if err != nil {
		return fmt.Errorf("s5cmd: %w", err)
	}
	note("a dry run, which also warms GRQ up")
	model := s3model.Serve(bucket, 0)
	defer model.Close()
	dry, err := median(3, func() (modelRun, error) { return r.timeRun(ctx, model, a, index, "would_delete") })
	if err != nil {
		return err
	}

	results := newTable("Copies", "Delete requests", "LIST requests",
		"Seconds at S3's rate", "Whole run / that", "Less the dry run / that")
	results.addPeer("delete", "s5cmd rm", peer.measurement, 0, peer.BatchDeletes, peer.Lists, "", "", "")
	results.addOurs("dry run", dry.measurement, measurement{}, 0, 0, dry.Lists, "", "", "")
	for _, trashFor := range []string{"0s", "14d"} {
		note("purging with --trash-for %s", trashFor)
		ours, err := purgeCopy(a, bucket, func(model *s3model.Server) (modelRun, error) {
			return r.timeRun(ctx, model, a, index, "deleted", "--auto-purge", "--trash-for", trashFor)
		})
		if err == nil && trashFor != "0s" && ours.Copies != len(toDelete) {
			err = fmt.Errorf("%d objects were copied to the trash, and %d deleted", ours.Copies, len(toDelete))
		}
		if err != nil {
			return err
		}
		minSeconds := float64(ours.Copies+len(toDelete)) / s3WriteRate
		results.addOurs("--trash-for "+trashFor, ours.measurement, peer.measurement,
			ours.Copies, ours.BatchDeletes, ours.Lists,
			fmt.Sprintf("%.1f", minSeconds),
			fmt.Sprintf("%.2fx", ours.Seconds/minSeconds),
			fmt.Sprintf("%.2fx", (ours.Seconds-dry.Seconds)/minSeconds))
	}
	fmt.Printf("%d of %d objects deleted on the S3 model, which does not enforce S3's %d writes a second.\n",
		len(toDelete), a.objects(), s3WriteRate)
	fmt.Print("The scrubber keeps to that limit, and also finds, confirms and journals the orphans; " +
		"s5cmd is given their keys.\n\n")
	results.print()
	return nil
}

// purgeCopy lets a program purge its own copy of the bucket, and checks that exactly the backed datasets survive.
func purgeCopy(a archive, bucket *s3model.Bucket, purge func(*s3model.Server) (modelRun, error)) (modelRun, error) {
	bucket = bucket.Clone()
	model := s3model.Serve(bucket, 0)
	defer model.Close()
	run, err := purge(model)
	if err != nil {
		return run, err
	}
	var backed []string
	for _, d := range a.datasets {
		if !d.orphan {
			backed = append(backed, a.keys(d)...)
		}
	}
	slices.Sort(backed)
	left := dataKeys(bucket)
	if !slices.Equal(left, backed) {
		return run, fmt.Errorf("the %d objects left are not the %d backed ones", len(left), len(backed))
	}
	return run, nil
}

// dataKeys returns the bucket's sorted keys, without the scrubber's own files.
func dataKeys(bucket *s3model.Bucket) []string {
	var keys []string
	for key := range bucket.Keys() {
		if !strings.HasPrefix(key, store.Housekeeping) {
			keys = append(keys, key)
		}
	}
	return keys
}

// deleteWithS5cmd uses s5cmd's fastest way: full batches of exact keys, in parallel.
func deleteWithS5cmd(ctx context.Context, r *runner, model *s3model.Server, keys []string) (modelRun, error) {
	const inBucket = " s3://" + s3model.Name + "/"
	var commands []byte
	for batch := range slices.Chunk(keys, store.MaxDelete) {
		commands = fmt.Appendf(commands, "rm --raw%s%s\n", inBucket, strings.Join(batch, inBucket))
	}
	file := filepath.Join(r.dir, "s5cmd.txt")
	if err := os.WriteFile(file, commands, 0o600); err != nil {
		return modelRun{}, err
	}
	return r.measureOn(ctx, model, "s5cmd", "--endpoint-url", model.URL, "--log", "error", "run", file)
}
