package store

import (
	"time"

	"scrubber/s3scan"
)

var retryer = s3scan.NewRetryer()

// transientError marks an error as worth a retry, although the SDK would not retry it.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func (transientError) RetryableError() bool { return true }

// RetryDelay returns how long to wait before retrying a failed attempt, or false if it should not be retried.
// Attempts are counted from 1. Callers of DeleteUnchanged and Abort, which do not retry by themselves,
// use it to get the same policy as all other requests.
func RetryDelay(attempt int, err error) (time.Duration, bool) {
	if err == nil || attempt >= retryer.MaxAttempts() || !retryer.IsErrorRetryable(err) {
		return 0, false
	}
	delay, err := retryer.RetryDelay(attempt, err)
	return delay, err == nil
}
