package purge

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"scrubber/internal/store"
)

const (
	// JournalsFolder holds a folder for each purge, named so that they sort by their start.
	JournalsFolder = store.Housekeeping + "journals/"
	// unfinishedFolder holds a note for each purge from its start to its end, so that one request finds the killed ones.
	unfinishedFolder = store.Housekeeping + "unfinished/"
	markersSuffix    = ".markers.json"
	idTimeLayout     = "20060102T150405Z"

	// recordFormat is the version of every file that this package stores.
	recordFormat  = 1
	maxRecordSize = 1 << 30
)

// versioned is the head of every stored file.
type versioned struct {
	Format int `json:"format"`
}

func (v versioned) format() int { return v.Format }

var current = versioned{Format: recordFormat}

// openJournal is the note of a purge that has begun.
type openJournal struct {
	versioned
	Folder  string    `json:"journal"`
	Host    string    `json:"host"`
	Started time.Time `json:"started"`
	Scope   Scope     `json:"scope"`
}

func (o openJournal) noteKey() string { return unfinishedFolder + path.Base(o.Folder) + ".json" }

// journalEntry is written before a wave: everything that the wave may delete.
type journalEntry struct {
	versioned
	Wave  int           `json:"wave"`
	Items []journalItem `json:"items"`
}

type journalItem struct {
	Path    string         `json:"path"`
	Objects []store.Object `json:"objects,omitempty"`
	Upload  *store.Upload  `json:"upload,omitempty"`
}

// markerRecord is written after a wave on a versioned bucket: the delete marker that it put on each key.
type markerRecord struct {
	versioned
	Markers map[string]string `json:"markers"`
}

// journal lives in the storage because a worker's disk dies with its spot instance.
type journal struct {
	openJournal
	store   store.Store
	entries atomic.Int64
}

func newID(now time.Time) string {
	return now.UTC().Format(idTimeLayout) + "-" + strings.ToLower(rand.Text()[:8])
}

func thisProcess() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("process %d on %s", os.Getpid(), host)
}

func beginJournal(ctx context.Context, s store.Store, scope Scope) (*journal, error) {
	now := s.Now().UTC()
	j := &journal{store: s, openJournal: openJournal{
		versioned: current, Folder: JournalsFolder + newID(now), Host: thisProcess(), Started: now, Scope: scope,
	}}
	return j, writeRecord(ctx, s, j.noteKey(), j.openJournal)
}

// announce writes an entry and returns its name.
func (j *journal) announce(ctx context.Context, wave int, items []journalItem) (string, error) {
	name := fmt.Sprintf("%s/%08d", j.Folder, j.entries.Add(1))
	return name, writeRecord(ctx, j.store, name+".json", journalEntry{versioned: current, Wave: wave, Items: items})
}

func (j *journal) recordMarkers(ctx context.Context, entry string, markers map[string]string) error {
	if len(markers) == 0 {
		return nil
	}
	return writeRecord(ctx, j.store, entry+markersSuffix, markerRecord{versioned: current, Markers: markers})
}

// unfinishedJournals returns the purges in scope that began and have not ended.
func unfinishedJournals(ctx context.Context, s store.Store, scope Scope) ([]openJournal, error) {
	notes, err := records(ctx, s, unfinishedFolder)
	if err != nil {
		return nil, err
	}
	var unfinished []openJournal
	for _, note := range notes {
		journal, err := readRecord[openJournal](ctx, s, note.Key)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return unfinished, err
		}
		if journal.Scope.Overlaps(scope) {
			unfinished = append(unfinished, journal)
		}
	}
	return unfinished, nil
}

// forget marks purges as finished. If that fails, the next run merely reports them again.
func forget(ctx context.Context, s store.Store, journals []openJournal) {
	for _, journal := range journals {
		s.Delete(ctx, []string{journal.noteKey()})
	}
}

// records lists a folder of ours, without the temporary files of writes that are under way.
func records(ctx context.Context, s store.Store, folder string) ([]store.Object, error) {
	objects, err := store.All(ctx, s, folder)
	return slices.DeleteFunc(objects, func(o store.Object) bool { return !strings.HasSuffix(o.Key, ".json") }), err
}

type record interface{ format() int }

func writeRecord[T record](ctx context.Context, s store.Store, key string, value T) error {
	if _, err := store.WriteJSON(ctx, s, key, value, store.Condition{}); err != nil {
		return fmt.Errorf("keep the journal: %w", err)
	}
	return nil
}

func readRecord[T record](ctx context.Context, s store.Store, key string) (T, error) {
	text, _, err := s.Read(ctx, key, maxRecordSize)
	if err != nil {
		var none T
		return none, err
	}
	value, err := decodeRecord[T](text)
	if err != nil {
		return value, fmt.Errorf("%s/%s: %w", s.URL(), key, err)
	}
	return value, nil
}

func decodeRecord[T record](text []byte) (T, error) {
	var value T
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("the file is damaged: %w", err)
	}
	if value.format() != recordFormat {
		return value, fmt.Errorf("the file has format %d and this scrubber reads format %d: use the release that wrote it, or a later one", value.format(), recordFormat)
	}
	return value, nil
}
