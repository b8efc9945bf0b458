package hysds

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAppendKeys(t *testing.T) {
	for _, spelling := range []string{
		"s3://s3-us-west-2.amazonaws.com:80/my.arch/p/a b", "s3://my.arch/p/a b/", " S3A://MY.ARCH/p/a b\n",
		"s3s://key:se/cret@minio:9000/my.arch/p/a b", "s3://key:secret@my.arch/p/a b", "s3://my.arch//p//a b", "s3:///my.arch/p/./a b",
		"http://my.arch.s3-website-us-west-2.amazonaws.com/p/a%20b", "https://my.arch.s3.amazonaws.com/p/a+b?X-Amz-Signature=1",
		"https://s3.us-west-2.amazonaws.com/my.arch/p/a%20b#top", "arn:aws:s3:::my.arch/p/a b", "my.arch/p/a b",
		"https://console.aws.amazon.com/s3/buckets/my.arch?region=us-west-2&prefix=p/a+b/", "https://console.aws.amazon.com/s3/buckets/my.arch/p/a%20b/",
	} {
		assert.Contains(t, AppendKeys(nil, spelling, "my.arch"), "p/a b", spelling)
	}
	for _, other := range []string{"s3://my.arch2/p/a", "s3://host:80/my.arch-copy/p/a", "https://dav.example.com/browse/p/a", ""} {
		assert.Empty(t, AppendKeys(nil, other, "my.arch"), other)
	}
	assert.Equal(t, []string{""}, AppendKeys(nil, "s3://my.arch", "my.arch"))
	assert.Equal(t, "100%/a%20b?#", AppendKeys(nil, "s3://my.arch/100%/a%20b?#", "my.arch")[0])
}

func TestAppendKeys_DistinguishesBucketsWithACommonPrefix(t *testing.T) {
	for _, other := range []string{"s3://arch.test/p", "https://arch.test.s3.amazonaws.com/p", "http://arch.test.s3-website-us-west-2.amazonaws.com/p"} {
		assert.Empty(t, AppendKeys(nil, other, "arch"), other)
		assert.Equal(t, []string{"p"}, AppendKeys(nil, other, "arch", "arch.test"), other)
	}
	assert.Equal(t, []string{"p"}, AppendKeys(nil, "http://arch.minio.example.org:9000/p", "arch"))
}

func TestBucketOf(t *testing.T) {
	for url, bucket := range map[string]string{
		"s3://b/p": "b", "s3://key:se/cret@minio:9000/b/p": "b", "https://a.b.s3.amazonaws.com/p": "a.b", "https://s3.amazonaws.com/b/p": "b",
		"https://cdn.example.org:8443/p": "cdn.example.org", "https://cdn?token=secret": "cdn", "arn:aws:s3:::b/p": "b", "/mnt/p": "",
	} {
		assert.Equal(t, bucket, BucketOf(url), url)
	}
}

func TestAppendFolders(t *testing.T) {
	entry := func(location string) Entry {
		e := Entry{Type: "t", MatchPattern: "/(?P<id>.+)$"}
		e.Publish.Location = "s3://b/" + location
		return e
	}
	nested := NewLayout([]Entry{entry("products/{id}"), entry("products/deep/{version}/{id}")}, "b")
	assert.ElementsMatch(t, []string{"products/deep", "products/deep/v1/X"}, nested.AppendFolders(nil, "host/products/deep/v1/X/a.h5"))
	assert.Equal(t, []string{"products/deep"}, nested.AppendFolders(nil, "products/deep/v1"))
	assert.Empty(t, nested.AppendFolders(nil, "host/my-products/X"))
	assert.Equal(t, []string{"host", "X", "a.h5"}, NewLayout([]Entry{entry("{id}")}, "b").AppendFolders(nil, "host/X/a.h5"))
}

func FuzzAppendKeys(f *testing.F) {
	f.Add("p/a%3Ab/x@y?z#")
	f.Fuzz(func(t *testing.T, key string) {
		AppendKeys(nil, key, "b")
		if key != strings.Trim(key, "/") {
			return
		}
		for _, spelling := range []string{"s3://b/" + key, "s3://host:80/b/" + key, "https://b.s3.amazonaws.com/" + url.PathEscape(key)} {
			require.Contains(t, AppendKeys(nil, spelling, "b"), key)
		}
	})
}
