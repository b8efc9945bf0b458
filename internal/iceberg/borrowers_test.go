package iceberg_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	icebergo "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"

	"scrubber/internal/iceberg"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
)

// importer makes a table in another namespace that names the files, as add_files or Spark's snapshot would.
func (s *scene) importer(properties icebergo.Properties, files ...icebergo.DataFile) *icebergenv.Table {
	other := s.NewTable("prod.orders", "prod", 2, 0)
	other.Update(table.NewSetPropertiesUpdate(properties))
	other.Append(files...)
	other.Publish()
	return other
}

func TestFilesThatAnotherTableImportedStay(t *testing.T) {
	for key, value := range map[string]string{table.DefaultNameMappingKey: "[]", "gc.enabled": "false"} {
		t.Run(key, func(t *testing.T) {
			s := onDisk(t)
			shared, expired := s.table.NewFile(), s.table.NewFile()
			s.table.Append(shared)
			s.table.Publish()
			own := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == s.Key(shared.FilePath()) || key == s.Key(expired.FilePath()) })
			s.importer(icebergo.Properties{key: value}, shared, expired)
			s.stray(stray)

			plan := s.expectGone(s.orphans(), stray)
			assert.Contains(t, rowOf(t, plan, strings.TrimPrefix(s.Key(expired.FilePath()), "t/")).BlockedBy, "prod.orders")
			s.expectGone(s.drop(), own...)
		})
	}
}

func TestAnImporterIsReadOnceForAllTables(t *testing.T) {
	s := onS3(t)
	s.NewTable("shop.second", "second", 2, 1)
	manifest := s.Key(s.importer(icebergo.Properties{"gc.enabled": "false"}, s.table.NewFile()).Manifests[0].FilePath())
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
