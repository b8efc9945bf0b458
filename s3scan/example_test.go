package s3scan_test

import (
	"context"
	"fmt"
	"log"

	"scrubber/s3scan"
)

// This example adds up the size of everything below one prefix.
func ExampleLister_List() {
	ctx := context.Background()
	client, err := s3scan.NewClient(ctx, s3scan.Connection{}, "my-archive")
	if err != nil {
		log.Fatal(err)
	}
	lister := s3scan.New(client, "my-archive")

	// Calls of the function never overlap, so the total needs no lock.
	var total int64
	err = lister.List(ctx, []s3scan.Range{{Prefix: "products/"}}, func(page []s3scan.Object) error {
		for _, object := range page {
			total += object.Size
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(total, "bytes")
}
