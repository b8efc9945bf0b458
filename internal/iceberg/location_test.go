package iceberg

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCanonicalPaths(t *testing.T) {
	for location, want := range map[string]canonicalPath{
		"s3a://b/t//x/":         "s3://b/t/x",
		"s3://b":                "s3://b",
		"s3://b/":               "s3://b",
		"s3://b/a%3Ab#c?d":      "s3://b/a%3Ab#c?d",
		"file:///w/t":           "/w/t",
		"file://localhost/w/t":  "/w/t",
		"file:/w/t":             "/w/t",
		"file://otherhost/w/t":  "file://otherhost/w/t",
		"gs://b/t":              "gs://b/t",
		"data/relative.parquet": "data/relative.parquet",
	} {
		assert.Equal(t, want, canonicalize(location))
	}
	assert.True(t, canonicalPath("s3://b/t/x").isUnder("s3://b"))
	assert.False(t, canonicalPath("s3://b/t-backup/x").isUnder("s3://b/t"))
	assert.False(t, canonicalPath("s3://b/t").isUnder("s3://b/t"))
}

func FuzzCanonicalPath(f *testing.F) {
	f.Add("s3a://b/t/", "a%3A b#?.parquet")
	f.Add("file:/", "x")
	f.Fuzz(func(t *testing.T, folder, name string) {
		parsed, ok := parseLocation(folder)
		if !ok || strings.Contains(name, "/") || strings.Trim(name, ".") == "" {
			return
		}
		require.Equal(t, parsed.canonical(), canonicalize(string(parsed.canonical())))
		relative, inside := canonicalize(strings.TrimSuffix(folder, "/") + "/" + name).relativeTo(parsed.canonical())
		require.True(t, inside)
		require.Equal(t, name, relative)
	})
}
