// Package worker runs the scrubber as a HySDS job, and submits that job to Mozart.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"scrubber/finding"
	"scrubber/internal/config"
	"scrubber/internal/display"
	"scrubber/internal/hysds"
	"scrubber/internal/usage"
	"scrubber/job"
	"scrubber/report"
)

// statePrefix starts the line of _alt_msg.txt that tells a submitter how the run ended.
const statePrefix = "state: "

// Worker is a run as a HySDS job.
type Worker struct {
	Folder hysds.JobFolder
	Config *config.Config

	// isPart is true of a job for some types or one shard, which has siblings.
	isPart bool
}

// Run does the job, and stops in time for the worker to publish. A worker publishes only what a successful job leaves,
// so Run fails only if there is no report. Otherwise the outcome is in the report and in _alt_msg.txt.
func (w *Worker) Run(ctx context.Context, request job.Request) (*job.Result, error) {
	if err := w.loadCluster(); err != nil {
		return nil, usage.Wrap(err)
	}
	if err := w.Config.Datasets.CheckOneBucket("a HySDS job"); err != nil {
		return nil, err
	}
	deadline, err := w.Folder.Deadline(time.Now())
	if err != nil {
		return nil, usage.Wrap(err)
	}
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	request.Remote = true
	if w.isPart {
		request.Stages = []job.Stage{job.DatasetsStage}
	}

	result, err := job.Run(ctx, request)
	if result == nil || len(result.Reports) == 0 {
		return nil, err
	}
	if err := w.leaveMessage(result, err, errors.Is(ctx.Err(), context.DeadlineExceeded)); err != nil {
		slog.Warn("Figaro will not show the outcome", "cause", err)
	}
	return result, nil
}

func (w *Worker) leaveMessage(result *job.Result, failure error, outOfTime bool) error {
	state := result.State()
	var lines, notes []string
	if failure != nil {
		state, notes = report.StateFailed, append(notes, failure.Error())
	}
	if outOfTime && state == report.StateInterrupted {
		lines = append(lines, "stopped before the time limit")
		notes = append(notes, "the job stopped before its soft_time_limit: raise that, or submit with --shards")
	}
	if !w.clusterKnows(result.Reports[0].ID) {
		lines = append(lines, "datasets.json lacks the report")
		notes = append(notes, "the worker cannot publish the report: add the entry in the scrubber's datasets.json to the cluster's")
	}
	if slices.ContainsFunc(result.Plans, func(plan *finding.Plan) bool { return len(plan.Warnings) > 0 }) && state != report.StateInterrupted {
		lines = append(lines, "warnings: see the details")
	}
	var details strings.Builder
	for _, note := range notes {
		slog.Warn(note)
		details.WriteString(note + "\n")
	}
	lines = slices.Concat([]string{statePrefix + string(state)}, lines, actionLines(result.Totals()))
	return errors.Join(report.Summary(&details, result.Run, result.Reports), w.Folder.WriteMessage(lines, details.String()))
}

// actionLines are short enough for Figaro to show them whole.
func actionLines(totals []report.Total) (lines []string) {
	for _, action := range []finding.Action{finding.Deleted, finding.Failed, finding.PutBack, finding.WouldDelete, finding.Review, finding.Blocked} {
		var count, bytes int64
		for _, total := range totals {
			if total.Action == action {
				count, bytes = count+total.Count, bytes+total.Bytes
			}
		}
		if count > 0 {
			lines = append(lines, fmt.Sprintf("%s: %d, %s", action, count, display.Size(bytes)))
		}
	}
	return lines
}

// clusterKnows is false if there is a datasets.json and none of its entries takes the report.
func (w *Worker) clusterKnows(reportID string) bool {
	entries, err := hysds.ReadDatasets(w.Folder.Path("datasets.json"))
	return err != nil || slices.ContainsFunc(entries, func(entry hysds.Entry) bool {
		matches, _ := regexp.MatchString(entry.MatchPattern, "/"+reportID)
		return matches && entry.MatchPattern != ""
	})
}
