package iceberg_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	icebergo "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/iceberg"
	"scrubber/internal/sandbox/sampletable"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
)

// newImportingTable creates the table prod.orders, which references the files. Only its manifests show that.
func (s *scenario) newImportingTable(files ...icebergo.DataFile) *icebergenv.Table {
	other := s.NewTable("prod.orders", "prod", 2, 0)
	other.Append(files...)
	other.Publish()
	return other
}

func TestFilesThatAnotherTableImportedAreKept(t *testing.T) {
	forEachCatalog(t, func(t *testing.T, kind string) {
		s := onDisk(t)
		shared := s.table.NewFile()
		expired := s.table.NewFile()
		s.table.Append(shared)
		s.table.Publish()
		own := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == s.Key(shared.FilePath()) || key == s.Key(expired.FilePath()) })
		// After the second commit, only an old snapshot of the other table references the files.
		other := s.newImportingTable(shared, expired)
		other.Commit(table.MainBranch, []icebergo.ManifestFile{other.WriteManifestOf(other.NewFile())})
		other.Publish()
		s.putUnreferenced(orphanKey)
		s.useCatalog(kind, nil)

		plan := s.expectDeleted(s.orphans(), orphanKey)
		assert.Contains(t, findingAt(t, plan, strings.TrimPrefix(s.Key(expired.FilePath()), "t/")).BlockedBy, "prod.orders")
		s.expectDeleted(s.drop(), own...)
	})
}

func TestAMovedTableKeepsItsFilesInTheOldLocation(t *testing.T) {
	forEachCatalog(t, func(t *testing.T, kind string) {
		s := onDisk(t)
		old := s.table
		s.Unregister("shop.orders")
		old.Name = "shop.orders_old"
		old.Publish()
		oldKeys := s.Keys()
		s.NewTable("shop.orders", "t", 2, 1)
		own := slices.DeleteFunc(s.Keys(), func(key string) bool { return slices.Contains(oldKeys, key) })
		s.putUnreferenced(orphanKey)
		s.useCatalog(kind, nil)
		s.expectRefusal(s.orphans(), "where shop.orders_old keeps its files")

		old.Location = s.Root + "/moved"
		old.Update(table.NewSetLocationUpdate(old.Location), table.NewSetPropertiesUpdate(icebergo.Properties{table.MetadataPreviousVersionsMaxKey: "1"}))
		old.Append(old.NewFile())
		old.Publish()
		s.expectDeleted(s.orphans(), orphanKey)

		s.putUnreferenced(orphanKey)
		s.options.TrustLocation = true
		s.options.Ignored = iceberg.Ignored{old.Metadata.TableUUID().String()}
		s.expectDeleted(s.orphans(), orphanKey)

		// The moved table's writer deletes its old metadata files. Nothing in the location then points to that table.
		for _, key := range oldKeys {
			if strings.HasSuffix(key, ".json") {
				require.NoError(t, os.Remove(s.Root+"/"+key))
			}
		}
		s.putUnreferenced(orphanKey)
		s.options = iceberg.Options{MinAge: defaultMinAge}
		assert.Len(t, s.expectDeleted(s.orphans(), orphanKey).With(finding.Kept), 9)
		s.expectDeleted(s.drop(), own...)
	})
}

func TestEveryKindOfFileThatAnotherTableReferencesIsKept(t *testing.T) {
	s := onS3(t)
	s.putUnreferenced(orphanKey, "t/data/a b.parquet", "t/data/aliased.parquet", "t/data/deletes.parquet", "t/data/their.stats")
	other := s.newImportingTable(s.table.FileAt("s3a://"+s.Bucket.Name+"/t//data/a%20b.parquet"), s.table.FileAt("s3://lake-s3alias/t/data/aliased.parquet"))
	deletes := other.DescribeFile(icebergo.EntryContentPosDeletes, s.Root+"/t/data/deletes.parquet", sampletable.FirstDay, 0, 5).Build()
	id := other.Commit("audit", []icebergo.ManifestFile{other.WriteManifestOf(deletes)})
	other.Update(table.NewSetStatisticsUpdate(table.StatisticsFile{SnapshotID: id, StatisticsPath: s.Root + "/t/data/their.stats", BlobMetadata: []table.BlobMetadata{}}))
	other.Publish()
	s.expectDeleted(s.orphans(), orphanKey)
}

