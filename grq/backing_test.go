package grq_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/grq"
	"scrubber/internal/testenv"
)

func TestMetadataAndProvenanceOfAnyShape(t *testing.T) {
	cluster := testenv.NewGRQ(t)
	client := connect(t, cluster, nil)
	for i, shape := range []struct {
		source string
		want   grq.Document
	}{
		{`{"metadata":{"a":{"product_urls":"no"},"product_s3_paths":["a","b"],"product_urls":"c"},"prov":{"wasGeneratedBy":"task_id:1"}}`,
			grq.Document{Products: []string{"a", "b", "c"}, GeneratedBy: []string{"task_id:1"}}},
		{`{"metadata":[{"product_urls":[["a"]]},{"product_urls":"b"}],"prov":[{"wasGeneratedBy":["x","y"]}]}`,
			grq.Document{Products: []string{"a", "b"}, GeneratedBy: []string{"x", "y"}}},
		{`{"metadata":{"product_urls":7},"prov":{}}`, grq.Document{}},
		{`{"metadata":"text","prov":null}`, grq.Document{}},
	} {
		suffix := fmt.Sprint(i)
		cluster.AddJSON(suffix, "id", shape.source)
		scanned, scanErr := scan(t, client, cluster.Index(suffix))
		found, lookupErr := client.Lookup(t.Context(), []string{cluster.Index(suffix)}, []string{"id"})
		require.NoError(t, errors.Join(scanErr, lookupErr), shape.source)
		shape.want.Index = cluster.Index(suffix)
		shape.want.ID = "id"
		assert.Equal(t, []grq.Document{shape.want}, scanned)
		assert.Equal(t, scanned, found)
	}
}

func TestAnIndexMustStoreTheProductFields(t *testing.T) {
	cluster := testenv.NewGRQ(t)
	cluster.Do(http.MethodPut, "/"+cluster.Index("lean"), `{"mappings":{"_source":{"excludes":["metadata.context"]}}}`)
	cluster.Do(http.MethodPut, "/"+cluster.Index("bare"), `{"mappings":{"_source":{"excludes":["metadata"]}}}`)
	client := connect(t, cluster, nil)
	_, err := scan(t, client, cluster.Index("lean"))
	require.NoError(t, err)
	_, err = scan(t, client, cluster.Index("bare"))
	assert.ErrorContains(t, err, "metadata.product_s3_paths")
}

func TestUnmatched(t *testing.T) {
	cluster := testenv.NewGRQ(t)
	cluster.CreateOutsideAlias("open")
	cluster.Do(http.MethodPut, "/"+cluster.Index("closed"), fmt.Sprintf(`{"aliases":{"%sold":{}}}`, cluster.Alias))
	cluster.Do(http.MethodPost, "/"+cluster.Index("closed")+"/_close", "")
	withAlias := strings.NewReplacer("@", cluster.Alias).Replace
	for names, want := range map[string]string{
		"@_open,@_closed,@_c*,@old": "",
		"@_open,grq,grq_*":          "",
		"@,@_*":                     "",
		"@none,@none_*,grq_*":       "",
		"@_open,@_opne,@_x*":        "@_opne,@_x*",
		"@_open,@":                  "@",
		"@_open,@none,@none_*":      "@none,@none_*",
	} {
		client, err := grq.New(t.Context(), grq.Config{URLs: []string{cluster.URL}, Indices: []string{withAlias(names)}})
		require.NoError(t, err)
		unmatched, err := client.Unmatched(t.Context())
		require.NoError(t, err)
		assert.Equal(t, withAlias(want), strings.Join(unmatched, ","), names)
	}
}
