// Package report tells what a run found and did: as a HySDS dataset on disk, on the terminal and as JSON.
// It also reads a report back for apply and restore, and publishes one to S3 and GRQ.
package report

import (
	"encoding/json"
	"time"

	"scrubber/finding"
)

// formatVersion is the version of the plan file, the metadata and the JSON output.
const formatVersion = 1

// Run is one invocation and everything that it found.
type Run struct {
	// Command is the subcommand, such as "run" or "iceberg orphans".
	Command  string    `json:"command"`
	Version  string    `json:"scrubber_version"`
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	// Settings are written out as they are, so they must hold no secret.
	Settings []Setting      `json:"settings,omitempty"`
	Requests []RequestCount `json:"requests,omitempty"`
	// Overrides names the settings that a flag gave in place of a variable or the config file.
	Overrides []string `json:"overrides,omitempty"`
	// Shard, if set, ends the ID of each report.
	Shard string `json:"shard,omitempty"`
	// Types are the dataset types asked for. Each gets a report, even with nothing found.
	Types []string `json:"-"`
	// Layout is the entries of datasets.json. It is kept, unread, in the plan file of each datasets report, for apply.
	Layout json.RawMessage `json:"-"`
	Plans  []*finding.Plan `json:"-"`
	// Flags and Limits make the printed commands complete.
	Flags  CommandFlags `json:"-"`
	Limits Limits       `json:"-"`
}

// Limits are the caps on what the run could delete. A zero MaxDatasets or MaxBytes means no cap.
type Limits struct {
	// MaxShare is the fraction of one type's datasets in one bucket, from 0 to 1.
	MaxShare    float64
	MaxDatasets int64
	MaxBytes    int64
}

// Setting is one option as the run used it.
type Setting struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
}

// Setting returns the values of a setting, or nil.
func (r Run) Setting(name string) []string {
	for _, setting := range r.Settings {
		if setting.Name == name {
			return setting.Values
		}
	}
	return nil
}

// RequestCount says how many requests of one kind the run made.
type RequestCount struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// State is the outcome in one word, for Tosca's facet and the exit code.
type State string

// The states, gravest first. The first that applies wins.
const (
	StateFailed      State = "failed"       // a survey, the purge or one delete failed
	StateInterrupted State = "interrupted"  // a signal or the deadline ended the work early
	StateRefused     State = "refused"      // a guard refused the purge
	StateWouldRefuse State = "would-refuse" // a dry run whose purge a guard would refuse
	StatePurged      State = "purged"       // something was deleted
	StateFindings    State = "findings"     // there are rows, and nothing was deleted
	StateClean       State = "clean"        // there is no row
)

// States lists every state, gravest first.
var States = []State{StateFailed, StateInterrupted, StateRefused, StateWouldRefuse, StatePurged, StateFindings, StateClean}

// State sums up all of the run's plans.
func (r Run) State() State {
	return digestOf(whole(r.Plans)).state()
}

// Totals sums the run's findings by class and action, in the order that reports show them.
func (r Run) Totals() []Total {
	return digestOf(whole(r.Plans)).totals()
}

func (r Run) duration() time.Duration {
	return max(0, r.Finished.Sub(r.Started)).Round(time.Millisecond)
}
