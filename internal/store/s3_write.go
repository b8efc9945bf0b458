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

// multipartFrom is the size from which a body is sent in parts.
const multipartFrom = 64 << 20

// Write implements Store.
func (s *s3Store) Write(ctx context.Context, key string, body io.ReadSeeker, condition Condition) (string, error) {
	size, err := body.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = body.Seek(0, io.SeekStart)
	}
	if err != nil {
		return "", s.wrapError("write", key, err)
	}
	input := &s3.PutObjectInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key), Body: body, IfMatch: quoted(condition.ETag)}
	if contentType := mime.TypeByExtension(path.Ext(key)); contentType != "" {
		input.ContentType = &contentType
	}
	if condition.Absent {
		input.IfNoneMatch = aws.String("*")
	}
	put := s.putWhole
	if size >= multipartFrom {
		put = s.putInParts
	}
	etag, err := put(ctx, input)
	if lostCondition(err) {
		err = ErrChanged
	}
	return etag, s.wrapError("write", key, err)
}

func lostCondition(err error) bool {
	code := errorCode(err)
	return code == "PreconditionFailed" || code == "ConditionalRequestConflict" || code == "NoSuchKey"
}

func (s *s3Store) putWhole(ctx context.Context, input *s3.PutObjectInput) (string, error) {
	attempts := 0
	reply, err := s.client.PutObject(ctx, input, afterEachAttempt("CountAttempts", func(context.Context, *smithyhttp.Response) { attempts++ }))
	if err == nil {
		return unquote(reply.ETag), nil
	}
	// A write whose reply was lost makes its own retry fail the condition.
	if body, ok := input.Body.(io.ReadSeeker); ok && attempts > 1 && lostCondition(err) {
		stored, object, readErr := s.Read(ctx, (*input.Key)[len(s.prefix):], multipartFrom)
		if readErr == nil && holds(body, stored) {
			return object.ETag, nil
		}
	}
	return "", err
}

func holds(body io.ReadSeeker, want []byte) bool {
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
		Bucket: input.Bucket, Key: input.Key, Body: input.Body, ContentType: input.ContentType,
		IfMatch: input.IfMatch, IfNoneMatch: input.IfNoneMatch,
	})
	if err != nil {
		return "", err
	}
	return unquote(reply.ETag), nil
}
