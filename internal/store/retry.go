package store

import (
	"time"

	"scrubber/s3scan"
)

var retryer = s3scan.NewRetryer()

// transientError is a failure that the SDK would not try again, but that may pass.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func (transientError) RetryableError() bool { return true }

// RetryDelay says whether to try again after a failed attempt, counted from 1, and how long to wait first.
// It gives a single try, such as DeleteUnchanged, the patience that other requests have.
func RetryDelay(attempt int, err error) (time.Duration, bool) {
	if err == nil || attempt >= retryer.MaxAttempts() || !retryer.IsErrorRetryable(err) {
		return 0, false
	}
	delay, err := retryer.RetryDelay(attempt, err)
	return delay, err == nil
}
