package tests

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox/sampletable"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
)

func TestIcebergOrphansCanBeRestored(t *testing.T) {
	l := newLakeShell(t)
	l.Bucket.EnableVersioning()
	l.writeSample()
	keys := l.Keys()
	l.iceberg(0, "orphans", sampletable.Name, "--auto-purge", "--out", "purge")
	require.Equal(t, []string{sampleStray}, l.Gone(keys))
	dir, _ := l.reportIn("purge")
	l.Expect(0, "restore", dir)
	assert.Equal(t, keys, l.Keys())
}

func (l *lakeShell) onS3(hook func(*testenv.Call)) {
	l.endpoint = testenv.NewProxy(l.t, l.Bucket.Endpoint, hook).URL
}

func TestIcebergLocalTablesComeBackFromTheTrash(t *testing.T) {
	t.Parallel()
	l := &lakeShell{shell: newShell(t), Warehouse: icebergenv.OnDisk(t), t: t, endpoint: "http://127.0.0.1:1"}
	l.catalog = l.SQLite()
	l.NewTable("ns.a", "a", 2, 1)
	l.Put("a/data/stray.parquet", "x", icebergenv.Old)
	keys := l.Keys()

	l.iceberg(0, "orphans", "ns.a", "--auto-purge", "--out", "orphans")
	assert.Equal(t, []string{"a/data/stray.parquet"}, l.Gone(keys))
	l.iceberg(0, "orphans", "ns.a", "--auto-purge")
	assert.Contains(t, l.iceberg(0, "drop", "ns.a", "--auto-purge", "--out", "drop").Stdout, "to free its files, remove")
	assert.ElementsMatch(t, keys, l.Gone(keys))
	for _, folder := range []string{"orphans", "drop"} {
		dir, _ := l.reportIn(folder)
		l.Expect(0, "restore", dir)
	}
	assert.Empty(t, l.Gone(keys))
}

func TestIcebergRestoreGoesPastATableThatLostNothing(t *testing.T) {
	t.Parallel()
	l := newLakeShell(t)
	for _, name := range []string{"a", "b"} {
		l.NewTable("ns."+name, name, 2, 1)
		l.Put(name+"/data/stray.parquet", "x", icebergenv.Old)
	}
	keys := l.Keys()
	rewrite := sync.OnceFunc(func() { l.Put("a/data/stray.parquet", "new", 0) })
	l.onS3(func(call *testenv.Call) {
		if strings.HasPrefix(call.Key(), ".scrubber/leases/") {
			rewrite()
		}
	})
	l.iceberg(0, "orphans", "ns.*", "--auto-purge", "--out", "purged")
	require.Equal(t, []string{"b/data/stray.parquet"}, l.Gone(keys))
	dir, _ := l.reportIn("purged")
	l.Expect(0, "restore", dir)
	assert.Empty(t, l.Gone(keys))
}

func TestIcebergPutsBackAFileThatACommitNamesDuringItsDelete(t *testing.T) {
	for _, replyIsLost := range []bool{false, true} {
		t.Run(fmt.Sprint("lost=", replyIsLost), func(t *testing.T) {
			t.Parallel()
			l := newLakeShell(t)
			table := l.NewTable("ns.a", "a", 2, 1)
			l.Put("a/data/stray.parquet", "x", icebergenv.Old)
			keys := l.Keys()
			var met atomic.Bool
			l.onS3(func(call *testenv.Call) {
				if deletes(call, "stray") && !met.Swap(true) {
					table.Append(table.Naming(l.Root + "/a/data/stray.parquet"))
					table.Publish()
					if call.Forward(); replyIsLost {
						call.Drop()
					}
				}
			})
			assert.Contains(t, l.iceberg(1, "orphans", "ns.a", "--auto-purge").Stdout, "was put back (1)")
			assert.Empty(t, l.Gone(keys))
		})
	}
}

func TestIcebergTakesNoBare404ForADelete(t *testing.T) {
	t.Parallel()
	l := newLakeShell(t)
	l.NewTable("ns.a", "a", 2, 1)
	l.Put("a/data/stray.parquet", "x", icebergenv.Old)
	l.onS3(func(call *testenv.Call) {
		if deletes(call, "stray") {
			call.Fail(http.StatusNotFound, "")
		}
	})
	assert.Contains(t, l.iceberg(1, "orphans", "ns.a", "--auto-purge").Stdout, "the store answered 404")
}

func TestIcebergRestoreOfAResumedDropHasAllItsFiles(t *testing.T) {
	t.Parallel()
	l := newLakeShell(t)
	table := l.NewTable("ns.a", "a", 2, 2)
	keys := l.Keys()
	l.onS3(func(call *testenv.Call) {
		if call.Operation() == "CopyObject" && strings.HasSuffix(call.Key(), ".parquet") {
			call.FailS3(http.StatusForbidden, "AccessDenied")
		}
	})
	l.iceberg(1, "drop", "ns.a", "--auto-purge")
	l.endpoint = l.Bucket.Endpoint
	l.iceberg(0, "drop", "ns.a", "--auto-purge", "--resume", table.Location, "--out", "resumed")
	require.ElementsMatch(t, keys, l.Gone(keys))
	dir, _ := l.reportIn("resumed")
	l.Expect(0, "restore", dir)
	assert.Empty(t, l.Gone(keys))
}

func TestIcebergKeepsATableWithAHeldFile(t *testing.T) {
	t.Parallel()
	l := newLakeShell(t)
	l.NewTable("ns.a", "a", 2, 2)
	keys, pointer := l.Keys(), l.Pointer("ns.a")
	l.onS3(func(call *testenv.Call) {
		if call.Operation() == "GetObjectLockConfiguration" {
			call.Fail(http.StatusOK, "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>")
		} else if call.Operation() == "HeadObject" && strings.HasSuffix(call.Key(), ".parquet") {
			call.Forward().Header.Set("X-Amz-Object-Lock-Legal-Hold", "ON")
		}
	})
	assert.Contains(t, l.iceberg(0, "drop", "ns.a", "--auto-purge", "--json").Stdout, "cannot go with it")
	assert.Empty(t, l.Gone(keys))
	assert.Equal(t, pointer, l.Pointer("ns.a"))
}

func TestIcebergReadsItsOwnRecordsOnceForAllTables(t *testing.T) {
	t.Parallel()
	const tables = 8
	l := newLakeShell(t)
	for _, name := range numbered("t", tables) {
		l.NewTable("ns."+name, name, 2, 1)
		l.Put(name+"/data/stray.parquet", "x", icebergenv.Old)
	}
	var reads atomic.Int64
	l.onS3(func(call *testenv.Call) {
		if call.Operation() == "GetObject" && strings.HasPrefix(call.Key(), ".scrubber/") {
			reads.Add(1)
		}
	})
	l.iceberg(0, "orphans", "ns.*", "--auto-purge", "--out", "purged")
	reads.Store(0)
	l.iceberg(0, "orphans", "ns.*")
	assert.EqualValues(t, tables, reads.Swap(0))
	dir, _ := l.reportIn("purged")
	l.Expect(0, "restore", dir)
	assert.LessOrEqual(t, reads.Load(), int64(5*tables))
}
