package store

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/cenkalti/backoff/v5"
)

const deleteTries = 5

var errUnanswered = errors.New("the store's reply does not say whether this key was deleted")

type sendByKey struct{}

// SendBy returns a context under which a Delete starts no request, and no retry, after the given time.
// Unlike a deadline it lets a request that is under way finish, so that its outcome is known.
func SendBy(ctx context.Context, latest time.Time) context.Context {
	return context.WithValue(ctx, sendByKey{}, latest)
}

func honourSendBy(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("SendBy", func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if latest, ok := ctx.Value(sendByKey{}).(time.Time); ok && time.Now().After(latest) {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, errors.New("the store was too slow, and the last check is too old for another try")
		}
		return next.HandleFinalize(ctx, in)
	}), middleware.After)
}

// Delete implements Store. It never names a version, so a versioned bucket only hides the keys.
func (s *S3) Delete(ctx context.Context, keys []string) []Deletion {
	results := make([]Deletion, len(keys))
	pending := map[string]*Deletion{}
	for i, key := range keys {
		if _, twice := pending[s.prefix+key]; !twice && survivesXML(key) {
			pending[s.prefix+key] = &results[i]
		} else {
			results[i] = s.deleteOne(ctx, key)
		}
	}
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		return struct{}{}, s.deleteBatch(ctx, pending)
	}, backoff.WithMaxTries(deleteTries))

	for i, key := range keys {
		results[i].Err = s.failed("delete", key, results[i].Err)
	}
	return results
}

// survivesXML is false for keys that a batch request would turn into other keys.
func survivesXML(key string) bool {
	return key == strings.TrimSpace(key) && !strings.ContainsFunc(key, func(r rune) bool {
		return unicode.IsControl(r) || r >= unicode.ReplacementChar && r <= 0xFFFF
	})
}

func (s *S3) deleteOne(ctx context.Context, key string) Deletion {
	reply, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key)},
		s3.WithAPIOptions(honourSendBy))
	if err != nil {
		return Deletion{Err: err}
	}
	return Deletion{Marker: hidingMarker(reply.DeleteMarker, reply.VersionId)}
}

// hidingMarker leaves out the "null" marker of a bucket with suspended versioning, which replaces the data.
func hidingMarker(isMarker *bool, version *string) string {
	if !aws.ToBool(isMarker) || aws.ToString(version) == "null" {
		return ""
	}
	return aws.ToString(version)
}

// deleteBatch records a result for each pending key, and keeps pending only those that are worth another try.
func (s *S3) deleteBatch(ctx context.Context, pending map[string]*Deletion) error {
	if len(pending) == 0 {
		return nil
	}
	batch := &types.Delete{}
	for key := range pending {
		batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: &key})
	}
	// Older stores insist on Content-MD5, which the SDK no longer sends by itself.
	reply, err := s.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &s.bucket, Delete: batch},
		s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware, honourSendBy))
	for _, result := range pending {
		result.Err = cmp.Or(err, errUnanswered)
	}
	if err != nil {
		return backoff.Permanent(err)
	}
	for _, deleted := range reply.Deleted {
		if result, ok := pending[aws.ToString(deleted.Key)]; ok {
			*result = Deletion{Marker: hidingMarker(deleted.DeleteMarker, deleted.DeleteMarkerVersionId)}
			delete(pending, *deleted.Key)
		}
	}
	for _, failure := range reply.Errors {
		key, code := aws.ToString(failure.Key), aws.ToString(failure.Code)
		if result, ok := pending[key]; ok {
			result.Err = &smithy.GenericAPIError{Code: code, Message: aws.ToString(failure.Message)}
			if code != "SlowDown" && code != "InternalError" && code != "ServiceUnavailable" {
				delete(pending, key)
			}
		}
	}
	if len(pending) > 0 {
		return errUnanswered
	}
	return nil
}
