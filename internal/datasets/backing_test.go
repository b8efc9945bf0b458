package datasets

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/grq"
	"scrubber/internal/hysds"
)

func newTestDocumentSet(t *testing.T, knownAs ...string) *documentSet {
	s, err := New(Options{BucketName: "archive", KnownAs: knownAs, Layout: hysds.NewLayout(hysds.DefaultEntries(), "archive"), MinAge: 24 * time.Hour})
	require.NoError(t, err)
	return s.newDocumentSet()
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
		byURL := newTestDocumentSet(t, "s3://former/", "cdn.example.org:8443")
		byMetadata := newTestDocumentSet(t, "former")
		byURL.add(grq.Document{ID: "other", URLs: []string{c.url}}, nil)
		byMetadata.add(grq.Document{ID: "other", Products: []string{c.url}}, nil)
		assert.Equal(t, c.inURLs, byURL.backingOf(sampleDataset(nil)), c.url)
		assert.Equal(t, c.inMetadata, byMetadata.backingOf(sampleDataset(nil)), c.url)
	}
}

func TestBacking_AllocatesNothingForAPlainDocument(t *testing.T) {
	c := newTestDocumentSet(t, "former")
	document := grq.Document{
		ID: "X", Version: "v1", GeneratedBy: []string{"task_id:1"}, Products: []string{"s3://daac/" + sampleFolder + "/a.h5"},
		URLs: []string{"http://archive.s3-website-us-west-2.amazonaws.com/" + sampleFolder, "s3://s3.amazonaws.com:80/archive/" + sampleFolder},
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() { c.add(document, nil) }))
}
