package iceberg

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	readAttempts = 6
	// longestRetryAfter, in seconds, keeps all attempts within catalogTimeout.
	longestRetryAfter = 20
)

// busyStatuses include 400, with which AWS throttles.
var busyStatuses = []int{
	http.StatusBadRequest, http.StatusTooManyRequests,
	http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// retryReads repeats a read that a REST catalog is too busy for. A commit or a drop is never sent twice.
type retryReads struct{ http.RoundTripper }

func (r retryReads) RoundTrip(request *http.Request) (*http.Response, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = 200*time.Millisecond, 2
	attempt := 0
	return backoff.Retry(request.Context(), func() (*http.Response, error) {
		attempt++
		reply, err := r.RoundTripper.RoundTrip(request)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		if request.Method != http.MethodGet || attempt == readAttempts || !slices.Contains(busyStatuses, reply.StatusCode) {
			return reply, nil
		}
		_ = reply.Body.Close()
		if seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After")); seconds > 0 {
			return nil, backoff.RetryAfter(min(seconds, longestRetryAfter))
		}
		return nil, errors.New(reply.Status)
	}, backoff.WithBackOff(pauses))
}
