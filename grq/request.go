package grq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"scrubber/internal/display"
	"scrubber/internal/endpoint"
)

const (
	requestTimeout = 5 * time.Minute
	maxReply       = 512 << 20
)

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// call sends a request and decodes the reply. Every status but success is an error, 404 included.
func (c *Client) call(ctx context.Context, transport esapi.Transport, request esapi.Request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.Do(ctx, transport)
	if endpoint.IsUntrusted(err) {
		return fmt.Errorf("%w; name the authority that signed it with --grq-ca", err)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()

	body, _ := replyBuffers.Get().(*bytes.Buffer)
	defer replyBuffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(io.LimitReader(response.Body, maxReply+1)); err != nil {
		return fmt.Errorf("the reply broke off: %w", err)
	}
	if body.Len() > maxReply {
		return fmt.Errorf("the reply is larger than the limit of %s", display.Size(maxReply))
	}
	if response.IsError() {
		return newStatusError(response.StatusCode, body.Bytes())
	}
	// Unlike encoding/json, this decoder matches names exactly, and it is nearly twice as fast.
	if err := json.Unmarshal(body.Bytes(), reply); err != nil {
		return fmt.Errorf("the reply is not what Elasticsearch or OpenSearch would send: %w", err)
	}
	return nil
}

func jsonBody(request any) io.Reader {
	// Requests hold only strings and numbers. No document has an ID that is not UTF-8, so repairing one loses nothing.
	body, _ := json.Marshal(request, jsontext.AllowInvalidUTF8(true))
	return bytes.NewReader(body)
}

// cause is the server's account of a failure.
type cause struct {
	Type   string `json:"type"`
	Reason string `json:"reason"`
}

func (c cause) String() string { return endpoint.Excerpt(c.Type + ": " + c.Reason) }

type statusError struct {
	status  int
	kind    string
	message string
}

func newStatusError(status int, body []byte) error {
	var reply struct {
		Error struct {
			cause
			Roots []cause `json:"root_cause"`
		} `json:"error"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Error.Type == "" {
		return &statusError{status: status, message: endpoint.Excerpt(string(body))}
	}
	root := append(reply.Error.Roots, reply.Error.cause)[0]
	return &statusError{status: status, kind: reply.Error.Type, message: root.String()}
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%d %s", e.status, http.StatusText(e.status))
	if e.message != "" {
		text += " (" + e.message + ")"
	}
	switch e.status {
	case http.StatusUnauthorized:
		text += "; check the credentials: a username and password, ~/.netrc-os, an API key or SigV4"
	case http.StatusForbidden:
		text += "; the role needs the cluster's monitor privilege, and read on every GRQ index"
	}
	return text
}

func isKind(err error, kind string) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && failure.kind == kind
}
