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

	"scrubber/internal/ctxutil"
)

var (
	errNoResult = transientError{errors.New("the store's reply does not say whether this key was deleted")}
	errTooLate  = transientError{errors.New("the store was too slow, and the last check is too old")}
)

// singleAttempt returns a request option that disables retries, and fails the request instead of sending it after sendBy.
// A zero sendBy sets no limit. Unlike a deadline, sendBy lets a request in flight finish, so that its outcome is known.
func singleAttempt(sendBy time.Time) func(*s3.Options) {
	check := middleware.FinalizeMiddlewareFunc("SendBy", func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if !sendBy.IsZero() && time.Now().After(sendBy) {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, errTooLate
		}
		return next.HandleFinalize(ctx, in)
	})
	return func(options *s3.Options) {
		options.Retryer = aws.NopRetryer{}
		options.APIOptions = append(options.APIOptions, func(stack *middleware.Stack) error {
			return stack.Finalize.Add(check, middleware.After)
		})
	}
}

// DeleteUnchanged implements Store. It never names a version, so a versioned bucket only hides the keys.
func (s *s3Store) DeleteUnchanged(ctx context.Context, objects []Object, sendBy time.Time) []Deletion {
	results := make([]Deletion, len(objects))
	conditional := !s.rejectsDeleteConditions.Load()
	batch := &types.Delete{}
	batched := map[string]*Deletion{}
	for i, object := range objects {
		target := types.ObjectIdentifier{Key: s.fullKey(object.Key)}
		if conditional && object.ETag != "" {
			target.ETag = &object.ETag
		}
		_, duplicate := batched[*target.Key]
		if duplicate || !survivesXML(object.Key) {
			results[i] = s.deleteOne(ctx, target, sendBy)
			continue
		}
		batch.Objects = append(batch.Objects, target)
		batched[*target.Key] = &results[i]
	}
	if len(batched) > 0 {
		s.deleteBatch(ctx, batch, batched, sendBy)
	}
	for i, object := range objects {
		sentETag := conditional && object.ETag != ""
		if sentETag && errorCode(results[i].Err) == "NotImplemented" {
			// The caller's retry is sent without the condition.
			s.rejectsDeleteConditions.Store(true)
			results[i].Err = s.wrapError("delete", object.Key, transientError{results[i].Err})
			continue
		}
		err := s.classifyDeleteError(ctx, object.Key, results[i].Err)
		results[i].WasAbsent = err == nil && results[i].Err != nil
		results[i].Err = s.wrapError("delete", object.Key, err)
	}
	return results
}

// classifyDeleteError returns nil if err means that the key is absent, ErrChanged if the key has another ETag,
// and a transientError if a retry may succeed. It returns other errors unchanged.
func (s *s3Store) classifyDeleteError(ctx context.Context, key string, err error) error {
	switch errorCode(err) {
	case "NoSuchKey":
		return nil
	case "NotFound": // A 404 without a body may come from a proxy.
		return s.errorIfPresent(ctx, key, errors.New("the store answered 404, but the key is still there"))
	case "PreconditionFailed": // The condition also fails if a delete marker already hides the key.
		return s.errorIfPresent(ctx, key, ErrChanged)
	case "InternalError", "ServiceUnavailable", "ConditionalRequestConflict":
		return transientError{err}
	}
	return err
}

// errorIfPresent returns the given error if the key exists, and nil if it does not.
func (s *s3Store) errorIfPresent(ctx context.Context, key string, present error) error {
	if _, err := s.Stat(ctx, key); err != nil {
		return ignoreMissing(err)
	}
	return present
}

// survivesXML reports whether key can be sent in a batch request. The XML of such a request would turn a key
// with surrounding white space or with forbidden characters into a different key.
func survivesXML(key string) bool {
	forbidden := func(character rune) bool {
		return unicode.IsControl(character) || (character >= unicode.ReplacementChar && character <= 0xFFFF)
	}
	return key == strings.TrimSpace(key) && !strings.ContainsFunc(key, forbidden)
}

func (s *s3Store) deleteOne(ctx context.Context, target types.ObjectIdentifier, sendBy time.Time) Deletion {
	input := &s3.DeleteObjectInput{Bucket: &s.bucket, Key: target.Key, IfMatch: quoteETag(aws.ToString(target.ETag))}
	reply, err := s.client.DeleteObject(ctx, input, singleAttempt(sendBy))
	if err != nil {
		return Deletion{Err: err}
	}
	return Deletion{DeleteMarker: restorableMarker(reply.DeleteMarker, reply.VersionId)}
}

// restorableMarker returns the version ID of the delete marker that a delete created, or "" if it created none.
// It also returns "" for the marker "null" of a bucket with suspended versioning, because that marker replaces the data.
func restorableMarker(isMarker *bool, version *string) string {
	if !aws.ToBool(isMarker) || aws.ToString(version) == "null" {
		return ""
	}
	return aws.ToString(version)
}

// deleteBatch deletes keys in one request, and fills in the result for each key.
func (s *s3Store) deleteBatch(ctx context.Context, batch *types.Delete, results map[string]*Deletion, sendBy time.Time) {
	// Older stores require Content-MD5, which the SDK no longer sends by default.
	reply, err := s.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &s.bucket, Delete: batch},
		s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware), singleAttempt(sendBy))
	if errors.As(err, new(*smithy.DeserializationError)) {
		err = transientError{err}
	}
	for _, result := range results {
		result.Err = cmp.Or(err, error(errNoResult))
	}
	if err != nil {
		return
	}
	for _, deleted := range reply.Deleted {
		if result, ok := results[aws.ToString(deleted.Key)]; ok {
			*result = Deletion{DeleteMarker: restorableMarker(deleted.DeleteMarker, deleted.DeleteMarkerVersionId)}
		}
	}
	for _, failure := range reply.Errors {
		if result, ok := results[aws.ToString(failure.Key)]; ok {
			result.Err = &smithy.GenericAPIError{Code: aws.ToString(failure.Code), Message: aws.ToString(failure.Message)}
		}
	}
}

// Delete implements Store. It retries the keys that fail with a transient error.
func (s *s3Store) Delete(ctx context.Context, keys []string) []Deletion {
	results := make([]Deletion, len(keys))
	pending := make([]int, len(keys))
	for i := range pending {
		pending[i] = i
	}
	for attempt := 1; len(pending) > 0; attempt++ {
		objects := make([]Object, len(pending))
		for i, index := range pending {
			objects[i].Key = keys[index]
		}
		var toRetry []int
		var pause time.Duration
		for i, result := range s.DeleteUnchanged(ctx, objects, time.Time{}) {
			results[pending[i]] = result
			if delay, retry := RetryDelay(attempt, result.Err); retry {
				toRetry = append(toRetry, pending[i])
				pause = delay
			}
		}
		pending = toRetry
		if ctxutil.Sleep(ctx, pause) != nil {
			break
		}
	}
	return results
}
