package config

import (
	"time"

	"github.com/spf13/pflag"
)

// ScheduleFlags is the group of settings for running on a schedule.
const ScheduleFlags = "schedule"

// Schedule says when to run.
type Schedule struct {
	Cron      string
	TimeZone  string
	Listen    string
	Submit    bool
	Now       bool
	TimeLimit time.Duration
}

func (s *Schedule) define(flags *pflag.FlagSet) {
	flags.StringVar(&s.Cron, "cron", "0 3 * * *", "when to run: a cron `expression`, @daily or @every 12h")
	flags.StringVar(&s.TimeZone, "timezone", "UTC", "time `zone` of --cron, such as America/Los_Angeles or Local")
	flags.StringVar(&s.Listen, "listen", "", "serve /healthz and /metrics on this `address`, such as :9464")
	flags.BoolVar(&s.Submit, "submit", false, "send each run to Mozart and wait for it, instead of running here")
	flags.BoolVar(&s.Now, "now", false, "also run once at the start")
	flags.Var(newDuration(&s.TimeLimit, 20*time.Hour), "time-limit", "stop a run here that takes longer than this; 0 for never")
	mark(flags, perRun, "cron", "timezone", "listen", "submit", "now", "time-limit")
}
