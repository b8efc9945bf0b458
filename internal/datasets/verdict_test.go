package datasets

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/grq"
	"scrubber/internal/hysds"
	"scrubber/internal/store"
)

const sampleFolder = "datasets/slc/v1/2024/01/05/X"

// written returns the sample dataset, given each key's end and time.
func written(times map[string]int64) *dataset {
	d := newDataset(sampleFolder, &cohort{DocumentVersion: "v1"})
	for end, seconds := range times {
		d.add(store.Object{Key: sampleFolder + end, Size: 1, Modified: at(seconds)})
	}
	return d
}

func TestMarkerProof(t *testing.T) {
	const descriptor, context, contextLock = "/X.dataset.json", "/" + publishContext, "/" + publishContext + lockSuffix
	for name, c := range map[string]struct {
		times  map[string]int64
		proven bool
	}{
		"a lock on a file":                   {map[string]int64{"/a": 0, "/b" + lockSuffix: 9 * secondsPerDay}, true},
		"a lock beside the folder":           {map[string]int64{lockSuffix: 0}, true},
		"a publish context":                  {map[string]int64{context: 0, "/a": 0}, true},
		"a lock on the publish context":      {map[string]int64{contextLock: 0}, true},
		"files alone":                        {map[string]int64{"/a": 0}, false},
		"a subfolder's publish context":      {map[string]int64{"/sub" + context: 0}, false},
		"whole, with a publish context":      {map[string]int64{descriptor: 0, context: 0}, false},
		"whole, with the context's lock":     {map[string]int64{descriptor: 0, context: 0, contextLock: 0}, false},
		"whole, with an older lock":          {map[string]int64{descriptor: 9 * secondsPerDay, "/a" + lockSuffix: 0}, true},
		"whole, locked a day later":          {map[string]int64{descriptor: 0, "/a" + lockSuffix: secondsPerDay}, true},
		"whole, locked over a day later":     {map[string]int64{descriptor: 0, "/a" + lockSuffix: secondsPerDay + 1}, false},
		"whole, locked beside much later":    {map[string]int64{descriptor: 0, lockSuffix: 9 * secondsPerDay}, false},
		"whole, with both of the exceptions": {map[string]int64{descriptor: 0, contextLock: 0, "/a" + lockSuffix: 9 * secondsPerDay}, false},
		"an exception and a true lock":       {map[string]int64{descriptor: 0, contextLock: 9 * secondsPerDay, "/a" + lockSuffix: 1}, true},
	} {
		assert.Equal(t, c.proven, written(c.times).markerProof() != "", name)
	}
}

func TestDeadTask_FollowsWhatWasWrittenInTheDayBefore(t *testing.T) {
	const begun = 5 * secondsPerDay
	// A later marker of another job must not move the time of death past the triage dataset.
	tasks := []*deadTask{{torn: written(map[string]int64{"/" + publishContext: begun, "/" + publishContext + lockSuffix: begun + secondsPerHour})}}
	for name, c := range map[string]struct {
		first, last int64
		follows     bool
	}{
		"in the same second":      {0, 0, true},
		"a day before":            {-secondsPerDay, -60, true},
		"begun over a day before": {-secondsPerDay - 1, -60, false},
		"finished after":          {-60, 1, false},
		"a triage dataset":        {60, 60, false},
	} {
		assert.Equal(t, c.follows, nextTask(tasks, written(map[string]int64{"/a": begun + c.first, "/b": begun + c.last})) != nil, name)
	}
}

func TestDataset_HasItsColdestStorageClass(t *testing.T) {
	d := written(nil)
	for _, step := range [][2]string{{"GLACIER_IR", ""}, {"GLACIER", "GLACIER"}, {"", "GLACIER"}, {"DEEP_ARCHIVE", "DEEP_ARCHIVE"}, {"GLACIER", "DEEP_ARCHIVE"}} {
		d.add(store.Object{Key: sampleFolder + "/a", StorageClass: step[0]})
		assert.Equal(t, step[1], verdict{dataset: d}.finding().ArchiveClass)
	}
}

func newTestCatalog(t *testing.T, knownAs ...string) *catalog {
	s, err := New(Options{BucketName: "archive", KnownAs: knownAs, Layout: hysds.NewLayout(hysds.DefaultEntries(), "archive"), MinAge: 24 * time.Hour})
	require.NoError(t, err)
	return s.newCatalog()
}

func TestBacking(t *testing.T) {
	for _, c := range []struct {
		url        string
		inURLs     backing
		inMetadata backing
	}{
		{"s3://host:80/archive/" + sampleFolder, backedByURL, backedByMention},
		{"s3://archive/" + sampleFolder + "/sub/a.h5 \n", backedByURL, backedByMention},
		{"s3://archive/mirror/" + sampleFolder, backedByMention, backedByMention},
		{"s3://old/" + sampleFolder + "/", backedByMention, backedByMention},
		{"https://d1.cloudfront.net/origin/" + sampleFolder + "/a.h5?Expires=1", backedByMention, backedByMention},
		{"https://d1.cloudfront.net/datasets//slc/v1/2024/./01/05/%58#top", backedByMention, backedByMention},
		{"https://portal/get?user=a&key=datasets%2Fslc%2Fv1%2F2024%2F01%2F05%2FX", backedByMention, backedByMention},
		{"/mnt/" + sampleFolder, backedByMention, backedByMention},
		{sampleFolder + "/a.h5", backedByMention, backedByMention},
		{"s3://former/" + sampleFolder, backedByURL, backedByMention},
		{"s3://archive/datasets/slc", backedFromAbove, unbacked},
		{"https://cdn.example.org:8443/datasets/slc", backedFromAbove, unbacked},
		{"s3://old/datasets/slc/v1/2024/01/05/", unbacked, unbacked},
		{"s3://archive.test/datasets/slc", unbacked, unbacked},
		{"https://archive.test.s3.amazonaws.com/datasets/slc", unbacked, unbacked},
		{"s3://old/" + sampleFolder + "-v2", unbacked, unbacked},
		{"s3://old/my" + sampleFolder, unbacked, unbacked},
	} {
		byURL, byMetadata := newTestCatalog(t, "s3://former/", "cdn.example.org:8443"), newTestCatalog(t, "former")
		byURL.add(grq.Document{ID: "other", URLs: []string{c.url}}, nil)
		byMetadata.add(grq.Document{ID: "other", Products: []string{c.url}}, nil)
		assert.Equal(t, c.inURLs, byURL.backs(written(nil)), c.url)
		assert.Equal(t, c.inMetadata, byMetadata.backs(written(nil)), c.url)
	}
}

func TestBacking_AllocatesNothingForAPlainDocument(t *testing.T) {
	c := newTestCatalog(t, "former")
	document := grq.Document{
		ID: "X", Version: "v1", GeneratedBy: []string{"task_id:1"}, Products: []string{"s3://daac/" + sampleFolder + "/a.h5"},
		URLs: []string{"http://archive.s3-website-us-west-2.amazonaws.com/" + sampleFolder, "s3://s3.amazonaws.com:80/archive/" + sampleFolder},
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() { c.add(document, nil) }))
}
