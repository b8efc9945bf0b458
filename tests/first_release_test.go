package tests

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// The reports in testdata/first-release were written by the first release, on the sites below.
// Since then only the name of the bucket has been changed in them, and the checksum with it.
const (
	storedBucket    = "bucket-of-the-first-release"
	storedTableUUID = "6f1c2a9e-3b57-4d08-9c41-7e5a0b8d2f63"
)

var storedTime = time.Date(2024, time.June, 5, 12, 0, 0, 0, time.UTC)

// storedReport copies a report into the shell's folder. Each test has a bucket of its own, so only that name and the checksum change.
func (s *shell) storedReport(kind string, bucket *testenv.Bucket) string {
	files, err := filepath.Glob(filepath.Join("testdata", "first-release", kind, "*"))
	require.NoError(s.t, err)
	for _, file := range files {
		stored, err := os.ReadFile(file)
		require.NoError(s.t, err)
		text := strings.ReplaceAll(string(stored), storedBucket, bucket.Name)
		if body, _, isPlan := strings.Cut(text, `{"sha256":`); isPlan {
			text = body + fmt.Sprintf(`{"sha256":"%x"}`+"\n", sha256.Sum256([]byte(body)))
		}
		s.Write(filepath.Join(kind, filepath.Base(file)), text)
	}
	return kind
}

func storedArchive(t *testing.T) (a *archive, toDelete []string) {
	a = newArchive(t)
	good := numbered(slcFolder+"GOOD", 8)
	toDelete = append(filesOf(slcFolder+"UNINDEXED_1", slcFolder+"UNINDEXED_2"), slcFolder+"KILLED/data.h5", slcFolder+"KILLED/more.h5"+osakaLock)
	for _, key := range append(filesOf(append(good, slcFolder+"KEEP")...), toDelete...) {
		a.bucket.PutAt(key, key, storedTime)
	}
	a.index(good...)
	return a, toDelete
}

func storedProject(t *testing.T) *recipeProject {
	p := newRecipeProjectOnS3(t)
	for _, key := range p.files() {
		p.bucket.PutAt(key, p.bucket.Get(key), storedTime)
	}
	// The bytes of a Parquet file can change with the library, so the stored report lists only scratch files.
	for _, key := range storedScratch {
		p.bucket.PutAt(key, key, storedTime)
	}
	return p
}

var storedScratch = []string{oldScratch, strings.Replace(oldScratch, "/VT/", "/NH/", 1)}

func storedTable(t *testing.T) *icebergShell {
	lake := newIcebergShell(t)
	lake.NewTable("shop.orders", "t", 2, 1)
	id := lake.Current("shop.orders").TableUUID().String()
	for _, key := range lake.Keys() {
		if strings.HasSuffix(key, ".metadata.json") {
			lake.Bucket.Put(key, strings.ReplaceAll(lake.Bucket.Get(key), id, storedTableUUID), longAgo)
		}
	}
	lake.Bucket.PutAt("t/data/stray.parquet", "x", storedTime)
	return lake
}

func TestApply_DatasetsReportOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	a, toDelete := storedArchive(t)
	a.abandon(longAgo, slcFolder+"NOT_REVIEWED")
	apply := []string{"apply", a.storedReport("datasets", a.bucket), "--auto-purge", "--s3-endpoint", a.s3URL, "--grq-url", a.grqURL, "--grq-index", a.grq.Indices}

	assert.Contains(t, a.expectDeleting(3, nil, append(apply, "--max-delete", "2")...).refusals(), "3 datasets would go")
	assert.Equal(t, map[string]string{"KILLED": "abandoned deleted", "UNINDEXED_1": "unindexed deleted", "UNINDEXED_2": "unindexed deleted"},
		a.expectDeleting(0, toDelete, apply...).verdicts())
}

func TestApply_RecipesReportOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	p := storedProject(t)
	files := p.files()
	p.Env = []string{"SCRUBBER_RECIPES_RECIPES=recipes"}
	apply := []string{"apply", p.storedReport("recipes", p.bucket), "--auto-purge", "--s3-endpoint", p.bucket.Endpoint}

	p.Expect(3, append(apply, "--max-delete-bytes", "1")...)
	require.Equal(t, files, p.files())
	p.Expect(0, apply...)
	assert.ElementsMatch(t, storedScratch, without(files, p.files()))
}

func TestApply_IcebergReportOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	lake := storedTable(t)
	lake.Bucket.PutAt("t/data/not-reviewed.parquet", "x", storedTime)
	keys := lake.Keys()
	lake.Env = append(lake.Env, "SCRUBBER_ICEBERG_CATALOG="+lake.catalog)

	lake.Expect(0, "apply", lake.storedReport("iceberg", lake.Bucket), "--auto-purge", "--s3-endpoint", lake.endpoint)
	assert.Equal(t, []string{"t/data/stray.parquet"}, lake.Gone(keys))
}

// replayStoredPurges repeats two purges of the first release: one was killed after its first phase, and the next
// finished its work. It stores their journals with the IDs of the new delete markers, and returns their URLs.
func (a *archive) replayStoredPurges() (journals []string) {
	files, err := filepath.Glob("testdata/first-release/journals/*/*")
	require.NoError(a.t, err)
	for _, file := range files {
		stored, err := os.ReadFile(file)
		require.NoError(a.t, err)
		var record struct{ Markers map[string]string }
		require.NoError(a.t, json.Unmarshal(stored, &record))
		text := string(stored)
		for key, id := range record.Markers {
			deleted, err := a.bucket.Client.DeleteObject(a.t.Context(), &s3.DeleteObjectInput{Bucket: &a.bucket.Name, Key: &key})
			require.NoError(a.t, err)
			text = strings.ReplaceAll(text, id, *deleted.VersionId)
		}
		key := strings.Replace(file, "testdata/first-release", ".scrubber", 1)
		a.bucket.Put(key, text, 0)
		journals = append(journals, a.bucket.URL()+"/"+path.Dir(key))
	}
	return slices.Compact(journals)
}

func TestRestore_PurgesOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"report", "journal"} {
		a, toDelete := storedArchive(t)
		a.bucket.EnableVersioning()
		everything := a.dataKeys()
		journals := a.replayStoredPurges()
		require.ElementsMatch(t, toDelete, without(everything, a.dataKeys()))

		restore := map[string]string{"report": a.storedReport("purge", a.bucket), "journal": journals[0]}[source]
		assert.Contains(t, a.Expect(0, "restore", restore, "--s3-endpoint", a.s3URL).Stdout, "Restored 3 of 3 findings: 6 objects", source)
		assert.Equal(t, everything, a.dataKeys(), source)
	}
}
