package tests

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox/sampletable"
	"scrubber/internal/store"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
)

const sampleStray = "booknest/orders_stream/data/order_day=2026-06-27/00000-9-crashed-writer.parquet"

// lakeShell is a shell with a warehouse in a bucket.
type lakeShell struct {
	*shell
	*icebergenv.Warehouse
	t                 *testing.T
	catalog, endpoint string
}

func newLakeShell(t *testing.T) *lakeShell {
	l := &lakeShell{shell: newShell(t), Warehouse: icebergenv.OnS3(t), t: t}
	l.catalog, l.endpoint, l.Env = l.SQLite(), l.Bucket.Endpoint, []string{"SCRUBBER_ICEBERG_CATALOG_TOKEN=" + icebergenv.Token}
	return l
}

func (l *lakeShell) writeSample() {
	require.NoError(l.t, sampletable.Write(l.t.Context(), l.CatalogFile, l.Root+"/booknest/orders_stream", l.PutOld))
}

func (l *lakeShell) arguments(args []string) []string {
	return slices.Concat([]string{"iceberg"}, args, []string{"--catalog", l.catalog, "--s3-endpoint", l.endpoint})
}

func (l *lakeShell) iceberg(code int, args ...string) result {
	l.t.Helper()
	return l.Expect(code, l.arguments(args)...)
}

// reportIn returns the one report in a folder, and the "path class action" of its rows.
func (l *lakeShell) reportIn(folder string) (dir string, rows []string) {
	l.t.Helper()
	files, err := filepath.Glob(filepath.Join(l.Dir, folder, "*-iceberg", "*.csv"))
	require.NoError(l.t, err)
	require.Len(l.t, files, 1)
	text, err := os.ReadFile(files[0])
	require.NoError(l.t, err)
	records, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	require.NoError(l.t, err)
	for _, record := range records[1:] {
		rows = append(rows, strings.Join(record[2:5], " "))
	}
	return filepath.Dir(files[0]), rows
}

func (l *lakeShell) manifests(name string) int {
	return len(l.Manifests(l.Current(name).CurrentSnapshot()))
}

func TestIcebergCommands(t *testing.T) {
	for _, kind := range []string{"sqlite", "rest", "glue"} {
		t.Run(kind, func(t *testing.T) {
			l := newLakeShell(t)
			switch l.writeSample(); kind {
			case "rest":
				l.catalog, l.Env = l.ServeREST(), []string{"SCRUBBER_ICEBERG_CATALOG_CREDENTIAL=" + icebergenv.ClientID + ":" + icebergenv.ClientSecret}
			case "glue":
				l.catalog, l.Env = "glue", []string{"AWS_ENDPOINT_URL_GLUE=" + l.ServeGlue()}
			}
			keys, everything := l.Keys(), l.Bucket.Keys()
			assert.Contains(t, l.iceberg(0, "orphans", "booknest.*").Stdout, sampleStray)
			assert.Contains(t, l.iceberg(0, "rewrite-manifests", sampletable.Name, "--dry-run", "--auto-purge").Stdout, "13 -> 1")
			assert.Contains(t, l.iceberg(0, "drop", sampletable.Name).Stdout, "would_delete")
			require.Equal(t, everything, l.Bucket.Keys())

			l.iceberg(0, "orphans", "booknest.*", "--auto-purge")
			assert.Equal(t, []string{sampleStray}, l.Gone(keys))
			assert.Contains(t, l.iceberg(0, "rewrite-manifests", sampletable.Name).Stdout, "13 -> 1")
			assert.Equal(t, 1, l.manifests(sampletable.Name))
			l.iceberg(0, "drop", sampletable.Name, "--auto-purge")
			assert.Empty(t, l.Keys())
			assert.Empty(t, l.Pointer(sampletable.Name))

			require.NoError(t, filepath.WalkDir(l.Dir, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					text := l.Read(strings.TrimPrefix(path, l.Dir))
					assert.NotContains(t, text, icebergenv.ClientSecret)
					assert.NotContains(t, text, icebergenv.Token)
				}
				return err
			}))
		})
	}
}

