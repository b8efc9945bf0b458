package purge

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

const (
	idTimeLayout = "20060102T150405Z"
	// newestFormat is that of a journal's entries. The other files are still in format 1.
	newestFormat  = 2
	maxRecordSize = 1 << 30
	// requestsAtOnce bounds small requests that nothing else paces.
	requestsAtOnce = 32
)

var errUnreadable = errors.New("the file cannot be read")

// versioned is the head of every file that this package stores.
type versioned struct {
	Format int `json:"format"`
}

func (v versioned) format() int { return v.Format }

var format1 = versioned{Format: 1}

type record interface{ format() int }

// newID returns a name that sorts by time.
func newID(now time.Time) string {
	return now.UTC().Format(idTimeLayout) + "-" + strings.ToLower(rand.Text()[:8])
}

func thisProcess() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("process %d on %s", os.Getpid(), host)
}

// records lists a folder of ours, without the temporary files of writes that are under way.
func records(ctx context.Context, s store.Store, folder string) ([]store.Object, error) {
	objects, err := store.All(ctx, s, folder)
	return slices.DeleteFunc(objects, func(o store.Object) bool { return !strings.HasSuffix(o.Key, ".json") }), err
}

func writeRecord[T record](ctx context.Context, s store.Store, key string, value T) error {
	if _, err := store.WriteJSON(ctx, s, key, value, store.Condition{}); err != nil {
		return fmt.Errorf("keep the journal: %w", err)
	}
	return nil
}

func readRecord[T record](ctx context.Context, s store.Store, key string) (value T, err error) {
	text, _, err := s.Read(ctx, key, maxRecordSize)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("%s/%s: %w, as it is damaged: %w", s.URL(), key, errUnreadable, err)
	}
	if value.format() < 1 || value.format() > newestFormat {
		return value, fmt.Errorf("%s/%s: %w, as it has format %d and this scrubber reads up to %d: use the release that wrote it, or a later one",
			s.URL(), key, errUnreadable, value.format(), newestFormat)
	}
	return value, nil
}

// readRecords returns the records of a folder in key order, less those that are removed meanwhile.
func readRecords[T record](ctx context.Context, s store.Store, folder string) ([]T, error) {
	files, err := records(ctx, s, folder)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(files))
	err = parallel.Each(ctx, requestsAtOnce, len(files), func(ctx context.Context, i int) (err error) {
		if values[i], err = readRecord[T](ctx, s, files[i].Key); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(values, func(value T) bool { return value.format() == 0 }), nil
}
