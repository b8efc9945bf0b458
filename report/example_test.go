package report_test

import (
	"fmt"
	"log"

	"scrubber/report"
)

func ExampleOpen() {
	contents, err := report.Open("testdata/format-1")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(contents.ID, contents.Run.State())
	for _, total := range contents.Run.Totals() {
		fmt.Println(total.Count, total.Class, total.Action)
	}
	first := contents.Run.Plans[0].Findings[0]
	fmt.Printf("%s: %s\n", first.Path, first.Reason)
	// Output:
	// orphaned_datasets_report-20260314020005-slc findings
	// 12 abandoned would_delete
	// plain: no GRQ document, and an Osaka lock 40 days old
}
