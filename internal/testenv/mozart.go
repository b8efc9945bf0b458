package testenv

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mozart stands in for the REST API of HySDS's job manager. It records jobs, but does not run them. Serve it with [Serve].
type Mozart struct {
	routes *http.ServeMux

	mutex    sync.Mutex
	jobTypes []string
	jobs     []MozartJob
	statuses map[string]string
	messages map[string][]string
}

// MozartJob is a submission that Mozart accepted.
type MozartJob struct {
	ID, Type, Queue, Name string
	Priority              int
	Tags                  []string
	Params                map[string]json.RawMessage

	// dedupKey is equal for jobs that Mozart considers duplicates.
	dedupKey string
}

// NewMozart returns a Mozart that accepts the given job types.
func NewMozart(jobTypes ...string) *Mozart {
	m := &Mozart{
		routes:   http.NewServeMux(),
		jobTypes: jobTypes,
		statuses: map[string]string{},
		messages: map[string][]string{},
	}
	for _, api := range []string{"/api/v0.1", "/api/v0.2"} {
		m.routes.HandleFunc("POST "+api+"/job/submit", m.submit)
		m.routes.HandleFunc("GET "+api+"/job/status", m.status)
		m.routes.HandleFunc("GET "+api+"/job/info", m.info)
	}
	return m
}

func (m *Mozart) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.routes.ServeHTTP(w, r)
}

// Jobs returns the submissions so far.
func (m *Mozart) Jobs() []MozartJob {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Clone(m.jobs)
}

// SetStatus sets a job's status, such as "job-started", and its messages. The job need not have been submitted.
// The empty status makes the job unknown.
func (m *Mozart) SetStatus(payloadID, status string, messages ...string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.statuses[payloadID] = status
	m.messages[payloadID] = messages
}

func (m *Mozart) submit(w http.ResponseWriter, r *http.Request) {
	job := MozartJob{
		ID:       fmt.Sprintf("00000000-0000-4000-8000-%012d", len(m.jobs)+1),
		Type:     r.FormValue("type"),
		Queue:    r.FormValue("queue"),
		Name:     r.FormValue("name"),
		dedupKey: r.FormValue("type") + r.FormValue("params"),
	}
	deduplicate := strings.ToLower(cmp.Or(r.FormValue("enable_dedup"), "true"))
	var err error
	job.Priority, err = strconv.Atoi(cmp.Or(r.FormValue("priority"), "0"))

	var problem string
	switch {
	case err != nil || deduplicate != "true" && deduplicate != "false":
		problem = "Invalid value for priority or enable_dedup"
	case json.Unmarshal([]byte(cmp.Or(r.FormValue("tags"), "[]")), &job.Tags) != nil:
		problem = "Failed to parse input tags"
	case json.Unmarshal([]byte(cmp.Or(r.FormValue("params"), "{}")), &job.Params) != nil:
		problem = "Failed to parse input params"
	case job.Queue == "":
		problem = "'queue' must be supplied in request"
	case !slices.Contains(m.jobTypes, job.Type):
		problem = "NotFoundError(404, job_specs, " + job.Type + ")"
	}
	if problem != "" {
		writeAPIError(w, http.StatusInternalServerError, "Failed to submit job. "+problem)
		return
	}

	m.statuses[job.ID] = "job-queued"
	isDuplicate := func(earlier MozartJob) bool { return earlier.dedupKey == job.dedupKey }
	if deduplicate == "true" && slices.ContainsFunc(m.jobs, isDuplicate) {
		m.statuses[job.ID] = "job-deduped"
	}
	m.jobs = append(m.jobs, job)
	writeJSON(w, http.StatusOK, jsonObject{"success": true, "message": "", "result": job.ID, "tags": job.Tags})
}

func (m *Mozart) status(w http.ResponseWriter, r *http.Request) {
	id := r.FormValue("id")
	if m.statuses[id] == "" {
		writeAPIError(w, http.StatusNotFound, "job status not found: "+id)
		return
	}
	writeJSON(w, http.StatusOK, jsonObject{"success": true, "message": "", "status": m.statuses[id]})
}

func (m *Mozart) info(w http.ResponseWriter, r *http.Request) {
	id := r.FormValue("id")
	result := jsonObject{"payload_id": id, "status": m.statuses[id], "msg": m.messages[id]}
	switch m.statuses[id] {
	case "":
		writeAPIError(w, http.StatusNotFound, "job info not found: "+id)
		return
	case "job-failed":
		result["msg"] = nil
		result["error"] = strings.Join(m.messages[id], "")
	}
	writeJSON(w, http.StatusOK, jsonObject{"success": true, "message": "", "result": result})
}
