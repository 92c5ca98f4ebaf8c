package temporal

import (
	"errors"
	"strings"
	"testing"

	"github.com/wield/wield"
)

func TestCacheEvictsLeastRecentlyUsed(t *testing.T) {
	var cache journalCache
	message := wield.User(strings.Repeat("x", maxCacheBytes/3))
	// useJournal reports whether the journal was cached, and fills a new one to a third of the cache's size.
	useJournal := func(id string, useErr error) (wasCached bool) {
		err := cache.withJournal(t.Context(), wield.Agent{Store: new(wield.MemoryStore)}, runSegment{ConversationID: id}, func(journal *segmentJournal) error {
			wasCached = journal.Len() > 0
			if wasCached {
				return useErr
			}
			record, err := journal.State().Begin("key", message)
			return errors.Join(err, journal.Append(t.Context(), record))
		})
		if !errors.Is(err, useErr) || cache.size > maxCacheBytes {
			t.Fatalf("got %v with %d bytes cached", err, cache.size)
		}
		return wasCached
	}
	for i, test := range []struct {
		id       string
		useErr   error
		expected bool
	}{
		{"a", nil, false}, {"b", nil, false}, {"a", nil, true},
		{"c", nil, false}, {"a", nil, true}, {"b", nil, false}, // c has evicted b.
		{"b", errors.New("partly applied record"), true}, {"b", nil, false},
	} {
		if got := useJournal(test.id, test.useErr); got != test.expected {
			t.Errorf("use %d: %s was cached: %v, expected %v", i, test.id, got, test.expected)
		}
	}
}
