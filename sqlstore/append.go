package sqlstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"sync"

	"github.com/wield/wield"
)

// Append implements [wield.Store]. After an error other than [wield.ErrBusy], the
// record may or may not have been added.
func (s *Store) Append(ctx context.Context, id string, n int, record []byte, status wield.Status) error {
	if err := validateID(id); err != nil {
		return err
	}
	req := &appendRequest{id: id, index: n, status: string(status), writerToken: rand.Text(), record: record}
	attempt := func(ctx context.Context) error { return s.insertRecord(ctx, s.db, req) }
	if s.dialect == sqlite {
		req.record = bytes.Clone(record) // another goroutine may still be committing req after this call returns
		defer s.queue.enqueueRequest(req)()
		attempt = func(ctx context.Context) error { return s.commitGroup(ctx, req) }
	}
	err := s.runWithRetries(ctx, "append", attempt)
	if err == nil && !req.added {
		return fmt.Errorf("%w: %q", wield.ErrBusy, id)
	}
	return err
}

// An appendRequest holds the arguments and the outcome of one call of Append.
type appendRequest struct {
	id, status string
	index      int
	record     []byte

	// writerToken is random and stored with the record. It tells a retry whether a conflicting
	// record is its own, committed with a lost response. A concurrent writer may store equal bytes.
	writerToken string

	added, committed bool
}

// An executor is a *sql.DB or a *sql.Tx.
type executor interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// insertRecord increments the conversation's record count and inserts req.record if
// req.index equals that count, and sets req.added. On SQLite, db must be a transaction.
func (s *Store) insertRecord(ctx context.Context, db executor, req *appendRequest) (err error) {
	incrementCount := `UPDATE wield_conversations SET records = records + 1, status = $3, updated_ms = {now} WHERE id = $1 AND records = $2`
	if req.index == 0 {
		incrementCount = `INSERT INTO wield_conversations (id, records, status, updated_ms) VALUES ($1, CAST($2 AS BIGINT) + 1, $3, {now}) ON CONFLICT DO NOTHING`
	}
	const (
		insert          = `INSERT INTO wield_records (id, n, writer, record) SELECT $1, $2, $4, $5`
		selectOwnRecord = `SELECT EXISTS (SELECT 1 FROM wield_records WHERE id = $1 AND n = $2 AND writer = $3)`
	)
	args := []any{req.id, req.index, req.status, req.writerToken, req.record}
	if s.dialect == postgres {
		// A single statement holds no row lock while the client is stalled.
		statement := "WITH counted AS (" + incrementCount + " RETURNING 1) " + insert + " FROM counted"
		req.added, err = hasAffectedRows(db.ExecContext(ctx, s.dialect.expandSQL(statement), args...))
	} else {
		req.added, err = hasAffectedRows(db.ExecContext(ctx, s.dialect.expandSQL(incrementCount), args[:3]...))
		if req.added {
			_, err = db.ExecContext(ctx, s.dialect.expandSQL(insert), args...)
		}
	}
	if err != nil || req.added {
		return err
	}
	return db.QueryRowContext(ctx, s.dialect.expandSQL(selectOwnRecord), req.id, req.index, req.writerToken).Scan(&req.added)
}

// commitGroup commits req and all other queued requests in one transaction, because
// fsync dominates the cost of an SQLite commit. The caller holds s.semaphore.
func (s *Store) commitGroup(ctx context.Context, req *appendRequest) error {
	if req.committed {
		return nil
	}
	batch := s.queue.listUncommitted()
	err := s.commitBatch(ctx, batch...)
	if err != nil && len(batch) > 1 && !isLockError(err) { // another request may have caused err
		return s.commitBatch(ctx, req)
	}
	return err
}

func (s *Store) commitBatch(ctx context.Context, batch ...*appendRequest) error {
	err := s.runTransaction(ctx, func(tx *sql.Tx) error {
		for _, req := range batch {
			if err := s.insertRecord(ctx, tx, req); err != nil {
				return err
			}
		}
		return nil
	})
	for _, req := range batch {
		req.committed = err == nil
	}
	return err
}

// An appendQueue holds the requests whose Append call has not returned.
type appendQueue struct {
	mu       sync.Mutex
	requests []*appendRequest
}

func (q *appendQueue) enqueueRequest(req *appendRequest) (dequeue func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.requests = append(q.requests, req)
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.requests = slices.DeleteFunc(q.requests, func(other *appendRequest) bool { return other == req })
	}
}

func (q *appendQueue) listUncommitted() []*appendRequest {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(q.requests), func(req *appendRequest) bool { return req.committed })
}
