package store

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Version is one state of a key on a versioned bucket: data, or a delete marker.
type Version struct {
	Object
	ID     string
	Marker bool
	Latest bool
}

// Versioning says whether a delete hides data instead of freeing it.
type Versioning = types.BucketVersioningStatus

// A bucket that never kept versions has neither.
const (
	VersioningOn        = types.BucketVersioningStatusEnabled
	VersioningSuspended = types.BucketVersioningStatusSuspended
)

// Versioning implements Bucket.
func (s *s3Store) Versioning(ctx context.Context) (Versioning, error) {
	reply, err := s.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &s.bucket})
	if err != nil {
		return "", s.wrapError("read the versioning of", "", err)
	}
	return reply.Status, nil
}

// Versions implements Bucket.
func (s *s3Store) Versions(ctx context.Context, prefix string) ([]Version, error) {
	var versions []Version
	input := &s3.ListObjectVersionsInput{Bucket: &s.bucket, Prefix: aws.String(s.prefix + prefix), EncodingType: types.EncodingTypeUrl}
	for {
		page, err := s.client.ListObjectVersions(ctx, input)
		if err != nil {
			return nil, s.wrapError("list the versions of", prefix, err)
		}
		keys := keyDecoder{encoding: page.EncodingType}
		for _, v := range page.Versions {
			object := s3Object(strings.TrimPrefix(keys.decode(v.Key), s.prefix), v.Size, v.LastModified, v.ETag)
			versions = append(versions, Version{Object: object, ID: aws.ToString(v.VersionId), Latest: aws.ToBool(v.IsLatest)})
		}
		for _, m := range page.DeleteMarkers {
			object := s3Object(strings.TrimPrefix(keys.decode(m.Key), s.prefix), nil, m.LastModified, nil)
			versions = append(versions, Version{Object: object, ID: aws.ToString(m.VersionId), Marker: true, Latest: aws.ToBool(m.IsLatest)})
		}
		nextKey := keys.decode(page.NextKeyMarker)
		switch {
		case keys.err != nil:
			return nil, s.wrapError("list the versions of", prefix, keys.err)
		case !aws.ToBool(page.IsTruncated):
			return versions, nil
		case nextKey == aws.ToString(input.KeyMarker) && aws.ToString(page.NextVersionIdMarker) == aws.ToString(input.VersionIdMarker):
			return nil, s.wrapError("list the versions of", prefix, errNoProgress)
		}
		input.KeyMarker, input.VersionIdMarker = &nextKey, page.NextVersionIdMarker
	}
}

// RemoveDeleteMarker implements Bucket.
func (s *s3Store) RemoveDeleteMarker(ctx context.Context, marker Version) error {
	// While versioning is suspended, the next write takes over the ID "null".
	if !marker.Marker || marker.ID == "" || marker.ID == "null" {
		return s.wrapError("restore", marker.Key, errors.New("the version is no delete marker with an ID of its own"))
	}
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: aws.String(s.prefix + marker.Key), VersionId: &marker.ID})
	return s.wrapError("restore", marker.Key, err)
}

// keyDecoder undoes the encoding that a reply says it used, and remembers a failure.
type keyDecoder struct {
	encoding types.EncodingType
	err      error
}

func (d *keyDecoder) decode(key *string) string {
	if d.encoding != types.EncodingTypeUrl {
		return aws.ToString(key)
	}
	decoded, err := url.QueryUnescape(aws.ToString(key))
	d.err = errors.Join(d.err, err)
	return decoded
}
