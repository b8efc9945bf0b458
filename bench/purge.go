package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/bench/s3model"
	"scrubber/internal/store"
)

// purgeOrphanEvery keeps the orphans under the 5% at which GRQ would no longer be trusted.
const purgeOrphanEvery = 21

func init() {
	benchmarks["purge"] = benchmark{
		summary: "finding and purging 20,000 orphans, beside s5cmd deleting the same keys",
		needs:   openSearch,
		define: func(flags *pflag.FlagSet) func(context.Context, *rig) error {
			orphans := flags.Int("orphans", 20_000, "orphan datasets, among twenty times as many backed ones")
			files := flags.Int("files", 3, "objects in each dataset, up to 10")
			rate := flags.Int("rate", 0, "the scrubber's --rate")
			return func(ctx context.Context, r *rig) error {
				files := min(max(*files, 1), len(fileSuffixes))
				return comparePurges(ctx, r, newArchive(keySpaces[0], *orphans*purgeOrphanEvery, files, purgeOrphanEvery), *rate)
			}
		},
	}
}

func comparePurges(ctx context.Context, r *rig, a archive, rate int) error {
	note("loading %d datasets", len(a.datasets))
	i, err := loadIndex(ctx, a, 0)
	if err != nil {
		return err
	}
	defer i.drop(ctx)
	bucket := a.bucket()
	var doomed []string
	for _, d := range a.orphans() {
		doomed = append(doomed, a.keys(d)...)
	}

	note("deleting with s5cmd")
	peer, err := purgeCopy(a, bucket, func(model *s3model.Server) (modelRun, error) { return deleteWithS5cmd(ctx, r, model, doomed) })
	if err != nil {
		return fmt.Errorf("s5cmd: %w", err)
	}
	note("purging with the scrubber")
	flags := []string{"--auto-purge"}
	if rate > 0 {
		flags = append(flags, "--rate", strconv.Itoa(rate))
	}
	ours, err := purgeCopy(a, bucket, func(model *s3model.Server) (modelRun, error) { return r.runJob(ctx, model, a, i, "deleted", flags...) })
	if err != nil {
		return err
	}

	fmt.Printf("%d of %d objects deleted on the S3 model, which does not enforce S3's 3,500 deletes a second.\n", len(doomed), a.objects())
	fmt.Print("The scrubber keeps to that limit, and also finds, confirms and journals the orphans; s5cmd is given their keys.\n\n")
	results := newTable("Keys a second", "Delete requests", "LIST requests")
	results.addPeer("purge", "s5cmd rm", peer.measurement, int(float64(len(doomed))/peer.Seconds), peer.BatchDeletes, peer.Lists)
	results.addOurs("purge", ours.measurement, peer.measurement, int(float64(len(doomed))/ours.Seconds), ours.BatchDeletes, ours.Lists)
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
	left := slices.DeleteFunc(slices.Collect(bucket.Keys()), func(key string) bool { return strings.HasPrefix(key, store.Housekeeping) })
	if !slices.Equal(left, backed) {
		return run, fmt.Errorf("the %d objects left are not the %d backed ones", len(left), len(backed))
	}
	return run, nil
}

// deleteWithS5cmd uses s5cmd's fastest way: full batches of exact keys, all at once.
func deleteWithS5cmd(ctx context.Context, r *rig, model *s3model.Server, keys []string) (modelRun, error) {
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
