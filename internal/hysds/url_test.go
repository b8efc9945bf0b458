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

func FuzzAppendKeys(f *testing.F) {
	f.Add("p/a%3Ab/x@y?z#")
	f.Fuzz(func(t *testing.T, key string) {
		AppendKeys(nil, key, "b")
		if key != strings.TrimSpace(key) || key != strings.Trim(key, "/") {
			return
		}
		for _, spelling := range []string{"s3://b/" + key, "s3://host:80/b/" + key, "https://b.s3.amazonaws.com/" + url.PathEscape(key)} {
			require.Contains(t, AppendKeys(nil, spelling, "b"), key)
		}
	})
}
