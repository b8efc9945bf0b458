package s3scan

import (
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

const (
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// After SlowDown, S3 needs some time to scale up. Other faults either clear quickly or not at all.
	throttledAttempts = 14
	faultAttempts     = 6
	timeoutAttempts   = 3
)

// NewRetryer returns the retry policy that [NewClient] uses. It retries SlowDown for up to about a minute,
// a timeout twice, and other transient faults for about a second.
func NewRetryer() aws.Retryer {
	return retry.NewStandard(func(options *retry.StandardOptions) {
		options.MaxAttempts = throttledAttempts
		options.Backoff = retry.BackoffDelayerFunc(backoff)
		// The SDK's retry quota would run out in a long listing in which a few requests keep getting SlowDown.
		options.RateLimiter = ratelimit.None
	})
}

// backoff returns the delay before the next attempt, or err itself if no attempts are left for that kind of error.
func backoff(attempt int, err error) (time.Duration, error) {
	if isTimeout(err) && attempt >= timeoutAttempts {
		return 0, err
	}
	if !isThrottle(err) && attempt >= faultAttempts {
		return 0, err
	}
	ceiling := min(firstBackoff<<attempt, maxBackoff)
	return ceiling/2 + rand.N(ceiling/2), nil
}

func isTimeout(err error) bool {
	return retry.IsErrorTimeouts(retry.DefaultTimeouts).IsErrorTimeout(err).Bool()
}

func isThrottle(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}
