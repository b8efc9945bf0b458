package grq_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/grq"
	"scrubber/internal/testenv"
)

func record(id, metadata string) grq.Record {
	return grq.Record{
		ID: id, Dataset: "orphaned_datasets_report", Version: "V1.0", Type: "result", Level: "l1", IPath: "ariamh::data/Orphaned_Datasets_Report",
		Created: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC), URLs: []string{"s3://archive/" + id}, Metadata: json.RawMessage(metadata),
	}
}

func requireInTosca(t *testing.T, cluster *testenv.GRQ, id string) {
	t.Helper()
	shown := cluster.Tosca("result", "orphaned_datasets_report")
	require.Len(t, shown, 1)
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(shown[0], &fields))
	for name, want := range map[string]string{
		"id": `"` + id + `"`, "objectid": `"` + id + `"`, "system_version": `"V1.0"`, "urls": `["s3://archive/` + id + `"]`,
		"browse_urls": `[]`, "metadata": `{"state":"clean"}`, "creation_timestamp": `"2026-03-04T05:06:07Z"`,
	} {
		assert.JSONEq(t, want, string(fields[name]), name)
	}
	assert.Contains(t, fields, "@timestamp")
}

func TestPublishOnAFreshCluster(t *testing.T) {
	cluster := testenv.NewGRQ(t)
	for range 2 {
		index, err := connect(t, cluster, nil).Publish(t.Context(), cluster.Alias, record("a/b c", "{\n\"state\": \"clean\"}\n"))
		require.NoError(t, err)
		assert.Equal(t, cluster.Index("v1.0_orphaned_datasets_report"), index)
		requireInTosca(t, cluster, "a/b c")
	}
}

func TestPublishIntoAPlainIndex(t *testing.T) {
	cluster := testenv.NewGRQ(t)
	cluster.Add("", datasets(1)...)
	index, err := connect(t, cluster, nil).Publish(t.Context(), cluster.Alias, record("r", `{"state":"clean"}`))
	require.NoError(t, err)
	assert.Equal(t, cluster.Alias, index)
	requireInTosca(t, cluster, "r")
}

func TestPublishReportsARejection(t *testing.T) {
	cluster := testenv.NewGRQ(t)
	cluster.Close("v1.0_orphaned_datasets_report")
	client := connect(t, cluster, nil)
	_, err := client.Publish(t.Context(), cluster.Alias, record("r", `{}`))
	assert.ErrorContains(t, err, "index_closed_exception")
	_, err = client.Publish(t.Context(), cluster.Alias+"*", record("r", `{}`))
	assert.ErrorContains(t, err, "cannot be the name of an index")
}

func TestPublishThroughTheRESTAPI(t *testing.T) {
	for _, path := range []string{"", "/api/v0.1/", "/api/v0.1/grq/dataset/index", "/api/v0.2/grq/dataset/index"} {
		cluster := testenv.NewGRQ(t)
		api := testenv.Serve(t, http.StripPrefix("/grq", testenv.NewGRQAPI(cluster.URL, cluster.Alias)))
		_, err := connect(t, cluster, nil).PublishREST(t.Context(), api+"/grq"+path, record("r&=+", `{"state":"clean"}`))
		require.NoError(t, err, path)
		requireInTosca(t, cluster, "r&=+")
	}
}

func TestTheRESTAPIMustSayThatItSucceeded(t *testing.T) {
	cluster := testenv.NewGRQ(t)
	for reply, want := range map[string]string{`{"success":false,"message":"disk full"}`: "disk full", "<html>\nSign in": "<html> Sign in"} {
		api := testenv.NewProxy(t, cluster.URL, func(call *testenv.Call) { call.Fail(http.StatusOK, reply) })
		_, err := connect(t, cluster, nil).PublishREST(t.Context(), api.URL, record("r", `{}`))
		assert.ErrorContains(t, err, want)
	}
}
