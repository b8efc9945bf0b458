//go:build services

package tests

import (
	"encoding/json"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox/sampletable"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
)

func pyIceberg[T any](l *lakeShell, action string, arguments ...string) (answer T) {
	l.t.Helper()
	arguments = append([]string{"testdata/iceberg.py", action, l.catalog, l.Root, l.Bucket.Endpoint}, arguments...)
	command := exec.CommandContext(l.t.Context(), testenv.Python(l.t), arguments...)
	var stderr strings.Builder
	command.Env, command.Stderr = append(testenv.Environ(l.Home), "CATALOG_TOKEN="+icebergenv.Token), &stderr
	output, err := command.Output()
	require.NoError(l.t, err, stderr.String())
	require.NoError(l.t, json.Unmarshal(output, &answer))
	return answer
}

// tableView is a table as PyIceberg reads it.
type tableView struct {
	Snapshots, Filtered map[string][]string
	Current, Entries    []string
	Manifests           int
}

func assertSameRows(t *testing.T, before, after tableView) {
	t.Helper()
	require.NotEmpty(t, before.Current)
	assert.Equal(t, before.Current, after.Current)
	assert.Equal(t, before.Filtered, after.Filtered)
	assert.Equal(t, before.Entries, after.Entries)
	assert.Len(t, after.Snapshots, len(before.Snapshots)+1)
	for id, rows := range before.Snapshots {
		assert.Equal(t, rows, after.Snapshots[id], "snapshot %s", id)
	}
}

func TestIcebergOnATableFromPyIceberg(t *testing.T) {
	l := newLakeShell(t)
	good := pyIceberg[string](l, "stream", "2")
	before := pyIceberg[tableView](l, "read")
	require.Equal(t, 13, before.Manifests)
	stray := path.Dir(l.Key(good)) + "/00000-9-crashed-writer.parquet"
	l.Put(stray, l.Get(good), 0)
	keys := l.Keys()

	refused := l.iceberg(2, "orphans", sampletable.Name, "--min-age", "0s", "--auto-purge")
	assert.Contains(t, refused.Stderr, "less than 24 hours")
	l.iceberg(0, "orphans", sampletable.Name, "--min-age", "0s", "--unsafe-allow-recent", "--auto-purge")
	assert.Equal(t, []string{stray}, l.Gone(keys))

	assert.Contains(t, l.iceberg(0, "rewrite-manifests", sampletable.Name).Stdout, "13 -> 1")
	after := pyIceberg[tableView](l, "read")
	assert.Equal(t, 1, after.Manifests)
	assertSameRows(t, before, after)

	pyIceberg[*string](l, "append")
	assert.Len(t, pyIceberg[tableView](l, "read").Current, len(before.Current)+3)

	l.iceberg(0, "drop", sampletable.Name, "--auto-purge")
	assert.Empty(t, l.Keys())
	assert.Empty(t, l.Pointer(sampletable.Name))
}

func TestIcebergOnAnEvolvedTableFromPyIceberg(t *testing.T) {
	for _, formatVersion := range []string{"1", "2"} {
		l := newLakeShell(t)
		pyIceberg[*string](l, "evolved", formatVersion)
		before, keys := pyIceberg[tableView](l, "read"), l.Keys()
		if formatVersion == "2" {
			// This also holds the stand-in to a second client.
			l.catalog = l.ServeREST()
		}
		assert.NotContains(t, l.iceberg(0, "rewrite-manifests", sampletable.Name).Stdout, "WARNING")
		l.iceberg(0, "orphans", sampletable.Name, "--min-age", "0s", "--unsafe-allow-recent", "--auto-purge")
		assert.Empty(t, l.Gone(keys))
		if formatVersion == "2" {
			assert.Equal(t, before.Current, pyIceberg[tableView](l, "read").Current)
			l.catalog = l.SQLite()
		}
		after := pyIceberg[tableView](l, "read")
		assert.Equal(t, 3, after.Manifests)
		assertSameRows(t, before, after)
	}
}

func TestPyIcebergReadsTheSampleTable(t *testing.T) {
	l := newLakeShell(t)
	l.writeSample()
	l.iceberg(0, "rewrite-manifests", sampletable.Name)
	assert.Equal(t, 130, pyIceberg[int](l, "count"))
}
