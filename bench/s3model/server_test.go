package s3model_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/bench/s3model"
	"scrubber/internal/testenv"
)

func TestServer_PagesDeletesAndCountsAsTheSDKExpects(t *testing.T) {
	bucket := s3model.NewBucket()
	for i := range 1500 {
		bucket.Seed(fmt.Sprintf("d/%d/é& %04d", i%3, i), 1, time.Unix(0, 0))
	}
	untouched := bucket.Clone()
	model := s3model.Serve(bucket, 0)
	defer model.Close()
	client := testenv.NewS3Client(model.URL)
	name := new(s3model.Name)

	_, err := client.DeleteObjects(t.Context(), &s3.DeleteObjectsInput{Bucket: name, Delete: &types.Delete{Objects: []types.ObjectIdentifier{{Key: new("d/0/é& 0000")}}}})
	require.NoError(t, err)
	_, err = client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: name, Key: new("d/1/é& 0001"), IfNoneMatch: new("*"), Body: strings.NewReader("x")})
	require.ErrorContains(t, err, "PreconditionFailed")

	var listed []string
	start := time.Now()
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: name}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		for _, o := range page.Contents {
			listed = append(listed, *o.Key)
		}
	}
	assert.Greater(t, time.Since(start), 2*20*time.Millisecond+1499*100*time.Microsecond)
	assert.Equal(t, slices.Collect(untouched.Keys())[1:], listed)

	folders, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: name, Prefix: new("d/"), Delimiter: new("/")})
	require.NoError(t, err)
	assert.Len(t, folders.CommonPrefixes, 3)
	assert.Equal(t, s3model.Counts{Requests: 5, Lists: 3, Puts: 1, BatchDeletes: 1}, model.TakeCounts())

	_, err = client.CopyObject(t.Context(), &s3.CopyObjectInput{Bucket: name, Key: new("copy"), CopySource: new(*name + "/" + url.PathEscape(listed[0]))})
	require.NoError(t, err)
	assert.Equal(t, append([]string{"copy"}, listed...), slices.Collect(bucket.Keys()))
}
