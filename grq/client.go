// Package grq reads and writes GRQ, HySDS's dataset catalog on Elasticsearch or OpenSearch.
//
// A document's absence can authorise a delete, so every read is complete or an error.
package grq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"

	"scrubber/internal/endpoint"
)

// Config says where GRQ is and how to sign in.
type Config struct {
	// URLs are nodes of one cluster.
	URLs []string
	// Indices are names of indices or aliases, or patterns with *.
	Indices []string
	// CAFile holds PEM certificates to trust besides the system's.
	CAFile string
	// At most one of APIKey, Username and SigV4 may be set. Without any, the credentials are
	// those in a URL, else those in ~/.netrc-os, else none.
	APIKey, Username, Password string
	// Region is for SigV4. The default is the one in the host's name, else AWS's own default.
	Region            string
	SigV4, SkipVerify bool
}

// Client is safe for concurrent use.
type Client struct {
	// repeatable retries, on the next node if there is one. once repeats only a request that never left.
	repeatable, once *elastictransport.Client
	signer           *signer
	names            []string
	// where names the cluster in errors.
	where string
}

const (
	retries = 3
	// noStatus stands for an empty list of statuses, which the transport would take for its default.
	noStatus = -1
)

// New checks the configuration. It sends no request.
func New(ctx context.Context, config Config) (*Client, error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("no GRQ URL is set")
	}
	names, err := indexNames(config.Indices)
	if err != nil {
		return nil, err
	}
	var addresses []endpoint.Address
	var nodes []*url.URL
	var printable []string
	for _, text := range config.URLs {
		address, err := endpoint.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("GRQ URL: %w", err)
		}
		addresses, nodes, printable = append(addresses, address), append(nodes, address.URL), append(printable, address.URL.String())
	}
	client := &Client{names: names, where: strings.Join(printable, ", ")}
	if client.signer, err = newSigner(ctx, config, addresses); err != nil {
		return nil, err
	}

	connect := func(mayRetry func(error) bool, statuses ...int) (*elastictransport.Client, error) {
		return elastictransport.NewClient(
			elastictransport.WithURLs(nodes...),
			elastictransport.WithTransport(client.signer),
			elastictransport.WithUserAgent("scrubber"),
			elastictransport.WithRetry(retries+len(nodes)-1, statuses...),
			elastictransport.WithRetryOnError(func(_ *http.Request, err error) bool { return mayRetry(err) }),
			elastictransport.WithRetryBackoff(func(attempt int) time.Duration { return 50 * time.Millisecond << min(attempt, 6) }),
		)
	}
	client.repeatable, err = connect(func(err error) bool { return !endpoint.IsUntrusted(err) },
		http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
	if err != nil {
		return nil, err
	}
	if client.once, err = connect(neverSent, noStatus); err != nil {
		return nil, err
	}
	return client, nil
}

func neverSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// Requests counts the requests sent so far, retries included.
func (c *Client) Requests() int64 { return c.signer.requests.Load() }
