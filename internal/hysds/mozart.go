package hysds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"scrubber/internal/endpoint"
)

// Mozart is a client of HySDS's job manager. It is safe for concurrent use.
type Mozart struct{ api *endpoint.API }

// NewMozart takes the URL of Mozart or of its REST API, with any credentials in it. It sends no request.
func NewMozart(rawURL, caFile string, skipVerify bool) (*Mozart, error) {
	transport, err := endpoint.NewTransport(caFile, skipVerify)
	if err != nil {
		return nil, fmt.Errorf("connect to Mozart: %w", err)
	}
	api, err := endpoint.NewAPI(rawURL, transport)
	if err != nil {
		return nil, fmt.Errorf("the Mozart URL: %w", err)
	}
	return &Mozart{api}, nil
}

// JobStatus is where a job stands.
type JobStatus string

// The statuses of a job.
const (
	// JobUnknown is a job that Mozart has not indexed yet, or has forgotten.
	JobUnknown   JobStatus = "unknown"
	JobQueued    JobStatus = "job-queued"
	JobStarted   JobStatus = "job-started"
	JobCompleted JobStatus = "job-completed"
	JobFailed    JobStatus = "job-failed"
	JobOffline   JobStatus = "job-offline"
	JobRevoked   JobStatus = "job-revoked"
	JobDeduped   JobStatus = "job-deduped"
)

// Active reports whether the job may still write. So it may, in a status that is new to us.
func (s JobStatus) Active() bool {
	switch s {
	case JobUnknown, JobCompleted, JobFailed, JobOffline, JobRevoked, JobDeduped:
		return false
	}
	return true
}

// Status asks for a job by its payload ID. Only Mozart's own "not found" is JobUnknown: a 404 from a wrong URL is an error.
func (m *Mozart) Status(ctx context.Context, payloadID string) (JobStatus, error) {
	reply, err := m.api.Get(ctx, "job/status", url.Values{"id": {payloadID}})
	if refusal, ok := errors.AsType[*endpoint.StatusError](err); ok && refusal.FromService && refusal.Code == http.StatusNotFound {
		return JobUnknown, nil
	}
	if err == nil && reply.Status == "" {
		err = errors.New("the reply has no status")
	}
	if err != nil {
		return "", fmt.Errorf("ask Mozart about job %q: %w", payloadID, err)
	}
	return JobStatus(endpoint.Excerpt(reply.Status)), nil
}

// Messages returns what an ended job left in _alt_msg.txt or, if it failed, in _alt_error.txt.
func (m *Mozart) Messages(ctx context.Context, payloadID string) ([]string, error) {
	var info struct {
		Lines []string `json:"msg"`
		Error string   `json:"error"`
	}
	reply, err := m.api.Get(ctx, "job/info", url.Values{"id": {payloadID}})
	if err == nil {
		err = json.Unmarshal(reply.Result, &info)
	}
	if err != nil {
		return nil, fmt.Errorf("ask Mozart about job %q: %w", payloadID, err)
	}
	var messages []string
	for _, line := range append(info.Lines, info.Error) {
		if line = endpoint.Excerpt(line); line != "" {
			messages = append(messages, line)
		}
	}
	return messages, nil
}

// Submission is a job to run.
type Submission struct {
	// Type is job-NAME:VERSION.
	Type, Queue, Name string
	Priority          int
	Tags              []string
	// Params are sent as text, or as a list where there are several values.
	Params map[string][]string
}

// Submit queues a job and returns its payload ID. It is never retried, since that could run the job twice.
func (m *Mozart) Submit(ctx context.Context, job Submission) (payloadID string, err error) {
	fields := map[string]any{}
	for name, values := range job.Params {
		if fields[name] = values; len(values) == 1 {
			fields[name] = values[0]
		}
	}
	tags, tagsErr := json.Marshal(append([]string{}, job.Tags...))
	params, paramsErr := json.Marshal(fields)
	if err := errors.Join(tagsErr, paramsErr); err != nil {
		return "", err
	}
	reply, err := m.api.PostForm(ctx, "job/submit", url.Values{
		"type": {job.Type}, "queue": {job.Queue}, "name": {job.Name}, "priority": {strconv.Itoa(job.Priority)},
		"tags": {string(tags)}, "params": {string(params)},
		// Mozart would take today's job for a duplicate of yesterday's.
		"enable_dedup": {"false"},
	})
	if err == nil && (json.Unmarshal(reply.Result, &payloadID) != nil || payloadID == "") {
		err = errors.New("the reply has no job ID")
	}
	if err != nil {
		return "", fmt.Errorf("submit %s to Mozart: %w", job.Type, err)
	}
	return endpoint.Excerpt(payloadID), nil
}
