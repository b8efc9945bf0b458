package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
)

const (
	aggregateInputs = 24
	aggregateRows   = 200_000
)

var aggregateFiles = map[string]string{
	"recipes/US/VT/_all/transaction/bench/1/US-VT_transaction-bench-1.yaml": "" +
		"entity: {entity_type: transaction, source: bench, version: 1}\n" +
		"download_by: {partition: year_month, first: 202101, last: 202212}\n",
	"recipes/US/_all/parcel/bench/1/US_parcel-bench-1.yaml": "" +
		"entity: {entity_type: parcel, source: bench, version: 1}\n" +
		"process_by: {admin_level: 3}\nsave_to: {admin_level: 2}\n",
	"core/attribute_registry.csv": "name,data_type,aggregation\nowner_name,string,first\nuse_group,categorical,first\n" +
		"price,float,sum\nheight,float,mean\nn_stories,float,max\nrecorded_date,datetime,first\n",
}

// aggregateCase is one command. output is the file that it writes, below the data root.
type aggregateCase struct {
	name, output string
	args         []string
}

var aggregateCases = []aggregateCase{
	{
		name:   "partitions",
		output: "data/cache/US/VT/_all/transaction/bench/1/US-VT_transaction-bench-1_all.parquet",
		args:   []string{"US-VT_transaction-bench-1", "--single-file", "--root", "root"},
	},
	{
		name:   "files",
		output: "data/cache/US/VT/_all/parcel/bench/1/US-VT_parcel-bench-1.parquet",
		args:   []string{"US_parcel-bench-1", "--root", "root"},
	},
	{
		name:   "rows",
		output: "out.parquet",
		args: []string{
			"root/in.parquet", "--by", "parcel_id", "--sort-by", "recorded_date", "--output", "root/out.parquet",
		},
	},
}

func init() {
	benchmarks["aggregate"] = benchmark{
		summary: "aggregate partitions, files and rows on 24 x 200,000 rows, beside pandas",
		needs:   python,
		define: func(flags *pflag.FlagSet) func(context.Context, *runner) error {
			tenTimes := flags.Bool("ten-times", false,
				"ten times the rows, to see how time and memory grow; pandas does not run")
			runs := flags.Int("runs", 3, "report the median of this many runs")
			only := flags.StringSlice("case", nil, "run only these of partitions, files and rows")
			return func(ctx context.Context, r *runner) error {
				var cases []aggregateCase
				for _, c := range aggregateCases {
					if len(*only) == 0 || slices.Contains(*only, c.name) {
						cases = append(cases, c)
					}
				}
				options := aggregateOptions{rows: aggregateRows, runs: *runs, withPeer: true}
				if *tenTimes {
					options = aggregateOptions{rows: 10 * aggregateRows, runs: 1}
				}
				return compareAggregates(ctx, r, cases, options)
			}
		},
	}
}

type aggregateOptions struct {
	rows, runs int
	withPeer   bool
}

func compareAggregates(ctx context.Context, r *runner, cases []aggregateCase, options aggregateOptions) error {
	script, err := filepath.Abs("bench/testdata/aggregate.py")
	if err != nil {
		return err
	}
	for name, text := range aggregateFiles {
		path := filepath.Join(r.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	results := newTable()
	for _, c := range cases {
		inPython := func(action string) (measurement, error) {
			note("%s: %s", c.name, action)
			return r.measure(ctx, python.address(), script, action, c.name, "root", strconv.Itoa(options.rows))
		}
		ours, err := timeAggregate(ctx, r, c, options.runs, inPython)
		if err != nil {
			return err
		}
		var peer measurement
		if options.withPeer {
			peer, err = median(options.runs, func() (measurement, error) { return inPython("pandas") })
			if err != nil {
				return err
			}
			if _, err := inPython("check"); err != nil {
				return err
			}
			results.addPeer(c.name, "pandas", peer)
		}
		results.addOurs(c.name, ours, peer)
	}
	fmt.Printf("%d x %d rows of seven mixed columns, on local disk. Each program is timed as a whole command.\n",
		aggregateInputs, options.rows)
	if options.withPeer {
		fmt.Println("Read back by pandas, both results are equal.")
	}
	fmt.Println()
	results.print()
	return nil
}

func timeAggregate(
	ctx context.Context, r *runner, c aggregateCase, runs int, inPython func(string) (measurement, error),
) (measurement, error) {
	root := filepath.Join(r.dir, "root")
	if err := errors.Join(os.RemoveAll(root), os.Mkdir(root, 0o755)); err != nil {
		return measurement{}, err
	}
	if _, err := inPython("make"); err != nil {
		return measurement{}, err
	}
	return median(runs, func() (measurement, error) {
		note("%s: scrubber", c.name)
		if err := os.RemoveAll(filepath.Join(root, c.output)); err != nil {
			return measurement{}, err
		}
		return r.measure(ctx, r.scrubber, slices.Concat([]string{"aggregate", c.name, "--recipes", "recipes"}, c.args)...)
	})
}
