package retention

import (
	"sync"
)

// workers is sized for S3, where each of them mostly waits for a reply.
const workers = 64

// memo works out each key's value once, however many goroutines ask. The zero value is ready.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	mu    sync.Mutex
	known bool
	value V
}

// get does not remember a failure, which may be due to the caller's own context.
func (m *memo[K, V]) get(key K, compute func() (V, error)) (value V, err error) {
	m.mu.Lock()
	entry := m.entries[key]
	if entry == nil {
		if m.entries == nil {
			m.entries = map[K]*memoEntry[V]{}
		}
		entry = new(memoEntry[V])
		m.entries[key] = entry
	}
	m.mu.Unlock()

	entry.mu.Lock()
	defer entry.mu.Unlock()
	if !entry.known {
		entry.value, err = compute()
		entry.known = err == nil
	}
	return entry.value, err
}
