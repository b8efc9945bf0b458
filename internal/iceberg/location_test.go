package iceberg

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAddresses(t *testing.T) {
	for location, want := range map[string]address{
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
		assert.Equal(t, want, addressOf(location))
	}
	assert.True(t, address("s3://b/t/x").inside("s3://b"))
	assert.False(t, address("s3://b/t-backup/x").inside("s3://b/t"))
	assert.False(t, address("s3://b/t").inside("s3://b/t"))
}

func FuzzAddress(f *testing.F) {
	f.Add("s3a://b/t/", "a%3A b#?.parquet")
	f.Add("file:/", "x")
	f.Fuzz(func(t *testing.T, folder, name string) {
		p, ok := parsePlace(folder)
		if !ok || strings.Contains(name, "/") || strings.Trim(name, ".") == "" {
			return
		}
		require.Equal(t, p.address(), addressOf(string(p.address())))
		relative, inside := addressOf(strings.TrimSuffix(folder, "/") + "/" + name).below(p.address())
		require.True(t, inside)
		require.Equal(t, name, relative)
	})
}