func TestIcebergMistakes(t *testing.T) {
	l := newLakeShell(t)
	l.writeSample()
	keys := l.Keys()
	for words, args := range map[string][]string{
		"less than 24 hours":  {"orphans", sampletable.Name, "--min-age", "23h"},
		"NAMESPACE.TABLE":     {"orphans", "orders_stream"},
		"one table at a time": {"drop", "booknest.*"},
		"no valid glob":       {"orphans", sampletable.Name, "--exclude", "["},
		"unknown command":     {"orphan", sampletable.Name},
	} {
		assert.Contains(t, l.iceberg(2, append(args, "--auto-purge")...).Stderr, words)
	}
	assert.Contains(t, l.Expect(2, "iceberg", "orphans", sampletable.Name).Stderr, "--catalog")
	assert.Contains(t, l.iceberg(1, "orphans", "booknest.typo", "--auto-purge").Stdout, "no such table")
	for words, section := range map[string]string{"iceberg.tables is missing": "", `cannot hold "drop"`: "tables: a.b, stages: [drop]"} {
		config := l.Write("bad.yaml", fmt.Sprintf("iceberg: {catalog: '%s', %s}", l.catalog, section))
		assert.Contains(t, l.Expect(2, "run", "--config", config, "--auto-purge").Stderr, words)
	}
	assert.Equal(t, keys, l.Keys())
}

func TestIcebergRefusalOfOneTableSparesTheRest(t *testing.T) {
	l := newLakeShell(t)
	l.writeSample()
	l.NewTable("booknest.shared", "shared", 2, 1)
	l.Put("shared/_delta_log/0.json", "{}", 0)
	keys := l.Keys()
	assert.Contains(t, l.iceberg(3, "orphans", "booknest.*", "--auto-purge").Stdout, "REFUSED: booknest.shared")
	assert.Equal(t, []string{sampleStray}, l.Gone(keys))
}

func TestIcebergTableThatCannotBeReadStopsTheRest(t *testing.T) {
	l := newLakeShell(t)
	l.writeSample()
	broken := l.NewTable("booknest.broken", "broken", 2, 1)
	l.Bucket.Delete(l.Key(broken.Manifests[0].FilePath()))
	keys := l.Keys()
	assert.Contains(t, l.iceberg(3, "orphans", "booknest.*", "--auto-purge").Stdout, "booknest.broken may use its files")
	assert.Empty(t, l.Gone(keys))
}

func TestIcebergStagesOfARun(t *testing.T) {
	l := newLakeShell(t)
	l.writeSample()
	catalog, err := filepath.Rel(filepath.Join(l.Dir, "etc"), l.CatalogFile)
	require.NoError(t, err)
	config := l.Write("etc/scrubber.yaml", fmt.Sprintf("s3-endpoint: %s\niceberg:\n  catalog: sqlite:///%s\n  tables: [booknest.*]\n", l.endpoint, catalog))
	keys := l.Keys()

	l.Expect(0, "run", "--config", config, "--out", "dry")
	_, rows := l.reportIn("dry")
	assert.Equal(t, []string{sampleStray + " orphan would_delete", "booknest/orders_stream/metadata manifests would_rewrite"}, rows)
	assert.NotContains(t, l.Expect(0, "run", "--config", config, "--min-age", "60d").Stdout, "would_delete")
	assert.Equal(t, keys, l.Keys())

	l.Expect(0, "run", "--config", config, "--auto-purge", "--out", "real")
	_, rows = l.reportIn("real")
	assert.Equal(t, []string{sampleStray + " orphan deleted", "booknest/orders_stream/metadata manifests rewritten"}, rows)
	assert.Equal(t, []string{sampleStray}, l.Gone(keys))
	assert.Equal(t, 1, l.manifests(sampletable.Name))
}

func TestIcebergApplyDoesOnlyWhatWasReviewed(t *testing.T) {
	l := newLakeShell(t)
	l.writeSample()
	busy := l.NewTable("booknest.busy", "busy", 2, 2)
	l.Put("busy/data/precious.parquet", "x", icebergenv.Old)
	config := l.Write("scrubber.yaml", fmt.Sprintf("s3-endpoint: %s\niceberg: {catalog: '%s', tables: booknest.*}", l.endpoint, l.catalog))
	l.Expect(0, "run", "--config", config, "--out", "run")
	l.iceberg(0, "drop", "booknest.busy", "--out", "stale-drop")

	busy.Append(busy.NewFile())
	busy.Publish()
	l.NewTable("booknest.later", "later", 2, 2)
	l.Put("later/data/stray.parquet", "x", icebergenv.Old)
	l.Put("busy/data/stray.parquet", "x", icebergenv.Old)
	keys := l.Keys()
	apply := func(folder string, flags ...string) {
		dir, _ := l.reportIn(folder)
		l.Expect(0, append([]string{"apply", dir, "--auto-purge"}, flags...)...)
	}
	apply("run", "--exclude", "precious*")
	apply("stale-drop")
	assert.Equal(t, []string{sampleStray}, l.Gone(keys))
	assert.Equal(t, []int{1, 3, 2}, []int{l.manifests(sampletable.Name), l.manifests("booknest.busy"), l.manifests("booknest.later")})

	l.iceberg(0, "drop", "booknest.later", "--out", "drop")
	apply("drop")
	assert.Empty(t, l.Pointer("booknest.later"))
	assert.Len(t, l.Gone(keys), 1+9)
}

