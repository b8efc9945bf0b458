package demo

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"scrubber/internal/sandbox"
	"scrubber/internal/sandbox/sampletable"
)

const (
	lakeBucket = "lake"
	// tableAge is past the minimum age of Iceberg's orphans.
	tableAge = 7 * 24 * time.Hour
)

// writeRecipes lays out the recipe project, and returns the config's sections for cleanup and compact.
func (s *Site) writeRecipes() (string, error) {
	recipes, root, err := sandbox.WriteRecipeProject(s.Dir)
	return fmt.Sprintf(`
recipes:
  root: %q
  recipes: %q
cleanup:
  recipe: %s
compact:
  delete: [consumed, heap, orphans]
`, root, recipes, sandbox.AtlasRecipe), err
}

// writeTable puts the Iceberg table into a bucket of its own, and returns the config's section for it.
func (s *Site) writeTable(ctx context.Context, store *sandbox.S3) (string, error) {
	const inBucket, catalog = "s3://" + lakeBucket + "/", "catalog.db"
	if err := store.CreateBucket(lakeBucket); err != nil {
		return "", err
	}
	err := sampletable.Write(ctx, filepath.Join(s.Dir, catalog), inBucket+"booknest/orders_stream", func(location string, body []byte) error {
		return store.Put(lakeBucket, strings.TrimPrefix(location, inBucket), body, time.Now().Add(-tableAge))
	})
	return fmt.Sprintf(`
iceberg:
  catalog: sqlite:///%s
  tables: [%s]
`, catalog, sampletable.Name), err
}
