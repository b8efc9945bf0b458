package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"scrubber/internal/parallel"
)

const (
	// copyPartSize is also the most that one request copies. S3 allows 5 GB, but copies parts side by side.
	copyPartSize = 512 << 20
	maxParts     = 10_000
	partsAtOnce  = 8
	abortTimeout = 3 * time.Second
)

// Copy implements Copier.
func (s *s3Store) Copy(ctx context.Context, c Copy) error {
	err := s.copy(ctx, c)
	switch errorCode(err) {
	case "PreconditionFailed", "ConditionalRequestConflict":
		err = ErrChanged
	case "InvalidObjectState":
		err = fmt.Errorf("%w: %w", ErrArchived, err)
	}
	return s.wrapError("copy", c.From, err)
}

func (s *s3Store) copy(ctx context.Context, c Copy) error {
	// A copy takes the bucket's default encryption unless it is told the source's.
	source, err := s.head(ctx, c.From, c.Version)
	switch {
	case err != nil:
		return err
	case c.ETag != "" && unquote(source.ETag) != c.ETag:
		return ErrChanged
	case source.ArchiveStatus != "":
		return fmt.Errorf("%w (%s)", ErrArchived, source.ArchiveStatus)
	}
	input := &s3.CopyObjectInput{
		Bucket: &s.bucket, Key: aws.String(s.prefix + c.To), StorageClass: types.StorageClass(c.StorageClass),
		CopySource: aws.String(httpbinding.EscapePath(s.bucket+"/"+s.prefix+c.From, false)), CopySourceIfMatch: source.ETag,
		ServerSideEncryption: source.ServerSideEncryption, SSEKMSKeyId: source.SSEKMSKeyId, BucketKeyEnabled: source.BucketKeyEnabled,
		WebsiteRedirectLocation: source.WebsiteRedirectLocation,
	}
	if c.Version != "" {
		*input.CopySource += "?versionId=" + url.QueryEscape(c.Version)
	}
	if c.Absent {
		input.IfNoneMatch = aws.String("*")
	}
	if aws.ToInt64(source.ContentLength) > s.copyPartSize {
		return s.copyInParts(ctx, c, source, input)
	}
	if err := s.checkAbsent(ctx, c); err != nil {
		return err
	}
	reply, err := s.client.CopyObject(ctx, input)
	if err == nil && (reply.CopyObjectResult == nil || reply.CopyObjectResult.ETag == nil) {
		return errors.New("the store's reply does not say that it made a copy")
	}
	return err
}

// checkAbsent is for stores that ignore If-None-Match on a copy, as MinIO does.
func (s *s3Store) checkAbsent(ctx context.Context, c Copy) error {
	if !c.Absent {
		return nil
	}
	return s.ifPresent(ctx, c.To, ErrChanged)
}

// IsCopy implements Copier. Under KMS, or if the source was uploaded in parts, a copy has another ETag.
func (s *s3Store) IsCopy(ctx context.Context, c Copy) (bool, error) {
	from, err := s.head(ctx, c.From, c.Version)
	if err != nil {
		return false, s.wrapError("stat", c.From, err)
	}
	to, err := s.Stat(ctx, c.To)
	if err != nil || to.Size != aws.ToInt64(from.ContentLength) {
		return false, err
	}
	if to.ETag == unquote(from.ETag) {
		return true, nil
	}
	original, err := s.digest(ctx, c.From, c.Version)
	if err != nil {
		return false, s.wrapError("read", c.From, err)
	}
	copied, err := s.digest(ctx, c.To, "")
	return err == nil && bytes.Equal(original, copied), s.wrapError("read", c.To, err)
}

func (s *s3Store) digest(ctx context.Context, key, version string) ([]byte, error) {
	reply, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key), VersionId: optional(version)})
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, reply.Body)
	return sum.Sum(nil), err
}

// copyInParts must name the metadata and the tags, which only a copy in one piece takes along.
func (s *s3Store) copyInParts(ctx context.Context, c Copy, source *s3.HeadObjectOutput, whole *s3.CopyObjectInput) error {
	tagging, err := s.client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: &s.bucket, Key: aws.String(s.prefix + c.From), VersionId: optional(c.Version)})
	if err != nil {
		return err
	}
	tags := url.Values{}
	for _, tag := range tagging.TagSet {
		tags.Set(aws.ToString(tag.Key), aws.ToString(tag.Value))
	}
	upload, err := s.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &s.bucket, Key: whole.Key, StorageClass: whole.StorageClass, Tagging: optional(strings.ReplaceAll(tags.Encode(), "+", "%20")), Metadata: source.Metadata,
		ServerSideEncryption: source.ServerSideEncryption, SSEKMSKeyId: source.SSEKMSKeyId, BucketKeyEnabled: source.BucketKeyEnabled,
		ContentType: source.ContentType, ContentEncoding: source.ContentEncoding, ContentDisposition: source.ContentDisposition,
		ContentLanguage: source.ContentLanguage, CacheControl: source.CacheControl, WebsiteRedirectLocation: source.WebsiteRedirectLocation,
		Expires: source.Expires, //nolint:staticcheck // The input takes no other form.
	})
	if err != nil {
		return err
	}
	parts, err := s.copyParts(ctx, whole, upload.UploadId, *source.ContentLength)
	if err == nil {
		err = s.checkAbsent(ctx, c)
	}
	if err == nil {
		_, err = s.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &s.bucket, Key: whole.Key, UploadId: upload.UploadId, IfNoneMatch: whole.IfNoneMatch,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_, _ = s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: whole.Key, UploadId: upload.UploadId})
	}
	if errorCode(err) == "NoSuchUpload" {
		return errors.New("its multipart upload ended unexpectedly") // which must not pass for a missing source
	}
	return err
}

func (s *s3Store) copyParts(ctx context.Context, whole *s3.CopyObjectInput, uploadID *string, size int64) ([]types.CompletedPart, error) {
	partSize := max(s.copyPartSize, (size+maxParts-1)/maxParts)
	parts := make([]types.CompletedPart, (size+partSize-1)/partSize)
	return parts, parallel.Each(ctx, partsAtOnce, len(parts), func(ctx context.Context, i int) error {
		start, number := int64(i)*partSize, aws.Int32(int32(i+1))
		reply, err := s.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
			Bucket: &s.bucket, Key: whole.Key, UploadId: uploadID, PartNumber: number,
			CopySource: whole.CopySource, CopySourceIfMatch: whole.CopySourceIfMatch,
			CopySourceRange: aws.String(fmt.Sprintf("bytes=%d-%d", start, min(start+partSize, size)-1)),
		})
		if err == nil {
			parts[i] = types.CompletedPart{PartNumber: number, ETag: cmp.Or(reply.CopyPartResult, &types.CopyPartResult{}).ETag}
		}
		return err
	})
}
