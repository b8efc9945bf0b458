// Package doctor tries what a run needs, and gives each failure with its fix.
package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"scrubber/internal/config"
	"scrubber/job"
)

// checkTimeout bounds the checks of one server, so that one that hangs does not hide the others.
const checkTimeout = time.Minute

// Health is the outcome of a check.
type Health string

// Only Failed stands in the way of a run with the same settings.
const (
	Passed  Health = "ok"
	Warned  Health = "warn"
	Failed  Health = "fail"
	Skipped Health = "skipped"
)

// Check is one thing that Run tried.
type Check struct {
	Name   string `json:"name"`
	Health Health `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// SettingsCheck names the check without which no other is made.
const SettingsCheck = "settings"

type doctor struct {
	*job.Setup
	// Surveyor is that of the bucket being checked.
	Surveyor *job.BucketSurvey
	Config   *config.Config
	tell     func(Check)
}

// Run tries what a run with these settings needs, and tells of each check as it ends.
// It writes and deletes only a key of its own under .scrubber/.
func Run(ctx context.Context, request job.Request, tell func(Check)) {
	d := &doctor{Config: request.Config, tell: tell}
	if !d.checkSettings(ctx, request) {
		return
	}
	var searched bool
	for i, surveyor := range d.Surveyors {
		d.Surveyor = surveyor
		d.checkLayout()
		listed := d.checkBucket(ctx)
		if i == 0 {
			searched = d.checkGRQ(ctx)
			d.checkMozart(ctx)
		}
		if listed && searched {
			d.checkAcquaintance(ctx)
		} else {
			d.tell(Check{Name: acquaintanceCheck, Health: Skipped, Detail: "it needs both the bucket and GRQ"})
		}
		if i == 0 && listed && d.LocateReport != nil {
			d.checkReportLocation(ctx)
		}
	}
}

// checkSettings reports whether there is a bucket and a GRQ to go on with.
func (d *doctor) checkSettings(ctx context.Context, request job.Request) bool {
	d.Config.Datasets.Shard = "" // a shard's survey would write its claim
	var err error
	d.Setup, err = job.Prepare(ctx, request)
	if err != nil {
		d.tell(Check{SettingsCheck, Failed, err.Error(), "correct the setting, and run doctor again"})
		return false
	}
	var names []string
	for _, stage := range d.Stages {
		names = append(names, stage.Name)
	}
	d.pass(SettingsCheck, "a run would do: %s; reports go to %s", strings.Join(names, ", "), d.Config.Out)
	if len(d.Surveyors) == 0 {
		d.tell(Check{Name: "bucket and GRQ", Health: Skipped, Detail: "the settings name neither"})
		return false
	}
	return true
}

func (d *doctor) checkLayout() {
	for _, doubt := range d.Surveyor.Layout.InvalidEntries {
		d.tell(Check{"layout", Warned, doubt.String(), "correct the entry in " + d.Config.Datasets.File})
	}
}

func (d *doctor) pass(name, format string, args ...any) {
	d.tell(Check{Name: name, Health: Passed, Detail: fmt.Sprintf(format, args...)})
}

// forPurge is the health of lacking something that only a purge needs.
func (d *doctor) forPurge() Health {
	if d.Config.AutoPurge {
		return Failed
	}
	return Warned
}
