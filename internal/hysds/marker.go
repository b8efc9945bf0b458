package hysds

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Marker is what an Osaka lock or a _publish.context.json says about its writer.
type Marker struct {
	// Host and Error come from a lock, which Osaka leaves behind with the error if an upload fails.
	Host  string `json:"hostname,omitempty"`
	Error string `json:"error,omitempty"`
	// PayloadID is the publishing job's id in Mozart.
	PayloadID string `json:"payload_id,omitempty"`
	// TaskID names one attempt at that job.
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

// ParseProductContext returns the task that an ID.context.json names as its product's maker, or "".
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

// TaskOf returns the ID in task_id:ID, or "" for any other text.
func TaskOf(generatedBy string) string {
	if task, isTask := strings.CutPrefix(generatedBy, "task_id:"); isTask {
		return strings.TrimSpace(task)
	}
	return ""
}
