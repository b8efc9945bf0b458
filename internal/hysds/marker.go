package hysds

import (
	"encoding/json"
	"fmt"
)

// Marker is what an Osaka lock or a _publish.context.json says about its writer.
type Marker struct {
	// Host and Error come from a lock, which Osaka leaves behind with the error if an upload fails.
	Host  string `json:"hostname,omitempty"`
	Error string `json:"error,omitempty"`
	// PayloadID is the publishing job's id in Mozart.
	PayloadID string `json:"payload_id,omitempty"`
}

// ParseMarker reads either kind of marker.
func ParseMarker(text []byte) (Marker, error) {
	var marker Marker
	if err := json.Unmarshal(text, &marker); err != nil {
		return marker, fmt.Errorf("the marker is not the JSON that HySDS writes: %w", err)
	}
	return marker, nil
}
