package purge

import (
	"context"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	"scrubber/internal/store"
)

const (
	// JournalsFolder holds a folder for each purge, named so that they sort by their start.
	JournalsFolder = store.Housekeeping + "journals/"
	// unfinishedFolder holds a note for each purge from its start until its work is done, so that one request finds the stopped ones.
	unfinishedFolder = store.Housekeeping + "unfinished/"

	entrySuffix   = ".json"
	markersSuffix = ".markers.json"
	outcomeSuffix = ".outcome.json"
)

// openJournal is the note of a purge that has begun.
type openJournal struct {
	versioned
	Folder  string    `json:"journal"`
	Host    string    `json:"host"`
	Started time.Time `json:"started"`
	Scope   Scope     `json:"scope"`
}

func noteKey(journal string) string { return unfinishedFolder + path.Base(journal) + ".json" }

// journalEntry is written before a group's first delete: everything that the group may delete.
// In format 1 each wave had an entry of its own, written just before it.
type journalEntry struct {
	versioned
	// Wave is that of all its objects, in format 1.
	Wave  int           `json:"wave,omitempty"`
	Items []journalItem `json:"items"`
}

type journalItem struct {
	Path        string          `json:"path"`
	Fingerprint string          `json:"fingerprint,omitempty"`
	Objects     []journalObject `json:"objects,omitempty"`
	Upload      *store.Upload   `json:"upload,omitempty"`
	// Commit is the reason of a row that stands for a Commit.
	Commit string `json:"commit,omitempty"`
	// Trashed says that each object has a copy in the trash.
	Trashed  bool `json:"trashed,omitempty"`
	Unproven bool `json:"unproven,omitempty"`
	// Resumes are the journals of the stopped purges that removed the rest of it.
	Resumes []string `json:"resumes,omitempty"`
}

type journalObject struct {
	store.Object
	Wave int `json:"wave,omitempty"`
	// IsMarker is set on the Markers of an Confirmation.
	IsMarker bool `json:"is_marker,omitempty"`
}

// is reports whether an object is this very one. A listing and a HEAD request give times of different precision.
func (o journalObject) is(other store.Object) bool {
	return other.Size == o.Size && (o.ETag == "" || other.ETag == o.ETag) && other.Modified.Sub(o.Modified).Abs() < time.Second
}

// markerRecord is written after a wave on a versioned bucket: the delete marker that it put on each key.
type markerRecord struct {
	versioned
	Markers map[string]string `json:"markers"`
}

// outcomeRecord is written after a group, and again once it has put back what it must. The items of its entry that it does not name were removed whole.
type outcomeRecord struct {
	versioned
	Untouched  []string `json:"untouched,omitempty"`
	Incomplete []string `json:"incomplete,omitempty"`
	// ToPutBack are the items in which a writer turned up and that still lack keys, each with the number of waves that had begun.
	ToPutBack map[string]int `json:"to_put_back,omitempty"`
}

// journal lives in the storage because a worker's disk dies with its spot instance.
type journal struct {
	openJournal
	store   store.Store
	entries atomic.Int64
}

func beginJournal(ctx context.Context, s store.Store, scope Scope) (*journal, error) {
	now := s.Now().UTC()
	j := &journal{store: s, openJournal: openJournal{
		versioned: format1, Folder: JournalsFolder + newID(now), Host: thisProcess(), Started: now, Scope: scope,
	}}
	return j, writeRecord(ctx, s, noteKey(j.Folder), j.openJournal)
}

// announce writes an entry and returns its name.
func (j *journal) announce(ctx context.Context, items []journalItem) (string, error) {
	name := fmt.Sprintf("%s/%08d", j.Folder, j.entries.Add(1))
	return name, writeRecord(ctx, j.store, name+entrySuffix, journalEntry{versioned: versioned{newestFormat}, Items: items})
}

func (j *journal) recordMarkers(ctx context.Context, entry string, wave int, markers map[string]string) error {
	if len(markers) == 0 {
		return nil
	}
	return writeRecord(ctx, j.store, fmt.Sprintf("%s.%d%s", entry, wave, markersSuffix), markerRecord{format1, markers})
}
