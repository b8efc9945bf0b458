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
	l := newLakeShell(t)
	orders, other := l.NewTable("shop.orders", "t", 2, 1), l.NewTable("prod.copy", "copy", 2, 0)
	lent := orders.NewFile()
	other.Append(lent)
	other.Publish()
	l.Put(stray, "x", icebergenv.Old)
	keys := l.Keys()

	var forbidden atomic.Bool
	forbidden.Store(true)
	l.catalog = testenv.NewProxy(t, l.ServeREST(), func(call *testenv.Call) {
		if forbidden.Load() && strings.HasSuffix(call.Request.URL.Path, "/tables/copy") {
			call.Fail(http.StatusForbidden, "")
		}
	}).URL
	assert.Contains(t, l.iceberg(1, "orphans", "shop.orders", "--auto-purge", "--unsafe-trust-location").Stdout, "prod.copy may use its files")
	assert.Empty(t, l.Gone(keys))
	forbidden.Store(false)
	l.iceberg(0, "orphans", "shop.orders", "--auto-purge")
	assert.Equal(t, []string{stray}, l.Gone(keys))

	l.Put("t/export/a.csv", "x", icebergenv.Old)
	l.Put(stray, "x", icebergenv.Old)
	keys = l.Keys()
	l.GlueEntries = []icebergenv.GlueEntry{{DatabaseName: "shop", Name: "export", Location: l.Root + "/t/export/"}}
	l.catalog, l.Env = "glue", []string{"AWS_ENDPOINT_URL_GLUE=" + l.ServeGlue()}
	l.iceberg(0, "orphans", "shop.orders", "--auto-purge")
	assert.Equal(t, []string{stray}, l.Gone(keys))
}