// upset is what happens to a run at one of its requests, and to all later ones.
type upset func(call *testenv.Call, running *process)

var upsets = map[string]upset{
	"killed before": func(call *testenv.Call, running *process) {
		running.Signal(syscall.SIGKILL)
		call.Drop()
	},
	"killed after": func(call *testenv.Call, running *process) {
		call.Forward()
		running.Signal(syscall.SIGKILL)
	},
	"stopped": func(_ *testenv.Call, running *process) { running.Signal(syscall.SIGTERM) },
	"cut off": func(call *testenv.Call, _ *process) {
		call.Forward()
		call.FailS3(http.StatusForbidden, "AccessDenied")
	},
}

// runUpset upsets a command at its nth request to S3 or the catalog, and reports whether it made so many.
func (l *lakeShell) runUpset(n int64, happen upset, args ...string) bool {
	var requests atomic.Int64
	var running *process
	started := make(chan struct{})
	hook := func(call *testenv.Call) {
		<-started
		if number := requests.Add(1); number == n {
			happen(call, running)
		} else if number > n {
			call.FailS3(http.StatusForbidden, "AccessDenied")
		}
	}
	l.catalog, l.endpoint = testenv.NewProxy(l.t, l.ServeREST(), hook).URL, testenv.NewProxy(l.t, l.Bucket.Endpoint, hook).URL
	running = l.Start(l.arguments(args)...)
	close(started)
	assert.NotContains(l.t, running.Wait().Stderr, "panic")

	l.catalog, l.endpoint = l.SQLite(), l.Bucket.Endpoint
	for _, key := range l.Bucket.Keys() {
		if strings.HasPrefix(key, store.Housekeeping+"leases/") {
			l.Bucket.Delete(key)
		}
	}
	return requests.Load() >= n
}

// Set ICEBERG_UPSET_STEP=1 to try every request with every upset.
func TestIcebergSurvivesKillsAndOutages(t *testing.T) {
	step := int64(11)
	_, _ = fmt.Sscan(os.Getenv("ICEBERG_UPSET_STEP"), &step)
	for _, command := range []string{"orphans", "rewrite-manifests", "drop"} {
		for name, happen := range upsets {
			t.Run(command+" "+name, func(t *testing.T) {
				t.Parallel()
				for n, more := 1+int64(len(name))%step, true; more; n += step {
					more = upsetAndFinish(t, command, n, happen)
				}
			})
		}
	}
}

func upsetAndFinish(t *testing.T, command string, n int64, happen upset) bool {
	const name = "shop.orders"
	l := newLakeShell(t)
	table := l.NewTable(name, "t", 2, 2)
	own, entries := l.Keys(), l.Entries(table.Metadata.CurrentSnapshot())
	l.Put("t/data/stray.parquet", "x", icebergenv.Old)
	l.Put("t-backup/data/a.parquet", "x", icebergenv.Old)
	keys := l.Keys()
	args := []string{command, name, "--auto-purge"}
	reached := l.runUpset(n, happen, args...)

	if l.Pointer(name) != "" {
		require.Empty(t, l.Gone(own), "request %d", n)
		require.Equal(t, entries, l.Entries(l.Current(name).CurrentSnapshot()), "request %d", n)
		l.iceberg(0, args...)
	} else if len(l.Gone(own)) < len(own) {
		l.iceberg(0, append(args, "--resume", table.Location)...)
	}
	switch command {
	case "orphans":
		require.Equal(t, []string{"t/data/stray.parquet"}, l.Gone(keys), "request %d", n)
	case "drop":
		require.Equal(t, own, l.Gone(keys), "request %d", n)
	default:
		require.Empty(t, l.Gone(keys), "request %d", n)
		require.Equal(t, 1, l.manifests(name), "request %d", n)
		require.Len(t, l.Current(name).Snapshots(), 3, "request %d", n)
	}
	return reached
}

func TestIcebergApplyTakesItsTablesFromTheReport(t *testing.T) {
	l := newLakeShell(t)
	l.writeSample()
	l.NewTable("shop.other", "other", 2, 1)
	l.Write("scrubber.yaml", "iceberg:\n  tables: [shop.*]\n")
	l.iceberg(0, "orphans", sampletable.Name, "--out", "review")
	reviewed, _ := l.reportIn("review")
	before := l.Keys()
	l.Expect(0, "apply", reviewed, "--auto-purge", "--s3-endpoint", l.endpoint)
	assert.Equal(t, []string{sampleStray}, l.Gone(before))
}
