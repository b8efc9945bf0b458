package tests

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/testenv"
	"scrubber/report"
)

const (
	oneDay = 24 * time.Hour
	// longAgo is the age of most test data. It all falls on one upload day.
	longAgo = 40 * oneDay

	slcFolder = "datasets/slc/v1/2015/06/05/"
	slcIndex  = "v1_slc"
	osakaLock = ".osaka.locked.json"
)

// archive is a HySDS bucket with its GRQ, and a shell to run the scrubber on them.
type archive struct {
	*shell
	t      *testing.T
	bucket *testenv.Bucket
	grq    *testenv.GRQ
	// s3URL and grqURL are where the scrubber is sent: the servers, or proxies in front of them.
	s3URL, grqURL string
}

func newArchive(t *testing.T) *archive {
	t.Helper()
	a := &archive{shell: newShell(t), t: t, bucket: testenv.NewBucket(t), grq: testenv.NewGRQ(t)}
	a.grq.Create(slcIndex)
	a.direct()
	return a
}

// newHealthyArchive has enough backed datasets that GRQ covers a few orphans.
func newHealthyArchive(t *testing.T) *archive {
	t.Helper()
	a := newArchive(t)
	a.publish(longAgo, numbered(slcFolder+"GOOD", 8)...)
	return a
}

func numbered(stem string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s_%05d", stem, i)
	}
	return names
}

func (a *archive) direct() { a.s3URL, a.grqURL = a.bucket.Endpoint, a.grq.URL }

func (a *archive) onS3(hook func(*testenv.Call)) {
	a.s3URL = testenv.NewProxy(a.t, a.bucket.Endpoint, hook).URL
}

func (a *archive) onGRQ(hook func(*testenv.Call)) {
	a.grqURL = testenv.NewProxy(a.t, a.grq.URL, hook).URL
}

// afterScan calls do once, when the survey is over and the purge is about to take its lease.
func (a *archive) afterScan(do func()) {
	a.before(func(call *testenv.Call) bool { return strings.HasPrefix(call.Key(), ".scrubber/leases/") }, do)
}

// before calls do once, ahead of the first S3 request that matches.
func (a *archive) before(matches func(*testenv.Call) bool, do func()) {
	once := sync.OnceFunc(do)
	a.onS3(func(call *testenv.Call) {
		if matches(call) {
			once()
		}
	})
}

// deletes reports whether a request deletes a key that holds text, outside the scrubber's own folder.
func deletes(call *testenv.Call, text string) bool {
	return call.Operation() == "DeleteObjects" && !strings.Contains(string(call.Body), ".scrubber/") && strings.Contains(string(call.Body), text)
}

func filesOf(folders ...string) []string {
	var keys []string
	for _, folder := range folders {
		keys = append(keys, folder+"/"+path.Base(folder)+".dataset.json", folder+"/data.h5")
	}
	return keys
}

// upload writes whole datasets that GRQ does not hear of, and returns their keys.
func (a *archive) upload(age time.Duration, folders ...string) []string {
	return a.put(age, filesOf(folders...)...)
}

// abandon writes what a killed upload leaves, and returns the keys.
func (a *archive) abandon(age time.Duration, folders ...string) []string {
	var keys []string
	for _, folder := range folders {
		keys = append(keys, folder+"/data.h5", folder+"/more.h5"+osakaLock)
	}
	return a.put(age, keys...)
}

func (a *archive) put(age time.Duration, keys ...string) []string {
	a.bucket.PutAll(keys, age)
	return keys
}

func (a *archive) document(folder string) testenv.Doc {
	return testenv.Doc{ID: path.Base(folder), Version: "v1", URLs: []string{"s3://s3-us-west-2.amazonaws.com:80/" + a.bucket.Name + "/" + folder}}
}

func (a *archive) index(folders ...string) {
	var documents []testenv.Doc
	for _, folder := range folders {
		documents = append(documents, a.document(folder))
	}
	a.grq.Add(slcIndex, documents...)
}

func (a *archive) publish(age time.Duration, folders ...string) {
	a.upload(age, folders...)
	a.index(folders...)
}

// dataKeys are the bucket's keys without the scrubber's own.
func (a *archive) dataKeys() []string {
	return slices.DeleteFunc(a.bucket.Keys(), func(key string) bool { return strings.HasPrefix(key, ".scrubber/") })
}

func (a *archive) ownKeys(folder string) []string {
	return slices.DeleteFunc(a.bucket.Keys(), func(key string) bool { return !strings.HasPrefix(key, ".scrubber/"+folder) })
}

// expireLeases lets the ten minutes pass that a killed purge's lease lasts. On MinIO the bucket must be unversioned.
func (a *archive) expireLeases() {
	for _, key := range a.ownKeys("leases/") {
		a.bucket.Put(key, a.bucket.Get(key), 11*time.Minute)
	}
}

// removeLeases does what the error message offers an operator who knows that the purge is dead.
func (a *archive) removeLeases() {
	for _, key := range a.ownKeys("leases/") {
		a.bucket.Delete(key)
	}
}

func (a *archive) command(name string, more ...string) []string {
	return append([]string{name, "--bucket", a.bucket.Name, "--s3-endpoint", a.s3URL, "--grq-url", a.grqURL, "--grq-index", a.grq.Indices}, more...)
}

// scan runs `scrubber run --json`, demands the exit code, and demands that exactly the victims are gone afterwards.
func (a *archive) scan(code int, victims []string, more ...string) scanned {
	a.t.Helper()
	return a.expectLosing(code, victims, a.command("run", more...)...)
}

// reviewAndApply makes a dry run and applies its last report, both with the same flags.
func (a *archive) reviewAndApply(code int, victims []string, more ...string) scanned {
	a.t.Helper()
	reports := a.scan(0, nil, more...).Reports
	return a.expectLosing(code, victims, slices.Concat([]string{"apply", reports[len(reports)-1].Dir, "--auto-purge"}, more)...)
}

func (a *archive) expectLosing(code int, victims []string, args ...string) scanned {
	a.t.Helper()
	survivors := without(a.dataKeys(), victims)
	outcome := a.Expect(code, append(args, "--json")...)
	require.Equal(a.t, survivors, a.dataKeys(), "the keys left by scrubber %q\n%s", args, outcome)
	return parseScan(a.t, outcome)
}

func without(keys, others []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(others, key) })
}

// scanned is the output of --json.
type scanned struct {
	State    string
	Reports  []report.Report
	Plans    []finding.Plan
	Findings []finding.Finding
}

func parseScan(t *testing.T, outcome result) scanned {
	t.Helper()
	var s scanned
	require.NoError(t, json.Unmarshal([]byte(outcome.Stdout), &s), outcome)
	return s
}

// verdicts maps the last part of each row's path to its class and action.
func (s scanned) verdicts() map[string]string {
	verdicts := map[string]string{}
	for _, f := range s.Findings {
		verdicts[path.Base(f.Path)] = string(f.Class) + " " + string(f.Action)
	}
	return verdicts
}

func (s scanned) row(name string) finding.Finding {
	return s.Findings[slices.IndexFunc(s.Findings, func(f finding.Finding) bool { return path.Base(f.Path) == name })]
}

func (s scanned) counted(class finding.Class) (count int64) {
	for _, tally := range s.Plans[0].Counted {
		if tally.Class == class {
			count += tally.Count
		}
	}
	return count
}

func (s scanned) refusals() string { return strings.Join(s.Plans[0].Refusals, "\n") }

func (s scanned) warnings() string { return strings.Join(s.Plans[0].Warnings, "\n") }
