package store

import (
	"context"
	"io"
	"os"

	"scrubber/internal/tempfile"
)

// Draft is the new content of a key, written piece by piece because it is too large for memory.
// Nothing changes at the key until Commit.
type Draft interface {
	// Write appends to the draft.
	io.Writer
	// Seal ends the writing and returns the content, so that the caller can verify it.
	// A full disk is reported here at the latest.
	Seal() (*io.SectionReader, error)
	// Commit atomically stores a sealed draft at its key. It returns the new ETag.
	Commit(ctx context.Context, condition Condition) (string, error)
	// Discard frees the draft's space. It does not undo Commit.
	Discard()
}

// drafter is a store that keeps drafts itself, and so needs no space in the temporary folder.
type drafter interface {
	newDraft(key string) (Draft, error)
	sweepDrafts(key string)
}

// NewDraft starts a draft for key. A Disk keeps it next to the key. For other stores it is a temporary file.
func NewDraft(s Store, key string) (Draft, error) {
	if drafter, ok := s.(drafter); ok {
		return drafter.newDraft(key)
	}
	file, err := tempfile.New()
	if err != nil {
		return nil, err
	}
	return &tempDraft{store: s, key: key, file: file}, nil
}

// SweepDrafts removes the drafts of key that a killed process left behind.
// A running process whose draft is removed can no longer commit it.
func SweepDrafts(s Store, key string) {
	if drafter, ok := s.(drafter); ok {
		drafter.sweepDrafts(key)
	}
}

// tempDraft is a draft in the temporary folder. Commit uploads it.
type tempDraft struct {
	store Store
	key   string
	file  *os.File
	size  int64
}

func (d *tempDraft) Write(data []byte) (int, error) {
	written, err := d.file.Write(data)
	d.size += int64(written)
	return written, tempfile.Explain(err)
}

func (d *tempDraft) Seal() (*io.SectionReader, error) {
	return io.NewSectionReader(d.file, 0, d.size), nil
}

func (d *tempDraft) Commit(ctx context.Context, condition Condition) (string, error) {
	return d.store.Write(ctx, d.key, io.NewSectionReader(d.file, 0, d.size), condition)
}

func (d *tempDraft) Discard() { _ = d.file.Close() }
