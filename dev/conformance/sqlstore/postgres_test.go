package sqlstore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testserver"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/sqlstore"
)

// A disconnect closes the next connection that sends an id containing "disconnect-here".
type disconnect struct {
	afterCommit bool   // whether the server commits the statement before the connection closes
	beforeClose func() // runs before the client observes the closed connection
}

type disconnectingConn struct {
	net.Conn
	next *atomic.Pointer[disconnect]
}

func (c disconnectingConn) Write(p []byte) (int, error) {
	if !bytes.Contains(p, []byte("disconnect-here")) {
		return c.Conn.Write(p)
	}
	fault := c.next.Swap(nil)
	if fault == nil {
		return c.Conn.Write(p)
	}
	if fault.afterCommit {
		if _, err := c.Conn.Write(p); err != nil {
			return 0, err
		}
		if _, err := io.ReadFull(c.Conn, make([]byte, 1)); err != nil { // the server responds after the commit
			return 0, err
		}
	}
	fault.beforeClose()
	return len(p), c.Close()
}

func testLostResponses(t *testing.T, d database) {
	var next atomic.Pointer[disconnect]
	config, err := pgx.ParseConfig(d.source)
	testutil.RequireNoError(t, err)
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return disconnectingConn{conn, &next}, err
	}
	db := stdlib.OpenDB(*config)
	defer db.Close()
	s, otherStore := newStore(t, db, nil), d.openStore(t)

	// otherStore appends identical bytes while the first store's connection is down.
	for _, afterCommit := range []bool{true, false} {
		id := "disconnect-here-" + map[bool]string{true: "after", false: "before"}[afterCommit]
		for n := range 2 {
			otherErr := errors.New("the connection was not closed")
			next.Store(&disconnect{afterCommit, func() { otherErr = otherStore.Append(t.Context(), id, n, []byte("start"), wield.StatusRunning) }})
			firstErr, secondErr := s.Append(t.Context(), id, n, []byte("start"), wield.StatusRunning), otherErr
			if !afterCommit {
				firstErr, secondErr = secondErr, firstErr
			}
			if firstErr != nil || !errors.Is(secondErr, wield.ErrBusy) {
				t.Errorf("%s, record %d: the first to commit got %v and the other %v; expected nil and ErrBusy", id, n, firstErr, secondErr)
			}
		}
	}

	var otherErr error
	next.Store(&disconnect{true, func() { _, otherErr = otherStore.Lock(t.Context(), "disconnect-here") }})
	unlock, err := s.Lock(t.Context(), "disconnect-here")
	if err != nil || !errors.Is(otherErr, wield.ErrBusy) {
		t.Fatalf("a lock whose response was lost: got %v, and the other store %v; expected nil and ErrBusy", err, otherErr)
	}
	next.Store(&disconnect{false, func() {}})
	unlock()
	unlock, err = otherStore.Lock(t.Context(), "disconnect-here")
	testutil.RequireNoError(t, err)
	unlock()
}

func testRoleWithoutCreatePrivilege(t *testing.T, d database) {
	admin := d.openPool(t)
	execSQL(t, admin, "CREATE ROLE app LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	app := database{d.driver, strings.Replace(d.source, "postgres@", "app@", 1)}
	_, err := sqlstore.New(t.Context(), app.openPool(t), nil)
	testutil.AssertErrorContains(t, err, "create the tables: ERROR: permission denied")

	d.openStore(t)
	execSQL(t, admin, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app")
	s := app.openStore(t)
	testutil.RequireNoError(t, s.Append(t.Context(), "a", 0, []byte("{}"), wield.StatusDone))
	testutil.RequireNoError(t, s.Delete(t.Context(), "a"))
}

func testRestart(t *testing.T, server *testserver.Server, d database) {
	s, shortTimeoutStore := d.openStore(t), newStore(t, d.openPool(t), &sqlstore.Options{Timeout: time.Second})
	testutil.RequireNoError(t, s.Append(t.Context(), "a", 0, []byte("before"), wield.StatusRunning))
	server.Crash()

	appendErr := make(chan error)
	go func() { appendErr <- s.Append(t.Context(), "a", 1, []byte("during"), wield.StatusDone) }()
	err := shortTimeoutStore.Append(t.Context(), "b", 0, []byte("never"), wield.StatusDone)
	testutil.AssertErrorContains(t, err, "unreachable")
	testutil.AssertErrorContains(t, err, server.Addr)
	if errors.Is(err, wield.ErrBusy) {
		t.Errorf("an outage was reported as ErrBusy: %v", err)
	}

	testutil.RequireNoError(t, server.Restart())
	testutil.RequireNoError(t, <-appendErr)
	if records, err := s.Load(t.Context(), "a", 0); err != nil || string(bytes.Join(records, []byte(" "))) != "before during" {
		t.Errorf("got %q and %v, expected both records", records, err)
	}
}
