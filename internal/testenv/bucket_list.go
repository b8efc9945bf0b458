package testenv

import (
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"
)

// Keys returns every visible key, sorted.
func (b *Bucket) Keys() []string {
	b.t.Helper()
	keys := []string{}
	input := &s3.ListObjectsV2Input{Bucket: &b.Name, EncodingType: types.EncodingTypeUrl}
	pages := s3.NewListObjectsV2Paginator(b.Client, input)
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		require.NoError(b.t, err)
		for _, object := range page.Contents {
			key, err := url.QueryUnescape(*object.Key)
			require.NoError(b.t, err)
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Uploads returns the keys of the unfinished multipart uploads, sorted.
func (b *Bucket) Uploads() []string {
	b.t.Helper()
	keys := []string{}
	pages := s3.NewListMultipartUploadsPaginator(b.Client, &s3.ListMultipartUploadsInput{Bucket: &b.Name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		require.NoError(b.t, err)
		for _, upload := range page.Uploads {
			// MinIO lists the uploads of other buckets too.
			input := &s3.ListPartsInput{Bucket: &b.Name, Key: upload.Key, UploadId: upload.UploadId}
			_, err := b.Client.ListParts(context.Background(), input)
			if failure, ok := errors.AsType[smithy.APIError](err); ok && failure.ErrorCode() == "NoSuchUpload" {
				continue
			}
			require.NoError(b.t, err)
			keys = append(keys, *upload.Key)
		}
	}
	slices.Sort(keys)
	return keys
}
