package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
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

var errUnanswered = transientError{errors.New("the store's reply does not say whether this key was deleted")}

// once makes a request a single try that is not sent after sendBy, unless that is zero.
// Unlike a deadline it lets a request that is under way finish, so that its outcome is known.
func once(sendBy time.Time) func(*s3.Options) {
	check := middleware.FinalizeMiddlewareFunc("SendBy", func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if !sendBy.IsZero() && time.Now().After(sendBy) {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, transientError{errors.New("the store was too slow, and the last look is too old")}
		}
		return next.HandleFinalize(ctx, in)
	})
	return func(o *s3.Options) {
		o.Retryer = aws.NopRetryer{}
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error { return stack.Finalize.Add(check, middleware.After) })
	}
}

// DeleteUnchanged implements Store. It never names a version, so a versioned bucket only hides the keys.
func (s *s3Store) DeleteUnchanged(ctx context.Context, objects []Object, sendBy time.Time) []Deletion {
	results := make([]Deletion, len(objects))
	conditional := !s.rejectsDeleteConditions.Load()
	batch, batched := &types.Delete{}, map[string]*Deletion{}
	for i, object := range objects {
		target := types.ObjectIdentifier{Key: aws.String(s.prefix + object.Key)}
		if conditional && object.ETag != "" {
			target.ETag = &object.ETag
		}
		if _, twice := batched[*target.Key]; twice || !survivesXML(object.Key) {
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
		err := s.explainDelete(ctx, object, results[i].Err, conditional)
		results[i].WasAbsent = err == nil && results[i].Err != nil
		results[i].Err = s.wrapError("delete", object.Key, err)
	}
	return results
}

func (s *s3Store) explainDelete(ctx context.Context, object Object, err error, conditional bool) error {
	switch errorCode(err) {
	case "NoSuchKey":
		return nil
	case "NotFound": // A 404 without a body may be a proxy's.
		return s.ifPresent(ctx, object.Key, errors.New("the store answered 404, but the key is still there"))
	case "PreconditionFailed": // A key that a delete marker hides fails the condition too.
		return s.ifPresent(ctx, object.Key, ErrChanged)
	case "NotImplemented":
		if conditional && object.ETag != "" {
			s.rejectsDeleteConditions.Store(true)
			return transientError{err}
		}
	case "InternalError", "ServiceUnavailable", "ConditionalRequestConflict":
		return transientError{err}
	}
	return err
}

// ifPresent returns the given error if the key exists, and nil if it does not.
func (s *s3Store) ifPresent(ctx context.Context, key string, present error) error {
	if _, err := s.Stat(ctx, key); err != nil {
		return ignoreMissing(err)
	}
	return present
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// survivesXML is false for keys that a batch request would turn into other keys.
func survivesXML(key string) bool {
	return key == strings.TrimSpace(key) && !strings.ContainsFunc(key, func(r rune) bool {
		return unicode.IsControl(r) || r >= unicode.ReplacementChar && r <= 0xFFFF
	})
}

func (s *s3Store) deleteOne(ctx context.Context, target types.ObjectIdentifier, sendBy time.Time) Deletion {
	reply, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: target.Key, IfMatch: quoted(aws.ToString(target.ETag))}, once(sendBy))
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

// deleteBatch records a result for each key of the batch.
func (s *s3Store) deleteBatch(ctx context.Context, batch *types.Delete, results map[string]*Deletion, sendBy time.Time) {
	// Older stores insist on Content-MD5, which the SDK no longer sends by itself.
	reply, err := s.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &s.bucket, Delete: batch},
		s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware), once(sendBy))
	if errors.As(err, new(*smithy.DeserializationError)) {
		err = transientError{err}
	}
	for _, result := range results {
		result.Err = cmp.Or(err, error(errUnanswered))
	}
	if err != nil {
		return
	}
	for _, deleted := range reply.Deleted {
		if result, ok := results[aws.ToString(deleted.Key)]; ok {
			*result = Deletion{Marker: hidingMarker(deleted.DeleteMarker, deleted.DeleteMarkerVersionId)}
		}
	}
	for _, failure := range reply.Errors {
		if result, ok := results[aws.ToString(failure.Key)]; ok {
			result.Err = &smithy.GenericAPIError{Code: aws.ToString(failure.Code), Message: aws.ToString(failure.Message)}
		}
	}
}

// Delete implements Store.
func (s *s3Store) Delete(ctx context.Context, keys []string) []Deletion {
	results := make([]Deletion, len(keys))
	pending := make([]int, len(keys))
	for i := range pending {
		pending[i] = i
	}
	for attempt := 1; len(pending) > 0; attempt++ {
		objects := make([]Object, len(pending))
		for i, at := range pending {
			objects[i].Key = keys[at]
		}
		var again []int
		var pause time.Duration
		for i, result := range s.DeleteUnchanged(ctx, objects, time.Time{}) {
			results[pending[i]] = result
			if delay, retry := RetryDelay(attempt, result.Err); retry {
				again, pause = append(again, pending[i]), delay
			}
		}
		if pending = again; ctxutil.Sleep(ctx, pause) != nil {
			break
		}
	}
	return results
}
