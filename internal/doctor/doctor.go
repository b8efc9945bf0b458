// Package doctor tries what a run needs, and gives each failure with its fix.
package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"scrubber/config"
	"scrubber/internal/stage"
)

// checkTimeout bounds the checks of one server, so that one that hangs does not hide the others.
const checkTimeout = time.Minute

// Status is the outcome of a check.
type Status string

// Only Failed prevents a run with the same settings.
const (
	Passed  Status = "ok"
	Warned  Status = "warn"
	Failed  Status = "fail"
	Skipped Status = "skipped"
)

// Check is one thing that Run tried.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// SettingsCheck is the name of the first check. If it fails, no other is made.
const SettingsCheck = "settings"

type doctor struct {
	*stage.Session
	// survey is for the bucket being checked.
	survey *stage.BucketSurvey
	record func(Check)
}

// Run tries what a run with these settings needs, and calls record as each check ends.
// It writes and deletes only a key of its own under .scrubber/.
func Run(ctx context.Context, cfg config.Config, record func(Check)) {
	cfg.Datasets.Shard = config.Shard{} // A shard's survey would write its counts to the bucket.
	d := &doctor{Session: stage.NewSession(cfg, nil), record: record}
	if !d.checkSettings(ctx) {
		return
	}
	var canSearch bool
	for i, survey := range d.Surveys {
		d.survey = survey
		d.checkLayout()
		canList := d.checkBucket(ctx)
		// All buckets share one GRQ and one Mozart, and reports are published to the first bucket.
		isFirst := i == 0
		if isFirst {
			canSearch = d.checkGRQ(ctx)
			d.checkMozart(ctx)
		}
		if canList && canSearch {
			d.checkGRQMatchesBucket(ctx)
		} else {
			d.skip(bucketMatchCheck, "it needs both the bucket and GRQ")
		}
		if isFirst && canList && d.Publisher != nil {
			d.checkReportLocation(ctx)
		}
	}
}

// checkSettings reports whether the settings are valid, and name a bucket and a GRQ to check.
func (d *doctor) checkSettings(ctx context.Context) bool {
	stages := stage.Configured(d.Config)
	if _, err := d.Prepare(ctx, stages); err != nil {
		d.fail(SettingsCheck, err.Error(), "correct the setting, and run doctor again")
		return false
	}
	d.pass(SettingsCheck, "a run would do: %s; reports go to %s", strings.Join(stage.Names(stages), ", "), d.Config.Out)
	if len(d.Surveys) == 0 {
		d.skip("bucket and GRQ", "the settings name neither")
		return false
	}
	return true
}

func (d *doctor) checkLayout() {
	for _, entry := range d.survey.Layout.InvalidEntries {
		d.warn("layout", entry.String(), "correct the entry in "+d.Config.Datasets.File)
	}
}

func (d *doctor) pass(name, format string, args ...any) {
	d.record(Check{Name: name, Status: Passed, Detail: fmt.Sprintf(format, args...)})
}

func (d *doctor) skip(name, reason string) {
	d.record(Check{Name: name, Status: Skipped, Detail: reason})
}

func (d *doctor) warn(name, problem, fix string) { d.record(Check{name, Warned, problem, fix}) }

func (d *doctor) fail(name, problem, fix string) { d.record(Check{name, Failed, problem, fix}) }

// purgeOnlyStatus is the status of a missing permission or feature that only a purge needs.
func (d *doctor) purgeOnlyStatus() Status {
	if d.Config.AutoPurge {
		return Failed
	}
	return Warned
}
