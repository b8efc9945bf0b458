package hysds

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Marker is the content of an Osaka lock or a _publish.context.json. It identifies the job that writes a dataset.
type Marker struct {
	// Host and Error come from a lock. If an upload fails, Osaka writes the error into the lock and leaves it in place.
	Host  string `json:"hostname,omitempty"`
	Error string `json:"error,omitempty"`
	// PayloadID is the publishing job's id in Mozart.
	PayloadID string `json:"payload_id,omitempty"`
	// TaskID identifies one attempt of that job.
	TaskID string `json:"task_id,omitempty"`
}

// ParseMarker reads either kind of marker.
func ParseMarker(text []byte) (Marker, error) {
	var marker Marker
	if err := json.Unmarshal(text, &marker); err != nil {
		return marker, fmt.Errorf("the marker is not the JSON that HySDS writes: %w", err)
	}
	marker.TaskID = strings.TrimSpace(marker.TaskID)
	return marker, nil
}

// ParseProductContext returns the ID of the task that generated a product, from its ID.context.json, or "".
func ParseProductContext(text []byte) (task string, err error) {
	var context struct {
		Provenance struct {
			GeneratedBy string `json:"wasGeneratedBy"`
		} `json:"_prov"`
	}
	if err := json.Unmarshal(text, &context); err != nil {
		return "", fmt.Errorf("the context is not the JSON that HySDS writes: %w", err)
	}
	return TaskOf(context.Provenance.GeneratedBy), nil
}

// TaskOf returns the ID in a provenance value of the form task_id:ID, or "" for any other text.
func TaskOf(generatedBy string) string {
	if task, isTask := strings.CutPrefix(generatedBy, "task_id:"); isTask {
		return strings.TrimSpace(task)
	}
	return ""
}
