package sqlstore

// The tests on real databases are in dev/conformance/sqlstore, which has the drivers.

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

type sqlStateError string

func (e sqlStateError) Error() string    { return "SQLSTATE " + string(e) }
func (e sqlStateError) SQLState() string { return string(e) }

func TestOnlyTransientErrorsAreRetried(t *testing.T) {
	const timeout = 30 * time.Second
	for attemptErr, expectedElapsed := range map[error]time.Duration{
		errors.New("database is locked (5) (SQLITE_BUSY)"):   timeout,
		fmt.Errorf("read: %w", io.ErrUnexpectedEOF):          timeout,
		&net.OpError{Op: "dial", Err: errors.New("refused")}: timeout,
		driver.ErrBadConn:      timeout,
		sqlStateError("57P03"): timeout,
		sqlStateError("28P01"): 0, // a wrong password
		errors.New("attempt to write a readonly database (8)"): 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			s, start := &Store{opts: Options{Timeout: timeout}}, time.Now()
			err := s.runWithRetries(t.Context(), "test", func(context.Context) error { return attemptErr })
			if !errors.Is(err, attemptErr) || time.Since(start) != expectedElapsed {
				t.Errorf("%v: got %v after %v, expected that error after %v", attemptErr, err, time.Since(start), expectedElapsed)
			}
		})
	}
}
