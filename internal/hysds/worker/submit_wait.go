package worker

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"scrubber/internal/hysds"
	"scrubber/report"
)

const (
	firstPoll, slowestPoll = 100 * time.Millisecond, 15 * time.Second
	// mozartPatience is how long Mozart may be down, or not know a job that it has taken.
	mozartPatience = 15 * time.Minute
)

// Submitted is a job that Mozart has taken.
type Submitted struct {
	ID     string          `json:"id"`
	Name   string          `json:"name"`
	Status hysds.JobStatus `json:"status"`
	// State and Messages are set once the job has ended. A job with a report completes whatever the report's state.
	State    report.State `json:"state,omitempty"`
	Messages []string     `json:"messages,omitempty"`
}

// StateOf returns the gravest state of some ended jobs.
func StateOf(jobs []Submitted) report.State {
	for _, state := range report.States {
		if slices.ContainsFunc(jobs, func(job Submitted) bool { return job.State == state }) {
			return state
		}
	}
	return report.StateFailed
}

// Wait updates the jobs until all have ended. Ending ctx leaves them running.
func (s *Submitter) Wait(ctx context.Context, jobs []Submitted) error {
	pause := firstPoll
	// One job at a time keeps the load on Mozart the same for any number of shards.
	for i := range jobs {
		job := &jobs[i]
		for heard := time.Now(); ; pause = min(pause*5/4, slowestPoll) {
			err := s.poll(ctx, job)
			if err == nil {
				heard = time.Now()
			} else if time.Since(heard) > mozartPatience {
				return fmt.Errorf("gave up waiting; the jobs may still run: %w", err)
			}
			if job.State != "" {
				break
			}
			select {
			case <-ctx.Done():
				return fmt.Errorf("stopped waiting, and the jobs run on: %w", context.Cause(ctx))
			case <-time.After(pause):
			}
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
	if job.Status = status; status.Active() {
		return nil
	}
	if job.Messages, err = s.mozart.Messages(ctx, job.ID); err != nil {
		return err
	}
	job.State = report.StateFailed
	for _, line := range job.Messages {
		if state, ok := strings.CutPrefix(line, statePrefix); ok && status == hysds.JobCompleted && slices.Contains(report.States, report.State(state)) {
			job.State = report.State(state)
		}
	}
	return nil
}
