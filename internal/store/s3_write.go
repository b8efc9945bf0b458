package store

import (
	"bytes"
	"context"
	"io"
	"mime"
	"path"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// multipartThreshold is the smallest body that is uploaded in parts.
const multipartThreshold = 64 << 20

// Write implements Store.
func (s *s3Store) Write(ctx context.Context, key string, body io.ReadSeeker, condition Condition) (string, error) {
	size, err := body.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = body.Seek(0, io.SeekStart)
	}
	if err != nil {
		return "", s.wrapError("write", key, err)
	}
	input := &s3.PutObjectInput{
		Bucket:  &s.bucket,
		Key:     s.fullKey(key),
		Body:    body,
		IfMatch: quoteETag(condition.ETag),
	}
	if contentType := mime.TypeByExtension(path.Ext(key)); contentType != "" {
		input.ContentType = &contentType
	}
	if condition.Absent {
		input.IfNoneMatch = aws.String("*")
	}
	put := s.putInOneRequest
	if size >= multipartThreshold {
		put = s.putInParts
	}
	etag, err := put(ctx, input)
	if isConditionFailure(err) {
		err = ErrChanged
	}
	return etag, s.wrapError("write", key, err)
}

// isConditionFailure reports whether a write failed its condition. NoSuchKey is the answer to If-Match on a deleted key.
func isConditionFailure(err error) bool {
	code := errorCode(err)
	return code == "PreconditionFailed" || code == "ConditionalRequestConflict" || code == "NoSuchKey"
}

func (s *s3Store) putInOneRequest(ctx context.Context, input *s3.PutObjectInput) (string, error) {
	attempts := 0
	countAttempts := afterEachAttempt("CountAttempts", func(context.Context, *smithyhttp.Response) { attempts++ })
	reply, err := s.client.PutObject(ctx, input, countAttempts)
	if err == nil {
		return unquoteETag(reply.ETag), nil
	}
	// If an attempt succeeded but its reply was lost, the retry fails the condition.
	// The write counts as successful if the key now has the content that was sent.
	body, seekable := input.Body.(io.ReadSeeker)
	if seekable && attempts > 1 && isConditionFailure(err) {
		stored, object, readErr := s.Read(ctx, (*input.Key)[len(s.prefix):], multipartThreshold)
		if readErr == nil && hasContent(body, stored) {
			return object.ETag, nil
		}
	}
	return "", err
}

func hasContent(body io.ReadSeeker, want []byte) bool {
	if _, err := body.Seek(0, io.SeekStart); err != nil {
		return false
	}
	got, err := io.ReadAll(body)
	return err == nil && bytes.Equal(got, want)
}

func (s *s3Store) putInParts(ctx context.Context, input *s3.PutObjectInput) (string, error) {
	uploader := transfermanager.New(s.client, func(options *transfermanager.Options) {
		options.RequestChecksumCalculation = s.client.Options().RequestChecksumCalculation
	})
	reply, err := uploader.UploadObject(ctx, &transfermanager.UploadObjectInput{
		Bucket:      input.Bucket,
		Key:         input.Key,
		Body:        input.Body,
		ContentType: input.ContentType,
		IfMatch:     input.IfMatch,
		IfNoneMatch: input.IfNoneMatch,
	})
	if err != nil {
		return "", err
	}
	return unquoteETag(reply.ETag), nil
}
