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

// importer makes a table in another namespace that names the files. Nothing in its properties gives that away.
func (s *scene) importer(files ...icebergo.DataFile) *icebergenv.Table {
	other := s.NewTable("prod.orders", "prod", 2, 0)
	other.Append(files...)
	other.Publish()
	return other
}

func TestFilesThatAnotherTableImportedStay(t *testing.T) {
	forEachCatalog(t, func(t *testing.T, kind string) {
		s := onDisk(t)
		shared, expired := s.table.NewFile(), s.table.NewFile()
		s.table.Append(shared)
		s.table.Publish()
		own := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == s.Key(shared.FilePath()) || key == s.Key(expired.FilePath()) })
		// Only time travel reaches them.
		other := s.importer(shared, expired)
		other.Commit(table.MainBranch, []icebergo.ManifestFile{other.Adding(other.NewFile())})
		other.Publish()
		s.stray(stray)
		s.through(kind, nil)

		plan := s.expectGone(s.orphans(), stray)
		assert.Contains(t, rowOf(t, plan, strings.TrimPrefix(s.Key(expired.FilePath()), "t/")).BlockedBy, "prod.orders")
		s.expectGone(s.drop(), own...)
	})
}

func TestAMovedTableKeepsItsFilesInTheOldLocation(t *testing.T) {
	forEachCatalog(t, func(t *testing.T, kind string) {
		s := onDisk(t)
		old := s.table
		s.Unregister("shop.orders")
		old.Name = "shop.orders_old"
		old.Publish()
		theirs := s.Keys()
		s.NewTable("shop.orders", "t", 2, 1)
		own := slices.DeleteFunc(s.Keys(), func(key string) bool { return slices.Contains(theirs, key) })
		s.stray(stray)
		s.through(kind, nil)
		s.expectRefusal(s.orphans(), "where shop.orders_old keeps its files")

		old.Location = s.Root + "/moved"
		old.Update(table.NewSetLocationUpdate(old.Location), table.NewSetPropertiesUpdate(icebergo.Properties{table.MetadataPreviousVersionsMaxKey: "1"}))
		old.Append(old.NewFile())
		old.Publish()
		s.expectGone(s.orphans(), stray)

		s.stray(stray)
		s.options.TrustLocation, s.options.Ignored = true, iceberg.Ignored{old.Metadata.TableUUID().String()}
		s.expectGone(s.orphans(), stray)

		// Its writer deletes the old metadata files, which were the last sign of it here.
		for _, key := range theirs {
			if strings.HasSuffix(key, ".json") {
				require.NoError(t, os.Remove(s.Root+"/"+key))
			}
		}
		s.stray(stray)
		s.options = iceberg.Options{MinAge: iceberg.DefaultMinAge}
		assert.Len(t, s.expectGone(s.orphans(), stray).With(finding.Kept), 9)
		s.expectGone(s.drop(), own...)
	})
}

func TestEveryKindOfFileThatAnotherTableNamesStays(t *testing.T) {
	s := onS3(t)
	s.stray(stray, "t/data/a b.parquet", "t/data/aliased.parquet", "t/data/deletes.parquet", "t/data/their.stats")
	other := s.importer(s.table.Naming("s3a://"+s.Bucket.Name+"/t//data/a%20b.parquet"), s.table.Naming("s3://lake-s3alias/t/data/aliased.parquet"))
	deletes := other.Describe(icebergo.EntryContentPosDeletes, s.Root+"/t/data/deletes.parquet", sampletable.FirstDay, 0, 5).Build()
	id := other.Commit("audit", []icebergo.ManifestFile{other.Adding(deletes)})
	other.Update(table.NewSetStatisticsUpdate(table.StatisticsFile{SnapshotID: id, StatisticsPath: s.Root + "/t/data/their.stats", BlobMetadata: []table.BlobMetadata{}}))
	other.Publish()
	s.expectGone(s.orphans(), stray)
}

func TestAnotherTableReachesFilesThroughLinks(t *testing.T) {
	s := onDisk(t)
	s.stray(stray, "t/data/target.parquet", "t/guest/.keep")
	s.importer(s.table.Naming(s.Root + "/prod/link.parquet"))
	require.NoError(t, os.Symlink(s.Root+"/t/data/target.parquet", s.Root+"/prod/link.parquet"))
	alias := t.TempDir() + "/alias"
	require.NoError(t, os.Symlink(s.Root+"/t/guest", alias))
	guest := s.NewTable("prod.guest", "guest", 2, 0)
	guest.Update(table.NewSetLocationUpdate(alias))
	guest.Publish()
	s.stray("t/guest/data/a.parquet")
	s.expectGone(s.orphans(), stray)
}

func TestTablesThatShareAPool(t *testing.T) {
	s := onS3(t)
	s.stray("pool/ours.parquet", "pool/both.parquet")
	s.table.Append(s.table.Naming(s.Root+"/pool/ours.parquet"), s.table.Naming(s.Root+"/pool/both.parquet"))
	s.setProperty(table.WriteDataPathKey, s.Root+"/pool")
	own := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == "pool/both.parquet" })
	other := s.importer(s.table.Naming(s.Root + "/pool/both.parquet"))
	other.Update(table.NewSetPropertiesUpdate(icebergo.Properties{table.WriteDataPathKey: s.Root + "/pool"}))
	other.Publish()
	s.stray("prod/data/stray.parquet")

	// By the time of the drop, the run has read what the dropped table names too.
	opened := s.open()
	s.expectGone(opened.Orphans(t.Context(), iceberg.Name{"prod", "orders"}, s.options), "prod/data/stray.parquet")
	s.expectGone(opened.Drop(t.Context(), orders, s.options), own...)
}

func TestResumedDropKeepsWhatWasImportedSince(t *testing.T) {
	s := onS3(t)
	lent := s.Manifests(s.head())[0].Live[0].DataFile()
	own := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == s.Key(lent.FilePath()) })
	s.through("rest", func(call *testenv.Call) {
		if call.Request.Method == http.MethodDelete {
			call.Forward()
			call.Fail(http.StatusGatewayTimeout, "")
		}
	})
	s.expectFailure(s.drop(), "--resume")
	s.importer(lent)
	s.expectGone(s.resume(), own...)
}

func TestNeighboursAreNotReadWithNothingToDelete(t *testing.T) {
	s := onS3(t)
	s.importer(s.table.Naming(s.Root + "/elsewhere.parquet"))
	s.stray("t/data/_SUCCESS")
	s.Put("t/data/young.parquet", "x", 0)
	s.watchS3(func(call *testenv.Call) { assert.NotContains(t, call.Key(), "prod/") })
	s.expectGone(s.orphans())
}

func TestAnImporterIsReadOnceForAllTables(t *testing.T) {
	s := onS3(t)
	s.NewTable("shop.second", "second", 2, 1)
	manifest := s.Key(s.importer(s.table.NewFile()).Manifests[0].FilePath())
	s.stray("second/data/stray.parquet")
	var reads atomic.Int32
	s.watchS3(func(call *testenv.Call) {
		if call.Key() == manifest {
			reads.Add(1)
		}
	})
	opened := s.open()
	s.expectGone(opened.Orphans(t.Context(), orders, s.options))
	s.expectGone(opened.Orphans(t.Context(), iceberg.Name{"shop", "second"}, s.options), "second/data/stray.parquet")
	assert.EqualValues(t, 1, reads.Load())
}
