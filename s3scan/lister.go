package s3scan

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Lister lists one bucket. It is safe for concurrent use.
type Lister struct {
	client *s3.Client
	bucket string
}

// New returns a lister for bucket.
func New(client *s3.Client, bucket string) *Lister {
	return &Lister{client: client, bucket: bucket}
}

// List visits every key that lies in any of the ranges exactly once, or fails.
func (l *Lister) List(ctx context.Context, ranges []Range, visit Visit) error {
	for i, r := range ranges {
		pages := s3.NewListObjectsV2Paginator(l.client, &s3.ListObjectsV2Input{Bucket: &l.bucket, Prefix: &r.Prefix, EncodingType: types.EncodingTypeUrl})
		for pages.HasMorePages() {
			reply, err := pages.NextPage(ctx)
			if err != nil {
				return explain(err, l.bucket)
			}
			var page []Object
			for _, o := range reply.Contents {
				key := aws.ToString(o.Key)
				if reply.EncodingType == types.EncodingTypeUrl {
					if key, err = url.QueryUnescape(key); err != nil {
						return err
					}
				}
				if r.Contains(key) && !slices.ContainsFunc(ranges[:i], func(earlier Range) bool { return earlier.Contains(key) }) {
					page = append(page, Object{key, aws.ToInt64(o.Size), aws.ToTime(o.LastModified), strings.Trim(aws.ToString(o.ETag), `"`)})
				}
			}
			if err := visit(page); err != nil {
				return err
			}
		}
	}
	return nil
}
