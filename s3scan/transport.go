package s3scan

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

const (
	idleConnections = 512
	connectTimeout  = 5 * time.Second
	// stallTimeout is how long a connection may move no byte in either direction.
	stallTimeout = 60 * time.Second

	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// S3 needs a while to scale after SlowDown. Other faults pass at once or not at all.
	throttledAttempts = 14
	faultAttempts     = 6
	timeoutAttempts   = 3
)

// NewRetryer returns the rules by which a client tries a request again.
func NewRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = throttledAttempts
		o.Backoff = retry.BackoffDelayerFunc(backoff)
		// The SDK's token bucket would fail a long listing that meets a steady trickle of SlowDown.
		o.RateLimiter = ratelimit.None
	})
}

func backoff(attempt int, err error) (time.Duration, error) {
	timedOut := retry.IsErrorTimeouts(retry.DefaultTimeouts).IsErrorTimeout(err).Bool()
	if timedOut && attempt >= timeoutAttempts || !isThrottle(err) && attempt >= faultAttempts {
		return 0, err
	}
	ceiling := min(firstBackoff<<attempt, maxBackoff)
	return ceiling/2 + rand.N(ceiling/2), nil
}

func isThrottle(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

func tuneTransport(stall time.Duration) func(*http.Transport) {
	return func(transport *http.Transport) {
		transport.MaxIdleConns, transport.MaxIdleConnsPerHost = idleConnections, idleConnections
		transport.IdleConnTimeout = stall / 2
		dialer := net.Dialer{Timeout: connectTimeout}
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, stall}, nil
		}
	}
}

// watchedConn fails once it stalls. The SDK's read timeout would also cut off a long, healthy upload.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(buffer []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}

func (c watchedConn) Write(buffer []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Write(buffer)
}