func TestAnotherTableReachesFilesThroughLinks(t *testing.T) {
	s := onDisk(t)
	s.putUnreferenced(orphanKey, "t/data/target.parquet", "t/guest/.keep")
	s.newImportingTable(s.table.FileAt(s.Root + "/prod/link.parquet"))
	require.NoError(t, os.Symlink(s.Root+"/t/data/target.parquet", s.Root+"/prod/link.parquet"))
	alias := t.TempDir() + "/alias"
	require.NoError(t, os.Symlink(s.Root+"/t/guest", alias))
	guest := s.NewTable("prod.guest", "guest", 2, 0)
	guest.Update(table.NewSetLocationUpdate(alias))
	guest.Publish()
	s.putUnreferenced("t/guest/data/a.parquet")
	s.expectDeleted(s.orphans(), orphanKey)
}

func TestTablesThatShareAWriteFolder(t *testing.T) {
	s := onS3(t)
	s.putUnreferenced("pool/ours.parquet", "pool/both.parquet")
	s.table.Append(s.table.FileAt(s.Root+"/pool/ours.parquet"), s.table.FileAt(s.Root+"/pool/both.parquet"))
	s.setProperty(table.WriteDataPathKey, s.Root+"/pool")
	own := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == "pool/both.parquet" })
	other := s.newImportingTable(s.table.FileAt(s.Root + "/pool/both.parquet"))
	other.Update(table.NewSetPropertiesUpdate(icebergo.Properties{table.WriteDataPathKey: s.Root + "/pool"}))
	other.Publish()
	s.putUnreferenced("prod/data/stray.parquet")

	// By the time of the drop, the catalog scan also holds the references of the table that is dropped.
	opened := s.open()
	s.expectDeleted(opened.Orphans(t.Context(), iceberg.Name{"prod", "orders"}, s.options), "prod/data/stray.parquet")
	s.expectDeleted(opened.Drop(t.Context(), orders, s.options), own...)
}

func TestResumedDropKeepsWhatWasImportedSince(t *testing.T) {
	s := onS3(t)
	shared := s.Manifests(s.currentSnapshot())[0].Live[0].DataFile()
	own := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == s.Key(shared.FilePath()) })
	s.useCatalog("rest", func(call *testenv.Call) {
		if call.Request.Method == http.MethodDelete {
			call.Forward()
			call.Fail(http.StatusGatewayTimeout, "")
		}
	})
	s.expectFailure(s.drop(), "--resume")
	s.newImportingTable(shared)
	s.expectDeleted(s.resume(), own...)
}

func TestOtherTablesAreNotReadWithNothingToDelete(t *testing.T) {
	s := onS3(t)
	s.newImportingTable(s.table.FileAt(s.Root + "/elsewhere.parquet"))
	s.putUnreferenced("t/data/_SUCCESS")
	s.Put("t/data/young.parquet", "x", 0)
	s.proxyS3(func(call *testenv.Call) { assert.NotContains(t, call.Key(), "prod/") })
	s.expectDeleted(s.orphans())
}

func TestAnotherTableIsReadOnlyOncePerRun(t *testing.T) {
	s := onS3(t)
	s.NewTable("shop.second", "second", 2, 1)
	manifest := s.Key(s.newImportingTable(s.table.NewFile()).Manifests[0].FilePath())
	s.putUnreferenced("second/data/stray.parquet")
	var reads atomic.Int32
	s.proxyS3(func(call *testenv.Call) {
		if call.Key() == manifest {
			reads.Add(1)
		}
	})
	opened := s.open()
	s.expectDeleted(opened.Orphans(t.Context(), orders, s.options))
	s.expectDeleted(opened.Orphans(t.Context(), iceberg.Name{"shop", "second"}, s.options), "second/data/stray.parquet")
	assert.EqualValues(t, 1, reads.Load())
}
