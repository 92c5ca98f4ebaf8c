package wield

import (
	"bytes"
	"context"
	"fmt"
	"sync"
)

// A Store persists each conversation as an append-only list of records. It
// must be safe for concurrent use. Package sqlstore implements it on a database, and
// package storetest checks any implementation.
type Store interface {
	// Lock acquires the exclusive lock on a conversation, which need not exist yet, until
	// the caller calls unlock or its process exits. If the lock is held, the error
	// is [ErrBusy]. Cancelling ctx does not release the lock.
	Lock(ctx context.Context, id string) (unlock func(), err error)

	// Load returns the conversation's records in order, starting at index from. The
	// first has index 0. An unknown id has no records.
	Load(ctx context.Context, id string, from int) ([][]byte, error)

	// Append durably adds record at index n, and sets the conversation's status.
	// Unless there are exactly n records it changes nothing and the error is
	// [ErrBusy]: this check stops a caller whose lock has expired.
	Append(ctx context.Context, id string, n int, record []byte, status Status) error
}

// A MemoryStore is a [Store] in process memory. The zero value is ready to use.
type MemoryStore struct {
	mu      sync.Mutex
	records map[string][][]byte
	locked  map[string]bool
}

// Lock implements [Store].
func (s *MemoryStore) Lock(_ context.Context, id string) (func(), error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.locked[id] {
		return nil, fmt.Errorf("%w: %q", ErrBusy, id)
	}
	if s.locked == nil {
		s.locked = map[string]bool{}
	}
	s.locked[id] = true
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.locked, id)
	}), nil
}

// Load implements [Store].
func (s *MemoryStore) Load(_ context.Context, id string, from int) ([][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var records [][]byte
	for i := max(from, 0); i < len(s.records[id]); i++ {
		records = append(records, bytes.Clone(s.records[id][i]))
	}
	return records, nil
}

// Append implements [Store].
func (s *MemoryStore) Append(_ context.Context, id string, n int, record []byte, _ Status) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n != len(s.records[id]) {
		return fmt.Errorf("%w: %q", ErrBusy, id)
	}
	if s.records == nil {
		s.records = map[string][][]byte{}
	}
	s.records[id] = append(s.records[id], bytes.Clone(record))
	return nil
}

// Delete removes a conversation. If it is being run, the error is [ErrBusy].
func (s *MemoryStore) Delete(_ context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.locked[id] {
		return fmt.Errorf("%w: %q", ErrBusy, id)
	}
	delete(s.records, id)
	return nil
}
