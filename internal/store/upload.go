package store

import "time"

// Upload is an unfinished multipart upload. It is billed, yet no listing shows it.
type Upload struct {
	Key     string    `json:"key"`
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Touched is the later of its start and its last part.
	Touched time.Time `json:"touched"`
	Bytes   int64     `json:"bytes"`
}
