package purge

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"scrubber/internal/store"
	"scrubber/s3scan"
)

// memoryStore makes no system calls, so that tests of minutes can run in virtual time.
type memoryStore struct {
	store.Store // nil: the tests call only the methods below
	// onWrite, onDelete and deleteErr, if set, can delay or fail a call.
	onWrite   func(key string) error
	onDelete  func(keys []string)
	deleteErr func() error

	mu      sync.Mutex
	objects map[string]store.Object
	bodies  map[string][]byte
	writes  int
}

func newMemoryStore() *memoryStore {
	return &memoryStore{objects: map[string]store.Object{}, bodies: map[string][]byte{}}
}

func (*memoryStore) URL() string { return "memory" }

func (*memoryStore) Now() time.Time { return time.Now() }

func (m *memoryStore) keys(folder string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(key string) bool { return !strings.HasPrefix(key, folder) })
}

func (m *memoryStore) List(ctx context.Context, folder string, visit s3scan.Visit) error {
	var page []store.Object
	for _, key := range m.keys(folder) {
		if object, err := m.Stat(ctx, key); err == nil {
			page = append(page, object)
		}
	}
	return visit(page)
}

func (m *memoryStore) Stat(ctx context.Context, key string) (store.Object, error) {
	_, object, err := m.Read(ctx, key, 0)
	return object, err
}

func (m *memoryStore) Read(_ context.Context, key string, _ int64) ([]byte, store.Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if object, found := m.objects[key]; found {
		return m.bodies[key], object, nil
	}
	return nil, store.Object{}, fs.ErrNotExist
}

// Write ignores its condition, as some stores do.
func (m *memoryStore) Write(_ context.Context, key string, body io.ReadSeeker, _ store.Condition) (string, error) {
	text, err := io.ReadAll(body)
	if m.onWrite != nil {
		err = m.onWrite(key)
	}
	if err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writes++
	m.objects[key] = store.Object{Key: key, Modified: time.Now(), ETag: fmt.Sprint(m.writes)}
	m.bodies[key] = text
	return m.objects[key].ETag, nil
}

func (m *memoryStore) Delete(_ context.Context, keys []string) []store.Deletion {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		delete(m.objects, key)
	}
	return make([]store.Deletion, len(keys))
}

func (m *memoryStore) DeleteUnchanged(ctx context.Context, objects []store.Object, _ time.Time) []store.Deletion {
	keys := make([]string, len(objects))
	for i, object := range objects {
		keys[i] = object.Key
	}
	if m.onDelete != nil {
		m.onDelete(keys)
	}
	if m.deleteErr != nil {
		if err := m.deleteErr(); err != nil {
			return slices.Repeat([]store.Deletion{{Err: err}}, len(keys))
		}
	}
	return m.Delete(ctx, keys)
}

func (m *memoryStore) Copy(_ context.Context, c store.Copy) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, found := m.objects[c.From]
	if !found {
		return fs.ErrNotExist
	}
	object.Key = c.To
	object.Modified = time.Now()
	m.objects[c.To] = object
	return nil
}

func (m *memoryStore) IsCopy(ctx context.Context, c store.Copy) (bool, error) {
	from, err := m.Stat(ctx, c.From)
	to, _ := m.Stat(ctx, c.To)
	return from.ETag == to.ETag, err
}
