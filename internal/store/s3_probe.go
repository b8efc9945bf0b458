package store

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Identity names the source of the credentials, such as EnvConfigCredentials, and the bucket's region.
func (s *s3Store) Identity(ctx context.Context) (source, region string, err error) {
	options := s.client.Options()
	credentials, err := options.Credentials.Retrieve(ctx)
	return credentials.Source, options.Region, err
}

// ProbeUpload tries the rights to list the parts of an upload to key and to abort it. The upload does not exist,
// so a store that grants the right says so, and nothing changes.
func (s *s3Store) ProbeUpload(ctx context.Context, key string) (listParts, abort error) {
	upload := Upload{Key: key, ID: "no-such-upload"}
	if listParts = s.readParts(ctx, &upload); errors.Is(listParts, fs.ErrNotExist) {
		listParts = nil
	}
	return listParts, s.Abort(ctx, upload, time.Time{})
}

// ProbeTags tries the rights to read and to write the tags of key, which it leaves as they are.
func (s *s3Store) ProbeTags(ctx context.Context, key string) error {
	tags, err := s.client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key)})
	if err == nil {
		_, err = s.client.PutObjectTagging(ctx, &s3.PutObjectTaggingInput{
			Bucket: &s.bucket, Key: aws.String(s.prefix + key), Tagging: &types.Tagging{TagSet: append([]types.Tag{}, tags.TagSet...)},
		})
	}
	return s.wrapError("tag", key, err)
}

// IsPublic reports whether key can be read without credentials.
func (s *s3Store) IsPublic(ctx context.Context, key string) bool {
	_, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key)},
		func(o *s3.Options) { o.Credentials = nil })
	return err == nil
}
