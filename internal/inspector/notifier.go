package inspector

import (
	"context"
	"maps"
	"sync"
)

// changeNotifier lets a page long-poll for changes to the topics that it displays.
type changeNotifier struct {
	mu      sync.Mutex
	count   int
	topics  map[string]int // the value of count at each topic's latest change
	changed chan struct{}  // closed at the next change
}

func newChangeNotifier() *changeNotifier {
	return &changeNotifier{topics: map[string]int{}, changed: make(chan struct{})}
}

func (c *changeNotifier) notifyChange(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count++
	c.topics[topic] = c.count
	close(c.changed)
	c.changed = make(chan struct{})
}

// waitForChange returns the topics, once the change count exceeds seen.
func (c *changeNotifier) waitForChange(ctx context.Context, seen int) (map[string]int, error) {
	for {
		c.mu.Lock()
		count, topics, next := c.count, maps.Clone(c.topics), c.changed
		c.mu.Unlock()
		if count > seen {
			return topics, nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
