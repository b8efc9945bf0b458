package store

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Version is one version of a key on a versioned bucket.
type Version struct {
	Object
	ID string
	// IsDeleteMarker is false for a version that holds data.
	IsDeleteMarker bool
	// Latest is true for the current version.
	Latest bool
}

// Versioning is a bucket's versioning status. While versioning is on, a delete only hides the data.
type Versioning = types.BucketVersioningStatus

// The status is empty if versioning has never been enabled.
const (
	VersioningOn        = types.BucketVersioningStatusEnabled
	VersioningSuspended = types.BucketVersioningStatusSuspended
)

// Versioning implements Versioner.
func (s *s3Store) Versioning(ctx context.Context) (Versioning, error) {
	reply, err := s.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &s.bucket})
	if err != nil {
		return "", s.wrapError("read the versioning of", "", err)
	}
	return reply.Status, nil
}

// Versions implements Versioner.
func (s *s3Store) Versions(ctx context.Context, prefix string) ([]Version, error) {
	var versions []Version
	input := &s3.ListObjectVersionsInput{
		Bucket:       &s.bucket,
		Prefix:       aws.String(s.prefix + prefix),
		EncodingType: types.EncodingTypeUrl,
	}
	for {
		page, err := s.client.ListObjectVersions(ctx, input)
		if err != nil {
			return nil, s.wrapError("list the versions of", prefix, err)
		}
		keys := keyDecoder{encoding: page.EncodingType}
		for _, version := range page.Versions {
			key := strings.TrimPrefix(keys.decode(version.Key), s.prefix)
			versions = append(versions, Version{
				Object: s3Object(key, version.Size, version.LastModified, version.ETag),
				ID:     aws.ToString(version.VersionId),
				Latest: aws.ToBool(version.IsLatest),
			})
		}
		for _, marker := range page.DeleteMarkers {
			key := strings.TrimPrefix(keys.decode(marker.Key), s.prefix)
			versions = append(versions, Version{
				Object:         s3Object(key, nil, marker.LastModified, nil),
				ID:             aws.ToString(marker.VersionId),
				IsDeleteMarker: true,
				Latest:         aws.ToBool(marker.IsLatest),
			})
		}
		nextKey := keys.decode(page.NextKeyMarker)
		sameKey := nextKey == aws.ToString(input.KeyMarker)
		sameVersion := aws.ToString(page.NextVersionIdMarker) == aws.ToString(input.VersionIdMarker)
		switch {
		case keys.err != nil:
			return nil, s.wrapError("list the versions of", prefix, keys.err)
		case !aws.ToBool(page.IsTruncated):
			return versions, nil
		case sameKey && sameVersion:
			return nil, s.wrapError("list the versions of", prefix, errNoProgress)
		}
		input.KeyMarker = &nextKey
		input.VersionIdMarker = page.NextVersionIdMarker
	}
}

// RemoveDeleteMarker implements Versioner.
func (s *s3Store) RemoveDeleteMarker(ctx context.Context, marker Version) error {
	// While versioning is suspended, the next write replaces the version "null", so deleting that ID could delete data.
	if !marker.IsDeleteMarker || marker.ID == "" || marker.ID == "null" {
		return s.wrapError("restore", marker.Key, errors.New("the version is not a delete marker with a unique ID"))
	}
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{
		Bucket:    &s.bucket,
		Key:       s.fullKey(marker.Key),
		VersionId: &marker.ID,
	})
	return s.wrapError("restore", marker.Key, err)
}
