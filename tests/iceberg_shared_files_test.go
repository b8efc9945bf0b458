package tests

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
)

func TestIcebergKeepsWhatTheRestOfTheCatalogUses(t *testing.T) {
	const stray = "t/data/stray.parquet"
	lake := newIcebergShell(t)
	orders := lake.NewTable("shop.orders", "t", 2, 1)
	other := lake.NewTable("prod.copy", "copy", 2, 0)
	shared := orders.NewFile()
	other.Append(shared)
	other.Publish()
	lake.Put(stray, "x", icebergenv.Old)
	keys := lake.Keys()

	var forbidden atomic.Bool
	forbidden.Store(true)
	lake.catalog = testenv.NewProxy(t, lake.ServeREST(), func(call *testenv.Call) {
		if forbidden.Load() && strings.HasSuffix(call.Request.URL.Path, "/tables/copy") {
			call.Fail(http.StatusForbidden, "")
		}
	}).URL
	assert.Contains(t, lake.iceberg(1, "orphans", "shop.orders", "--auto-purge", "--unsafe-trust-location").Stdout, "prod.copy may use its files")
	assert.Empty(t, lake.Gone(keys))
	forbidden.Store(false)
	lake.iceberg(0, "orphans", "shop.orders", "--auto-purge")
	assert.Equal(t, []string{stray}, lake.Gone(keys))

	lake.Put("t/export/a.csv", "x", icebergenv.Old)
	lake.Put(stray, "x", icebergenv.Old)
	keys = lake.Keys()
	lake.GlueEntries = []icebergenv.GlueEntry{{DatabaseName: "shop", Name: "export", Location: lake.Root + "/t/export/"}}
	lake.catalog = "glue"
	lake.Env = []string{"AWS_ENDPOINT_URL_GLUE=" + lake.ServeGlue()}
	lake.iceberg(0, "orphans", "shop.orders", "--auto-purge")
	assert.Equal(t, []string{stray}, lake.Gone(keys))
}
