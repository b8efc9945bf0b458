package tests

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// hysdsSite is a deployment with two dataset types. Each has backed datasets, abandoned uploads, and one upload under way.
type hysdsSite struct {
	t      *testing.T
	bucket *testenv.Bucket
	grq    *testenv.GRQ
	// abandoned holds, by type, the keys that a purge deletes.
	abandoned map[string][]string
	all       []string
}

const datasetsPerType = 12

func newHysdsSite(t *testing.T) *hysdsSite {
	s := &hysdsSite{t: t, bucket: testenv.NewBucket(t), grq: testenv.NewGRQ(t), abandoned: map[string][]string{}}
	for _, datasetType := range []string{"ifg", "slc"} {
		var docs []testenv.Doc
		var old []string
		for i := range datasetsPerType {
			id := fmt.Sprintf("%s-%02d", datasetType, i)
			folder := "products/" + datasetType + "/" + id
			if i%4 == 1 {
				s.abandon(datasetType, id)
				continue
			}
			old = append(old, folder+"/data.h5", folder+"/"+id+".dataset.json")
			docs = append(docs, testenv.Doc{ID: id, URLs: []string{s.bucket.URL() + "/" + folder}})
		}
		s.bucket.PutAll(old, 72*time.Hour)
		s.bucket.Put("products/"+datasetType+"/"+datasetType+"-99/data.h5", "uploading", time.Minute)
		s.grq.Add("v1_"+datasetType, docs...)
	}
	s.all = s.bucket.Keys()
	return s
}

func (s *hysdsSite) abandon(datasetType, id string) {
	folder := "products/" + datasetType + "/" + id
	keys := []string{folder + "/data.h5", folder + ".osaka.locked.json"}
	s.bucket.PutAll(keys, 72*time.Hour)
	s.abandoned[datasetType] = append(s.abandoned[datasetType], keys...)
}

// requirePurged requires that exactly the abandoned uploads of these types were deleted.
func (s *hysdsSite) requirePurged(datasetTypes ...string) {
	s.t.Helper()
	want := slices.Clone(s.all)
	for _, datasetType := range datasetTypes {
		want = slices.DeleteFunc(want, func(key string) bool { return slices.Contains(s.abandoned[datasetType], key) })
	}
	require.Equal(s.t, want, slices.DeleteFunc(s.bucket.Keys(), func(key string) bool { return !strings.HasPrefix(key, "products/") }))
}

// datasetsJSON is the cluster's file: its own entries, and the one that the project ships.
func (s *hysdsSite) datasetsJSON() string {
	var shipped struct{ Datasets []json.RawMessage }
	readProjectJSON(s.t, "datasets.json", &shipped)
	entry := `{"ipath": "lab::data/%[1]s", "type": "%[1]s", "match_pattern": "/(?P<id>%[1]s-\\d+)$",
		"publish": {"location": "s3://s3.example.org:80/%[2]s/products/%[1]s/{id}"}},`
	return `{"datasets": [` + fmt.Sprintf(entry, "ifg", s.bucket.Name) + fmt.Sprintf(entry, "slc", s.bucket.Name) + string(shipped.Datasets[0]) + `]}`
}

func readProjectJSON(t *testing.T, name string, into any) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, into), name)
}

// operatorShell returns a shell with a scrubber.yaml for the site.
func (s *hysdsSite) operatorShell() *shell {
	sh := newShell(s.t)
	sh.Write("datasets.json", s.datasetsJSON())
	sh.Env = []string{"SCRUBBER_CONFIG=" + sh.Write("scrubber.yaml", fmt.Sprintf(
		"bucket: %s\ns3-endpoint: %s\ngrq-url: %s\ngrq-index: %s\ndatasets: datasets.json\n", s.bucket.Name, s.bucket.Endpoint, s.grq.URL, s.grq.Indices))}
	return sh
}

// jobFolder creates a job's folder as a worker does. params are members of a JSON object, each followed by a comma.
func (s *hysdsSite) jobFolder(params string) *shell {
	sh := newShell(s.t)
	sh.Write("_context.json", fmt.Sprintf(`{%s "bucket": %q, "job_priority": 6, "tag": "daily", "localize_urls": [],
		"_prov": {"wasGeneratedBy": "task_id:1"}, "job_specification": {"soft_time_limit": 21600}}`, params, s.bucket.Name))
	sh.Write("datasets.json", s.datasetsJSON())
	sh.Write("celeryconfig.py", s.celeryConfig(s.grq.URL))
	sh.Write("site/scrubber.yaml", "s3-endpoint: "+s.bucket.Endpoint+"\n")
	return sh
}

func (s *hysdsSite) celeryConfig(grqURL string) string {
	return fmt.Sprintf("import ssl\nbroker_url = 'amqps://ops:hunter2@broker/'\nGRQ_AWS_ES = False\nGRQ_ES_URL = [\n    %q,\n]\nDATASET_ALIAS = %q\n", grqURL, s.grq.Alias)
}

// jobCommand is the job-spec's command, with the site's folder in place of the image's.
func jobCommand(t *testing.T) []string {
	var spec struct{ Command string }
	readProjectJSON(t, "job-spec.json", &spec)
	return strings.Fields(strings.Replace(spec.Command, "/etc/scrubber/", "site/", 1))[1:]
}

// publishableReports returns the folders that a worker would publish.
func publishableReports(t *testing.T, sh *shell) (folders []string) {
	files, err := filepath.Glob(filepath.Join(sh.Dir, "*", "*.dataset.json"))
	require.NoError(t, err)
	for _, file := range files {
		folder := filepath.Base(filepath.Dir(file))
		require.Equal(t, folder+".dataset.json", filepath.Base(file))
		folders = append(folders, folder)
	}
	return folders
}

// verdictsIn returns "KEY CLASS ACTION" for each row of the reports in some shells' folders, sorted.
func verdictsIn(t *testing.T, shells ...*shell) (verdicts []string) {
	for _, sh := range shells {
		for _, id := range publishableReports(t, sh) {
			rows, err := csv.NewReader(strings.NewReader(sh.Read(id + "/" + id + ".csv"))).ReadAll()
			require.NoError(t, err)
			for _, row := range rows[1:] {
				verdicts = append(verdicts, row[1]+" "+row[4]+" "+row[5])
			}
		}
	}
	slices.Sort(verdicts)
	return verdicts
}
