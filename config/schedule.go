package config

import "time"

// Schedule is the settings of scrubber schedule.
type Schedule struct {
	Cron     string
	TimeZone string
	// Listen, if set, is the address that serves /healthz and /metrics.
	Listen string
	// Submit sends each run to Mozart instead of running it in this process.
	Submit bool
	// Now adds a run at the start.
	Now bool
	// TimeLimit stops a run in this process that takes longer. Zero means no limit.
	TimeLimit time.Duration
}
