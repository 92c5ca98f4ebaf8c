package temporal

import (
	"container/list"
	"context"
	"sync"

	"github.com/wield/wield"
)

const (
	maxCacheBytes      = 64 << 20 // the total size of the cached journals' records
	entryOverheadBytes = 4 << 10
)

// A journalCache is a worker's LRU cache of journals, so that an activity loads only new records.
type journalCache struct {
	mu        sync.Mutex
	bySegment map[runSegment]*list.Element
	entries   list.List // of *cacheEntry, most recently used first
	size      int
}

type cacheEntry struct {
	journal *segmentJournal
	segment runSegment
	lock    chan struct{} // held while the journal is in use
	size    int           // this entry's part of journalCache.size
}

// withJournal calls use with exclusive access to the segment's journal.
func (c *journalCache) withJournal(ctx context.Context, agent wield.Agent, segment runSegment, use func(*segmentJournal) error) (err error) {
	entry := c.getEntry(segment)
	select {
	case entry.lock <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-entry.lock }()
	if entry.journal == nil {
		if entry.journal, err = newSegmentJournal(agent, segment.ConversationID, segment.StartIndex); err != nil {
			return err
		}
	}
	succeeded := false // It stays false if use panics.
	defer func() { c.releaseEntry(entry, succeeded) }()
	err = use(entry.journal)
	succeeded = err == nil
	return err
}

func (c *journalCache) getEntry(segment runSegment) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySegment == nil {
		c.bySegment = map[runSegment]*list.Element{}
	}
	if c.bySegment[segment] == nil {
		c.bySegment[segment] = c.entries.PushFront(&cacheEntry{segment: segment, lock: make(chan struct{}, 1)})
	}
	c.entries.MoveToFront(c.bySegment[segment])
	return c.bySegment[segment].Value.(*cacheEntry)
}

// releaseEntry updates the entry's size, and evicts it if its use failed or its segment
// has finished. It then evicts the least recently used entries down to maxCacheBytes.
func (c *journalCache) releaseEntry(entry *cacheEntry, succeeded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.bySegment[entry.segment]; element != nil && element.Value == entry {
		c.size -= entry.size
		entry.size = entry.journal.Size() + entryOverheadBytes
		c.size += entry.size
		if !succeeded || entry.journal.isSegmentFinished() {
			c.evictElement(element)
		}
	}
	if !succeeded {
		entry.journal = nil // A record may be partly applied to its state.
	}
	for c.size > maxCacheBytes && c.entries.Len() > 1 {
		c.evictElement(c.entries.Back())
	}
}

func (c *journalCache) evictElement(element *list.Element) {
	entry := c.entries.Remove(element).(*cacheEntry)
	c.size -= entry.size
	delete(c.bySegment, entry.segment)
}
