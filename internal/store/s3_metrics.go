package store

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Requests counts S3 requests by operation, retries included.
type Requests struct {
	mu     sync.Mutex
	counts map[string]int64
}

// Counts returns the requests made so far.
func (r *Requests) Counts() map[string]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}

func (r *Requests) add(operation string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[string]int64{}
	}
	r.counts[operation]++
}

// serverClock tracks how far the server's clock is ahead of the local clock.
type serverClock struct {
	skew atomic.Int64
}

func (c *serverClock) update(reply *smithyhttp.Response) {
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		// The header is rounded down to a second. Without the added second, a correct server clock would seem to lag.
		c.skew.Store(int64(time.Until(date.Add(time.Second))))
	}
}

// recordMetrics returns a client option that counts every request, and reads the server's time from every reply.
func recordMetrics(requests *Requests, clock *serverClock) func(*s3.Options) {
	return afterEachAttempt("Observe", func(ctx context.Context, reply *smithyhttp.Response) {
		requests.add(middleware.GetOperationName(ctx))
		if reply != nil {
			clock.update(reply)
		}
	})
}

// afterEachAttempt returns a client option that calls observe after every HTTP request, including retries.
// The reply is nil if the request got none.
func afterEachAttempt(name string, observe func(context.Context, *smithyhttp.Response)) func(*s3.Options) {
	step := middleware.DeserializeMiddlewareFunc(name, func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		reply, _ := out.RawResponse.(*smithyhttp.Response)
		observe(ctx, reply)
		return out, metadata, err
	})
	return s3.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(step, middleware.After)
	})
}
