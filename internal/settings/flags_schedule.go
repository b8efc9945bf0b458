package settings

import (
	"github.com/spf13/pflag"

	"scrubber/config"
)

func (s *Settings) scheduleFlags() *pflag.FlagSet {
	c := &s.values.Schedule
	flags := s.newGroup("schedule")
	flags.StringVar(&c.Cron, "cron", c.Cron, "when to run: a cron `expression`, @daily or @every 12h")
	flags.StringVar(&c.TimeZone, "timezone", c.TimeZone, "time `zone` of --cron, such as America/Los_Angeles or Local")
	flags.StringVar(&c.Listen, "listen", "", "serve /healthz and /metrics on this `address`, such as :9464")
	flags.BoolVar(&c.Submit, "submit", false, "send each run to Mozart and wait for it, instead of running here")
	flags.BoolVar(&c.Now, "now", false, "also run once at the start")
	flags.Var((*duration)(&c.TimeLimit), "time-limit", "stop a run here that takes longer than this; 0 for never")
	mark(flags, notInherited, "cron", "timezone", "listen", "submit", "now", "time-limit")
	return flags
}

// SetSchedule replaces the schedule section. A running schedule keeps the one that it started with.
func (s *Settings) SetSchedule(schedule config.Schedule) { s.values.Schedule = schedule }

// PublishByDefault turns publish on, unless a source has set it.
func (s *Settings) PublishByDefault() error { return s.setIfUnset("publish", "true") }
