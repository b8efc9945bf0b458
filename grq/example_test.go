package grq_test

import (
	"context"
	"fmt"
	"log"

	"scrubber/grq"
)

// This example prints the URLs of every dataset in GRQ.
func ExampleClient_Scan() {
	ctx := context.Background()
	client, err := grq.New(ctx, grq.Config{
		URLs:    []string{"http://127.0.0.1:9200"},
		Indices: grq.IndicesOfAlias("grq"),
	})
	if err != nil {
		log.Fatal(err)
	}
	indices, err := client.Resolve(ctx)
	if err != nil {
		log.Fatal(err)
	}
	var names []string
	for _, index := range indices {
		if index.Problem != "" {
			log.Fatalf("index %s is %s, so the list would be incomplete", index.Name, index.Problem)
		}
		names = append(names, index.Name)
	}

	err = client.Scan(ctx, names, func(page []grq.Document) error {
		for _, document := range page {
			fmt.Println(document.ID, document.URLs)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
