package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"
)

// runWithRetries calls attempt until it succeeds, returns a permanent error or exceeds
// Options.Timeout. A failed attempt may have committed, so attempt must be idempotent.
func (s *Store) runWithRetries(ctx context.Context, op string, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.opts.Timeout)
	defer cancel()
	var transientErr error // the most recent error that ctx did not cause
	for backoff := time.Millisecond; ; backoff = min(2*backoff, getMaxBackoff(transientErr)) {
		err := s.runAttempt(ctx, attempt)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			if !isLockError(err) && !isTransientError(err) {
				return fmt.Errorf("sqlstore: %s: %w", op, err)
			}
			transientErr = err
		}
		if sleepContext(ctx, backoff/2+rand.N(backoff)) {
			continue
		}
		if transientErr == nil {
			return fmt.Errorf("sqlstore: %s: %w", op, ctx.Err())
		}
		return fmt.Errorf("sqlstore: %s: the database remained busy or unreachable (%w): %w", op, ctx.Err(), transientErr)
	}
}

func (s *Store) runAttempt(ctx context.Context, attempt func(context.Context) error) error {
	if s.semaphore != nil {
		select {
		case s.semaphore <- struct{}{}:
			defer func() { <-s.semaphore }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return attempt(ctx)
}

// getMaxBackoff is short after a lock error, because SQLite starves a writer that retries rarely.
func getMaxBackoff(err error) time.Duration {
	if err != nil && isLockError(err) {
		return 16 * time.Millisecond
	}
	return 250 * time.Millisecond
}

// isLockError reports whether err is SQLITE_BUSY or SQLITE_LOCKED. The drivers
// share no error type, but all of them include SQLite's message.
func isLockError(err error) bool {
	text := err.Error()
	return strings.Contains(text, "database is locked") || strings.Contains(text, "table is locked") || strings.Contains(text, "schema is locked")
}

// transientSQLStates are the PostgreSQL error codes after which an attempt is retried.
var transientSQLStates = []string{
	"08000", "08001", "08003", "08006", "08007", // the connection failed
	"40001", "40P01", "55P03", // a serialization failure, a deadlock, a lock timeout
	"53300",                            // too many connections
	"57P01", "57P02", "57P03", "57P05", // the server is stopping, has crashed, is starting, ended an idle session
}

// The errors of PostgreSQL drivers implement these optional interfaces.
type (
	sqlStateReporter    interface{ SQLState() string }
	retrySafetyReporter interface{ SafeToRetry() bool }
)

// isTransientError reports whether err is a server or network failure that a retry may resolve.
func isTransientError(err error) bool {
	var serverErr sqlStateReporter
	if errors.As(err, &serverErr) {
		return slices.Contains(transientSQLStates, serverErr.SQLState())
	}
	var networkErr *net.OpError
	var clientErr retrySafetyReporter
	return errors.As(err, &networkErr) || errors.As(err, &clientErr) && clientErr.SafeToRetry() ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, context.DeadlineExceeded) // the driver's connection timeout
}

// sleepContext waits for d, and reports whether d elapsed before ctx was done.
func sleepContext(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// execStatement executes statement with retries, and reports whether it changed a row.
func (s *Store) execStatement(ctx context.Context, op, statement string, args ...any) (changed bool, err error) {
	err = s.runWithRetries(ctx, op, func(ctx context.Context) (err error) {
		changed, err = hasAffectedRows(s.db.ExecContext(ctx, s.dialect.expandSQL(statement), args...))
		return err
	})
	return changed, err
}

func hasAffectedRows(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// queryRows runs statement with retries, and returns the result of scan for each row.
func queryRows[T any](ctx context.Context, s *Store, op string, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	var values []T
	err := s.runWithRetries(ctx, op, func(ctx context.Context) error {
		rows, err := s.db.QueryContext(ctx, s.dialect.expandSQL(statement), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for values = nil; rows.Next(); {
			v, err := scan(rows)
			if err != nil {
				return err
			}
			values = append(values, v)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}
