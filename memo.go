package wield

import "sync/atomic"

// maxMemoEntries bounds the entries of one memo, since a long-lived message or tool may be encoded for many models.
const maxMemoEntries = 16

// A memo caches values derived from an immutable message or tool. Reading takes no lock.
type memo struct{ head atomic.Pointer[memoEntry] }

type memoEntry struct {
	key   any
	value any // a *T, so that a nil interface value keeps its type
	next  *memoEntry
}

// getOrBuild returns the cached T for key, or else builds and caches it. A full memo is cleared.
func (m *memo) getOrBuild[T any](key any, build func() (T, error)) (T, error) {
	head, entryCount := m.head.Load(), 0
	for e := head; e != nil; e = e.next {
		if value, ok := e.value.(*T); ok && e.key == key {
			return *value, nil
		}
		entryCount++
	}
	value, err := build()
	if err != nil {
		var zero T
		return zero, err
	}
	entry := &memoEntry{key: key, value: &value}
	if entryCount < maxMemoEntries {
		entry.next = head
	}
	m.head.CompareAndSwap(head, entry) // If the swap fails, a later call builds the value again.
	return value, nil
}
