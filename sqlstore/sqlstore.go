// Package sqlstore stores conversations in SQLite or PostgreSQL, so that they
// survive a process exit and any replica can continue them.
//
// It uses the caller's [sql.DB] and imports no driver:
//
//	db, err := sql.Open("sqlite", "agent.db") // or "pgx" and a PostgreSQL URL
//	store, err := sqlstore.New(ctx, db, nil)
//	agent := wield.Agent{Model: model, Tools: tools, Store: store}
//
// Its table names start with "wield_". An operation is retried, up to [Options.Timeout],
// if the database is busy, the connection is lost or the server is restarting.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wield/wield"
)

// Options configure a [Store]. The zero value of each field selects its default.
type Options struct {
	// Lease is how long a conversation stays locked after its process has crashed. A
	// running process renews the lease for as long as it holds the lock. Zero means 15 seconds.
	Lease time.Duration

	// Timeout limits each operation with its retries, unless its context ends sooner. Zero means 30 seconds.
	Timeout time.Duration
}

// A Store is a [wield.Store] backed by a database. It is safe for concurrent use, and
// any number of processes may open a Store on the same database.
type Store struct {
	db        *sql.DB
	opts      Options
	dialect   *dialect
	semaphore chan struct{} // if not nil, held during each attempt
	queue     appendQueue
}

var _ wield.Store = (*Store)(nil)

// New returns a Store backed by db, and creates or upgrades its tables if necessary.
// Replicas may call it concurrently. A nil opts selects the defaults. The caller
// still owns db, and closes it after the last run has ended.
func New(ctx context.Context, db *sql.DB, opts *Options) (*Store, error) {
	s := &Store{db: db, opts: *cmp.Or(opts, &Options{})}
	s.opts.Lease = cmp.Or(s.opts.Lease, 15*time.Second)
	s.opts.Timeout = cmp.Or(s.opts.Timeout, 30*time.Second)
	switch {
	case db == nil:
		return nil, errors.New("sqlstore: the database is nil; check the error from sql.Open")
	case min(s.opts.Lease, s.opts.Timeout) < minOptionDuration:
		return nil, fmt.Errorf("sqlstore: Lease is %v and Timeout is %v; each must be at least %v, or zero for the default", s.opts.Lease, s.opts.Timeout, minOptionDuration)
	}
	err := s.runWithRetries(ctx, "open", func(ctx context.Context) (err error) {
		if s.dialect, err = detectDialect(ctx, db); err != nil {
			return err
		}
		return s.migrateSchema(ctx)
	})
	if err != nil {
		return nil, err
	}
	if s.dialect == sqlite {
		// SQLite allows one writer at a time, and queueing is fairer and faster than retrying.
		s.semaphore = make(chan struct{}, 1)
	}
	return s, nil
}

const (
	minOptionDuration = 10 * time.Millisecond
	maxIDBytes        = 1000 // well below PostgreSQL's size limit for an index entry
)

// validateID rejects an id that either database cannot store, so that both behave alike.
func validateID(id string) error {
	switch {
	case len(id) > maxIDBytes:
		return fmt.Errorf("sqlstore: the id %.40q... has %d bytes, and the limit is %d; use a hash of it", id, len(id), maxIDBytes)
	case !utf8.ValidString(id) || strings.ContainsRune(id, 0):
		return fmt.Errorf("sqlstore: the id %q is not UTF-8 text without NUL; encode it, as in hexadecimal", id)
	}
	return nil
}

// Load implements [wield.Store].
func (s *Store) Load(ctx context.Context, id string, from int) ([][]byte, error) {
	if err := validateID(id); err != nil {
		return nil, err
	}
	return queryRows(ctx, s, "load", func(rows *sql.Rows) (record []byte, err error) {
		err = rows.Scan(&record)
		return record, err
	}, `SELECT record FROM wield_records WHERE id = $1 AND n >= $2 ORDER BY n`, id, from)
}

// Delete removes the conversation id. It returns [wield.ErrBusy] if the conversation
// is locked. An unknown id is not an error.
func (s *Store) Delete(ctx context.Context, id string) error {
	unlock, err := s.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	_, err = s.execStatement(ctx, "delete", `DELETE FROM wield_conversations WHERE id = $1`, id) // cascades to wield_records
	return err
}

// An Entry is one conversation in the result of [Store.List].
type Entry struct {
	ID      string
	Updated time.Time // when its last record was added, by the database's clock
}

// List returns up to limit conversations that have the given status, least recently
// updated first. Pass the zero Entry as after for the first page, and the
// last entry of a page for the next.
//
// [wield.StatusPaused] lists the conversations that await approval. [wield.StatusRunning]
// includes runs whose process crashed: resume each, and skip those that return [wield.ErrBusy].
func (s *Store) List(ctx context.Context, status wield.Status, after Entry, limit int) ([]Entry, error) {
	if !slices.Contains([]wield.Status{wield.StatusRunning, wield.StatusPaused, wield.StatusStopped, wield.StatusDone}, status) {
		return nil, fmt.Errorf("sqlstore: list: invalid status %q; use running, paused, stopped or done", status)
	}
	if limit < 1 {
		return nil, fmt.Errorf("sqlstore: list: limit is %d; it is the page size, and must be at least 1", limit)
	}
	if err := validateID(after.ID); err != nil {
		return nil, err
	}
	return queryRows(ctx, s, "list", func(rows *sql.Rows) (e Entry, err error) {
		var ms int64
		err = rows.Scan(&e.ID, &ms)
		e.Updated = time.UnixMilli(ms)
		return e, err
	}, `SELECT id, updated_ms FROM wield_conversations WHERE status = $1 AND (updated_ms, id) > ($2, $3) ORDER BY updated_ms, id LIMIT $4`,
		string(status), after.Updated.UnixMilli(), after.ID, limit)
}
