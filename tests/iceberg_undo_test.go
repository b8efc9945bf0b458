package tests

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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
	l.iceberg(1, "drop", "ns.a", "--auto-purge", "--trash-for", "1s")
	time.Sleep(2 * time.Second)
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

func TestIcebergRestoreNamesWhatABadJournalCosts(t *testing.T) {
	for name, spoil := range map[string]func(bucket *testenv.Bucket, key string){
		"expired": func(bucket *testenv.Bucket, key string) { bucket.Delete(key) },
		"damaged": func(bucket *testenv.Bucket, key string) { bucket.Put(key, "{", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLakeShell(t)
			for _, table := range []string{"a", "b"} {
				l.NewTable("ns."+table, table, 2, 1)
				l.Put(table+"/data/stray.parquet", "x", icebergenv.Old)
			}
			keys := l.Keys()
			l.iceberg(0, "orphans", "ns.*", "--auto-purge", "--out", "purged")
			for _, key := range l.Bucket.Keys() {
				if strings.HasPrefix(key, ".scrubber/journals/") && strings.Contains(l.Bucket.Get(key), "a/data/stray") {
					spoil(l.Bucket, key)
				}
			}
			dir, _ := l.reportIn("purged")
			l.Expect(1, "restore", dir)
			assert.Equal(t, []string{"a/data/stray.parquet"}, l.Gone(keys))
		})
	}
}

func TestIcebergPutsBackTheManifestsOfASlowCommit(t *testing.T) {
	t.Parallel()
	l := newLakeShell(t)
	table := l.NewTable("ns.a", "a", 2, 1)
	before := l.Keys()
	table.Append(table.NewFile())
	var metadata, body string
	for _, key := range without(l.Keys(), before) {
		if strings.HasSuffix(key, ".metadata.json") {
			metadata, body = key, l.Bucket.Get(key)
			l.Bucket.Delete(key)
		}
	}
	keys := l.Keys()
	commit := sync.OnceFunc(func() { l.Bucket.Put(metadata, body, 0); table.Publish() })
	l.onS3(func(call *testenv.Call) {
		if deletes(call, "a/") {
			commit()
		}
	})
	l.iceberg(1, "orphans", "ns.a", "--auto-purge")
	l.iceberg(0, "orphans", "ns.a", "--auto-purge")
	assert.Empty(t, l.Gone(keys))
}

func TestIcebergDropsATableWithAnArchivedFileOnlyWithoutTheTrash(t *testing.T) {
	t.Parallel()
	l := newLakeShell(t)
	l.NewTable("ns.a", "a", 2, 1)
	keys := l.Keys()
	data := regexp.MustCompile(`(\.parquet</Key>.*?<StorageClass>)STANDARD`)
	l.onS3(func(call *testenv.Call) {
		if reply := call.Forward(); call.Operation() == "ListObjectsV2" {
			reply.Body = data.ReplaceAll(reply.Body, []byte("${1}GLACIER"))
		}
	})
	commands := printedCommands(l.iceberg(0, "drop", "ns.a", "--auto-purge"), "apply")
	assert.Empty(t, l.Gone(keys))
	require.Len(t, commands, 1)
	assert.Contains(t, commands[0], "--trash-for=0s")
	l.paste(commands[0])
	assert.ElementsMatch(t, keys, l.Gone(keys))
}
