package retention

import "sync"

// memo is a cache that computes the value of each key once, even if several goroutines ask for it concurrently.
// The zero value is ready to use.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	mu    sync.Mutex
	known bool
	value V
}

// get returns the key's value, and calls compute if that is not cached yet.
// An error is not cached, since it may come from the context of just one caller.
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
