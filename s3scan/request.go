package s3scan

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	pageSize = 1000
	// maxReplyBytes is several times a full page of the longest keys, escaped.
	maxReplyBytes = 32 << 20
)

// request asks for the keys with a prefix that sort after a given one.
type request struct {
	prefix, after string
	// token, if set, goes on from an earlier reply, whose last key is after.
	token string
	limit int32
}

func send(ctx context.Context, client *s3.Client, bucket string, r request) (reply, error) {
	input := &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &r.prefix, MaxKeys: &r.limit, EncodingType: types.EncodingTypeUrl}
	if r.token != "" {
		input.ContinuationToken = &r.token
	} else if r.after != "" && r.after >= r.prefix {
		input.StartAfter = &r.after
	}
	var reader replyReader
	if _, err := client.ListObjectsV2(ctx, input, s3.WithAPIOptions(reader.install)); err != nil {
		return reply{}, explain(err, bucket)
	}
	return reader.reply, nil
}

// check makes sure that the reply answers the request.
func (r request) check(answer reply) error {
	previous := r.after
	for _, o := range answer.objects {
		if !(Range{Prefix: r.prefix}).Contains(o.Key) {
			return fmt.Errorf("the store lists %q when asked for keys that start with %q", o.Key, r.prefix)
		}
		if o.Key <= previous {
			return fmt.Errorf("the store lists %q after %q: only stores that list keys in byte order can be scanned", o.Key, previous)
		}
		previous = o.Key
	}
	return nil
}

// replyReader takes the body of a successful reply away from the SDK, whose decoder is the bottleneck of a
// listing and reads an empty body as an empty bucket. The SDK still signs, retries and reads errors.
type replyReader struct {
	reply reply
}

func (r *replyReader) install(stack *middleware.Stack) error {
	return stack.Deserialize.Insert(r, "OperationDeserializer", middleware.After)
}

func (*replyReader) ID() string { return "s3scan.replyReader" }

func (r *replyReader) HandleDeserialize(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
	middleware.DeserializeOutput, middleware.Metadata, error,
) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	response, ok := out.RawResponse.(*smithyhttp.Response)
	if err != nil || !ok || response.StatusCode >= http.StatusMultipleChoices {
		return out, metadata, err
	}
	r.reply, err = decodeReply(io.LimitReader(response.Body, maxReplyBytes))
	_ = response.Body.Close()
	response.Body = http.NoBody
	r.reply.fromMinIO = isMinIO(response.Header)
	if err != nil {
		err = brokenReplyError{err}
	}
	return out, metadata, err
}

// brokenReplyError is worth a retry: S3 may break off a reply after it has sent 200 OK.
type brokenReplyError struct{ cause error }

func (e brokenReplyError) Error() string      { return "broken list reply: " + e.cause.Error() }
func (e brokenReplyError) Unwrap() error      { return e.cause }
func (brokenReplyError) RetryableError() bool { return true }
