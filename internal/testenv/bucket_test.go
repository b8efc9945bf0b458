package testenv_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// These tests run on both the sandbox and MinIO, to check that the two behave alike.

const day = 24 * time.Hour

func TestOddKeysSurvive(t *testing.T) {
	bucket := testenv.NewBucket(t)
	keys := []string{"a b", "a+b", "a%20b", "q?#&=;", "é/雪", "<&>\"'", "tab\there", "X-v2/f", "X.lock", "X/f", "X0/f"}
	for _, key := range keys {
		_, err := bucket.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket.Name, Key: &key, Body: strings.NewReader(key)})
		require.NoError(t, err)
		assert.Equal(t, key, bucket.Get(key))
	}
	assert.Equal(t, slices.Sorted(slices.Values(keys)), bucket.Keys())
}

func TestListingPagesAndFolders(t *testing.T) {
	bucket := testenv.NewBucket(t)
	bucket.PutAll([]string{"p/a", "p/b/1", "p/b/2", "p/c/1", "p/d", "q"}, 3*day)
	var entries []string
	input := &s3.ListObjectsV2Input{Bucket: &bucket.Name, Prefix: new("p/"), Delimiter: new("/"), StartAfter: new("p/a"), MaxKeys: aws.Int32(1)}
	for pages := s3.NewListObjectsV2Paginator(bucket.Client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		for _, folder := range page.CommonPrefixes {
			entries = append(entries, *folder.Prefix)
		}
		for _, object := range page.Contents {
			entries = append(entries, *object.Key)
			assert.WithinDuration(t, time.Now().Add(-3*day), *object.LastModified, time.Minute)
		}
	}
	assert.Equal(t, []string{"p/b/", "p/c/", "p/d"}, entries)
}

func TestConditionalPut(t *testing.T) {
	bucket := testenv.NewBucket(t)
	put := func(body string, match, noneMatch *string) (*s3.PutObjectOutput, error) {
		return bucket.Client.PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: &bucket.Name, Key: new("lease"), Body: strings.NewReader(body), IfMatch: match, IfNoneMatch: noneMatch,
		})
	}
	first, err := put("1", nil, new("*"))
	require.NoError(t, err)
	_, err = put("2", nil, new("*"))
	require.ErrorContains(t, err, "PreconditionFailed")
	_, err = put("3", first.ETag, nil)
	require.NoError(t, err)
	_, err = put("4", first.ETag, nil)
	require.ErrorContains(t, err, "PreconditionFailed")
	assert.Equal(t, "3", bucket.Get("lease"))
}

func TestLiftingADeleteMarkerBringsTheObjectBack(t *testing.T) {
	bucket := testenv.NewBucket(t)
	bucket.Put("k", "old", 2*day)
	bucket.EnableVersioning()
	bucket.Put("k", "new", day)
	remove := func(id *string) types.DeletedObject {
		reply, err := bucket.Client.DeleteObjects(t.Context(), &s3.DeleteObjectsInput{
			Bucket: &bucket.Name, Delete: &types.Delete{Objects: []types.ObjectIdentifier{{Key: new("k"), VersionId: id}}},
		})
		require.NoError(t, err)
		require.Len(t, reply.Deleted, 1)
		return reply.Deleted[0]
	}
	marker := remove(nil).DeleteMarkerVersionId
	assert.Empty(t, bucket.Keys())

	var latest []bool
	for pages := s3.NewListObjectVersionsPaginator(bucket.Client, &s3.ListObjectVersionsInput{Bucket: &bucket.Name, MaxKeys: aws.Int32(1)}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		for _, listed := range page.DeleteMarkers {
			assert.Equal(t, marker, listed.VersionId)
			latest = append(latest, *listed.IsLatest)
		}
		for _, listed := range page.Versions {
			latest = append(latest, *listed.IsLatest)
		}
	}
	assert.Equal(t, []bool{true, false, false}, latest)

	remove(marker)
	assert.Equal(t, "new", bucket.Get("k"))
}

func TestUploadsLookOld(t *testing.T) {
	bucket := testenv.NewBucket(t)
	bucket.Sibling().StartUpload("elsewhere", day)
	id := bucket.StartSlowUpload("d/big", 5*day, 2*day)
	assert.Equal(t, []string{"d/big"}, bucket.Uploads())

	uploads, err := bucket.Client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &bucket.Name})
	require.NoError(t, err)
	at := slices.IndexFunc(uploads.Uploads, func(upload types.MultipartUpload) bool { return *upload.UploadId == id })
	require.GreaterOrEqual(t, at, 0)
	assert.WithinDuration(t, time.Now().Add(-5*day), *uploads.Uploads[at].Initiated, time.Minute)
	parts, err := bucket.Client.ListParts(t.Context(), &s3.ListPartsInput{Bucket: &bucket.Name, Key: new("d/big"), UploadId: &id})
	require.NoError(t, err)
	require.Len(t, parts.Parts, 1)
	assert.WithinDuration(t, time.Now().Add(-2*day), *parts.Parts[0].LastModified, time.Minute)

	_, err = bucket.Client.AbortMultipartUpload(t.Context(), &s3.AbortMultipartUploadInput{Bucket: &bucket.Name, Key: new("d/big"), UploadId: &id})
	require.NoError(t, err)
	assert.Empty(t, bucket.Uploads())
}

func TestProxyLosesAReplyAfterTheServerActed(t *testing.T) {
	bucket := testenv.NewBucket(t)
	bucket.Put("a b", "x", 0)
	var calls atomic.Int32
	proxy := testenv.NewProxy(t, bucket.Endpoint, func(call *testenv.Call) {
		calls.Add(1)
		assert.Equal(t, "DeleteObject", call.Operation())
		assert.Equal(t, "a b", call.Key())
		call.Forward()
		call.FailS3(http.StatusForbidden, "AccessDenied")
	})
	_, err := testenv.NewS3Client(proxy.URL).DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &bucket.Name, Key: new("a b")})
	require.ErrorContains(t, err, "AccessDenied")
	assert.Empty(t, bucket.Keys())
	assert.EqualValues(t, 1, calls.Load())
}
