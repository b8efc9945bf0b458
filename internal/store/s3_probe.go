package store

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Identity implements Prober.
func (s *s3Store) Identity(ctx context.Context) (source, region string, err error) {
	options := s.client.Options()
	credentials, err := options.Credentials.Retrieve(ctx)
	return credentials.Source, options.Region, err
}

// ProbeUpload implements Prober. It names an upload that does not exist, so nothing changes,
// and "not found" shows that the permission is granted.
func (s *s3Store) ProbeUpload(ctx context.Context, key string) (listParts, abort error) {
	upload := Upload{Key: key, ID: "no-such-upload"}
	listParts = ignoreMissing(s.readParts(ctx, &upload))
	return listParts, s.Abort(ctx, upload, time.Time{})
}

// ProbeTags implements Prober. It writes back the tags that it has read.
func (s *s3Store) ProbeTags(ctx context.Context, key string) error {
	tags, err := s.client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: &s.bucket, Key: s.fullKey(key)})
	if err == nil {
		_, err = s.client.PutObjectTagging(ctx, &s3.PutObjectTaggingInput{
			Bucket: &s.bucket,
			Key:    s.fullKey(key),
			// The SDK rejects a nil TagSet.
			Tagging: &types.Tagging{TagSet: append([]types.Tag{}, tags.TagSet...)},
		})
	}
	return s.wrapError("tag", key, err)
}

// IsPublic implements Prober.
func (s *s3Store) IsPublic(ctx context.Context, key string) bool {
	_, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.fullKey(key)},
		func(o *s3.Options) { o.Credentials = nil })
	return err == nil
}
