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

type serverClock struct {
	skew atomic.Int64
}

func (c *serverClock) read(reply *smithyhttp.Response) {
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		// The header is cut to whole seconds; without the extra one a correct clock would seem to lag.
		c.skew.Store(int64(time.Until(date.Add(time.Second))))
	}
}

func observe(requests *Requests, clock *serverClock) func(*s3.Options) {
	return afterEachAttempt("Observe", func(ctx context.Context, reply *smithyhttp.Response) {
		requests.add(middleware.GetOperationName(ctx))
		if reply != nil {
			clock.read(reply)
		}
	})
}

// afterEachAttempt calls see for every HTTP request that the SDK sends. The reply is nil if none came.
func afterEachAttempt(name string, see func(context.Context, *smithyhttp.Response)) func(*s3.Options) {
	step := middleware.DeserializeMiddlewareFunc(name, func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		reply, _ := out.RawResponse.(*smithyhttp.Response)
		see(ctx, reply)
		return out, metadata, err
	})
	return s3.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(step, middleware.After)
	})
}
