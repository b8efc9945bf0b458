package purge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"scrubber/internal/store"
)

// restoredFolder holds a record of each restore. They are never removed: they keep what came back from going again unattended.
const restoredFolder = store.Housekeeping + "restored/"

// restoreRecord is written before a restore changes anything, and again at its end.
type restoreRecord struct {
	versioned
	// Written is when it was last written.
	Written  time.Time         `json:"written"`
	Findings []restoredFinding `json:"findings"`
}

type restoredFinding struct {
	Path string `json:"path"`
	// Journals are those whose work on it is undone.
	Journals []string `json:"journals"`
	Done     bool     `json:"done,omitempty"`
}

// restoreLog is all the records of a store, by path.
type restoreLog map[string][]pastRestore

type pastRestore struct {
	restoredFinding
	written time.Time
}

func readRestoreLog(ctx context.Context, s store.Store) (restoreLog, error) {
	all, err := readRecords[restoreRecord](ctx, s, restoredFolder)
	if err != nil {
		return nil, fmt.Errorf("look up what was restored: %w", err)
	}
	log := restoreLog{}
	for _, record := range all {
		for _, f := range record.Findings {
			log[f.Path] = append(log[f.Path], pastRestore{f, record.Written})
		}
	}
	return log, nil
}

// progress says whether undoing an attempt was begun, and whether it was completed.
func (l restoreLog) progress(a *attempt) (begun, done bool) {
	for _, past := range l[a.Path] {
		if slices.Contains(past.Journals, a.journal) {
			begun, done = true, done || past.Done
		}
	}
	return begun, done
}
