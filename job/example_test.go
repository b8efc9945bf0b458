package job_test

import (
	"context"
	"fmt"
	"log"

	"scrubber/config"
	"scrubber/finding"
	"scrubber/job"
)

// A dry run on one bucket, which prints what a purge would delete.
func ExampleRun() {
	cfg := config.Default()
	cfg.Datasets.Buckets = []string{"my-archive"}
	cfg.Datasets.GRQ.URLs = []string{"http://localhost:9200"}

	result, err := job.Run(context.Background(), job.Request{Config: cfg})
	if err != nil {
		log.Fatal(err)
	}
	for _, plan := range result.Plans {
		for _, f := range plan.With(finding.WouldDelete) {
			fmt.Println(f.Path, f.Reason)
		}
	}
}
