package s3url

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]URL{
		"s3://archive":             {Bucket: "archive"},
		"s3://archive/a/b/":        {Bucket: "archive", Key: "a/b/"},
		"s3://archive//a %20?b#c":  {Bucket: "archive", Key: "/a %20?b#c"},
		"s3://archive/s3://nested": {Bucket: "archive", Key: "s3://nested"},
	} {
		got, ok := Parse(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, got)
		assert.Equal(t, text, Join(got.Bucket, got.Key))
	}
	for _, text := range []string{"", "archive/a", "/data/s3://a", "s3a://archive/a"} {
		_, ok := Parse(text)
		assert.False(t, ok, text)
		assert.False(t, Is(text), text)
	}
}
