package worker

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"scrubber/internal/ctxutil"
	"scrubber/internal/hysds"
	"scrubber/report"
)

const (
	minPollInterval = 100 * time.Millisecond
	maxPollInterval = 15 * time.Second
	// maxMozartOutage is how long Mozart may be down, or report a job that it accepted as unknown.
	maxMozartOutage = 15 * time.Minute
)

// Submitted is a job that Mozart has accepted.
type Submitted struct {
	ID     string          `json:"id"`
	Name   string          `json:"name"`
	Status hysds.JobStatus `json:"status"`
	// State and Messages are set once the job has ended. Status alone does not show the outcome:
	// every job that wrote a report is completed.
	State    report.State `json:"state,omitempty"`
	Messages []string     `json:"messages,omitempty"`
}

// WorstState returns the most serious state among jobs that have ended.
func WorstState(jobs []Submitted) report.State {
	for _, state := range report.States {
		if slices.ContainsFunc(jobs, func(job Submitted) bool { return job.State == state }) {
			return state
		}
	}
	return report.StateFailed
}

// Wait updates the jobs until all have ended. If ctx ends first, they keep running.
func (s *Submitter) Wait(ctx context.Context, jobs []Submitted) error {
	interval := minPollInterval
	// Polling one job at a time keeps the load on Mozart the same for any number of shards.
	for i := range jobs {
		job := &jobs[i]
		lastAnswer := time.Now()
		for {
			err := s.poll(ctx, job)
			if err == nil {
				lastAnswer = time.Now()
			} else if time.Since(lastAnswer) > maxMozartOutage {
				return fmt.Errorf("gave up waiting; the jobs may still run: %w", err)
			}
			if job.State != "" {
				break
			}
			if err := ctxutil.Sleep(ctx, interval); err != nil {
				return fmt.Errorf("stopped waiting, and the jobs run on: %w", err)
			}
			interval = min(interval*5/4, maxPollInterval)
		}
	}
	return nil
}

func (s *Submitter) poll(ctx context.Context, job *Submitted) error {
	status, err := s.mozart.Status(ctx, job.ID)
	if err != nil {
		if ctx.Err() == nil {
			slog.Warn("no answer from Mozart; trying again", "cause", err)
		}
		return err
	}
	if status == hysds.JobUnknown {
		return fmt.Errorf("job %s is unknown to Mozart", job.ID)
	}
	if status != job.Status {
		slog.Info(string(status), "job", job.Name)
	}
	job.Status = status
	if status.Active() {
		return nil
	}
	job.Messages, err = s.mozart.Messages(ctx, job.ID)
	if err != nil {
		return err
	}
	job.State = report.StateFailed
	if status == hysds.JobCompleted {
		job.State = stateIn(job.Messages)
	}
	return nil
}

// stateIn returns the state that a job wrote to _alt_msg.txt. A job that wrote none has failed.
func stateIn(messages []string) report.State {
	for _, line := range slices.Backward(messages) {
		state, ok := strings.CutPrefix(line, statePrefix)
		if ok && slices.Contains(report.States, report.State(state)) {
			return report.State(state)
		}
	}
	return report.StateFailed
}
