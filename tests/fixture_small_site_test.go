package tests

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
	"scrubber/report"
)

// smallSite is a deployment with three healthy datasets and one abandoned upload.
type smallSite struct {
	*shell
	bucket *testenv.Bucket
	grq    *testenv.GRQ
	// endpoint and grqURL may be pointed at proxies.
	endpoint, grqURL string
	healthy          []string
}

const smallSiteOrphan = "datasets/slc/v1/2020/01/01/LOST/data.h5"

func newSmallSite(t *testing.T) *smallSite { return newSmallSiteIn(t, "v1_slc") }

func newSmallSiteIn(t *testing.T, index string) *smallSite {
	t.Helper()
	s := &smallSite{shell: newShell(t), bucket: testenv.NewBucket(t), grq: testenv.NewGRQ(t)}
	s.endpoint = s.bucket.Endpoint
	s.grqURL = s.grq.URL
	var docs []testenv.Doc
	for _, id := range []string{"A", "B", "C"} {
		folder := "datasets/slc/v1/2020/01/01/" + id
		s.healthy = append(s.healthy, folder+"/data.h5")
		docs = append(docs, testenv.Doc{ID: id, URLs: []string{s.bucket.URL() + "/" + folder}})
	}
	s.grq.Add(index, docs...)
	s.bucket.PutAll(append([]string{smallSiteOrphan, smallSiteOrphan + ".osaka.locked.json"}, s.healthy...), 72*time.Hour)
	return s
}

// emptyGRQ swaps the site's GRQ for one without an index.
func (s *smallSite) emptyGRQ() {
	s.grq = testenv.NewGRQ(s.t)
	s.grqURL = s.grq.URL
}

func (s *smallSite) args(command string, more ...string) []string {
	return append([]string{
		command, "--bucket", s.bucket.Name, "--s3-endpoint", s.endpoint, "--grq-url", s.grqURL, "--grq-index", s.grq.Indices,
	}, more...)
}

// reportsOf runs with --json and returns the reports.
func (s *smallSite) reportsOf(code int, more ...string) []report.Report {
	s.t.Helper()
	var out struct{ Reports []report.Report }
	require.NoError(s.t, json.Unmarshal([]byte(s.Expect(code, s.args("run", append(more, "--json")...)...).Stdout), &out))
	return out.Reports
}
