// Package sqlstore_test tests package sqlstore with the real drivers and a PostgreSQL server.
package sqlstore_test

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testserver"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/sqlstore"
	"github.com/wield/wield/storetest"
)

// A database is the driver name and data source name of one test's database.
type database struct{ driver, source string }

// openPool returns a new connection pool with default settings, as another process would open.
func (d database) openPool(t *testing.T) *sql.DB {
	t.Helper()
	db, err := sql.Open(d.driver, d.source)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func (d database) openStore(t *testing.T) *sqlstore.Store { return newStore(t, d.openPool(t), nil) }

func newStore(t *testing.T, db *sql.DB, opts *sqlstore.Options) *sqlstore.Store {
	t.Helper()
	s, err := sqlstore.New(t.Context(), db, opts)
	testutil.RequireNoError(t, err)
	return s
}

func execSQL(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	testutil.RequireNoError(t, err)
}

func newSQLite(t *testing.T) database {
	return database{"sqlite", filepath.Join(t.TempDir(), "agent.db")}
}

func newPostgres(t *testing.T, server *testserver.Server) database {
	name := "test_" + strings.ToLower(rand.Text())
	execSQL(t, database{"pgx", server.URL("postgres")}.openPool(t), "CREATE DATABASE "+name)
	return database{"pgx", server.URL(name)}
}

// runCommonTests runs the tests that apply to every dialect, each on a new database from create.
func runCommonTests(t *testing.T, create func(*testing.T) database) {
	for name, test := range map[string]func(*testing.T, database){
		"suite": func(t *testing.T, d database) {
			storetest.Run(t, func(t *testing.T) wield.Store { return d.openStore(t) })
		},
		"concurrent startup": testConcurrentStartup,
		"newer schema":       testNewerSchemaIsRejected,
		"lease":              testLease,
		"list":               testList,
		"invalid input":      testInvalidInput,
	} {
		t.Run(name, func(t *testing.T) { test(t, create(t)) })
	}
}

func TestSQLite(t *testing.T) { runCommonTests(t, newSQLite) }

// A file that already has tables keeps its rollback journal, in which readers block writers.
func TestSQLiteWithExistingTables(t *testing.T) {
	create := func(t *testing.T) database {
		d := newSQLite(t)
		execSQL(t, d.openPool(t), "CREATE TABLE orders (id TEXT)")
		return d
	}
	runCommonTests(t, create)
	for expected, d := range map[string]database{"delete": create(t), "wal": newSQLite(t)} {
		d.openStore(t)
		var mode string
		testutil.RequireNoError(t, d.openPool(t).QueryRow("PRAGMA journal_mode").Scan(&mode))
		if mode != expected {
			t.Errorf("the journal mode is %q, expected %q", mode, expected)
		}
	}
}

// Concurrent appends share a transaction, but the failure of one must not fail the others.
func TestSQLiteFailedAppendDoesNotFailBatch(t *testing.T) {
	d := newSQLite(t)
	s := d.openStore(t)
	execSQL(t, d.openPool(t), `CREATE TRIGGER inject_failure BEFORE INSERT ON wield_records WHEN new.id LIKE '%7' BEGIN SELECT RAISE(ABORT, 'injected failure'); END`)
	var wg sync.WaitGroup
	for i := range 50 {
		wg.Go(func() {
			err := s.Append(t.Context(), fmt.Sprint(i), 0, []byte("{}"), wield.StatusDone)
			if i%10 == 7 {
				testutil.AssertErrorContains(t, err, "injected failure")
			} else if err != nil {
				t.Errorf("append %d: %v", i, err)
			}
		})
	}
	wg.Wait()
	if entries, err := s.List(t.Context(), wield.StatusDone, sqlstore.Entry{}, 100); len(entries) != 45 {
		t.Errorf("got %d conversations and %v, expected 45", len(entries), err)
	}
}

func TestSQLiteInMemoryIsRejected(t *testing.T) {
	for _, source := range []string{":memory:", "", "file::memory:?cache=shared", "file:a?mode=memory"} {
		_, err := sqlstore.New(t.Context(), database{"sqlite", source}.openPool(t), nil)
		testutil.AssertErrorContains(t, err, "wield.MemoryStore")
	}
}

func TestPostgres(t *testing.T) {
	server := testserver.StartForTest(t, testserver.StartPostgres)
	runCommonTests(t, func(t *testing.T) database { return newPostgres(t, server) })
	t.Run("lost responses", func(t *testing.T) { testLostResponses(t, newPostgres(t, server)) })
	t.Run("role without CREATE", func(t *testing.T) { testRoleWithoutCreatePrivilege(t, newPostgres(t, server)) })
	t.Run("restart", func(t *testing.T) { testRestart(t, server, newPostgres(t, server)) })
}

func testConcurrentStartup(t *testing.T, d database) {
	var wg sync.WaitGroup
	for i := range 12 {
		db := d.openPool(t)
		wg.Go(func() {
			s, err := sqlstore.New(t.Context(), db, nil)
			if err == nil {
				err = s.Append(t.Context(), fmt.Sprint(i), 0, []byte("{}"), wield.StatusDone)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if entries, err := d.openStore(t).List(t.Context(), wield.StatusDone, sqlstore.Entry{}, 100); len(entries) != 12 {
		t.Errorf("got %d conversations and %v, expected 12", len(entries), err)
	}
}

func testNewerSchemaIsRejected(t *testing.T, d database) {
	d.openStore(t)
	execSQL(t, d.openPool(t), "INSERT INTO wield_schema (version) VALUES (99)")
	_, err := sqlstore.New(t.Context(), d.openPool(t), nil)
	testutil.AssertErrorContains(t, err, "version 99")
}

func testLease(t *testing.T, d database) {
	const lease = 600 * time.Millisecond
	db, other := d.openPool(t), d.openStore(t)
	unlock, err := newStore(t, db, &sqlstore.Options{Lease: lease}).Lock(t.Context(), "a")
	testutil.RequireNoError(t, err)
	defer unlock()

	// The expiry is read from the database, so that a slow machine cannot fail the test.
	observerDB := d.openPool(t)
	expiries := map[int64]bool{}
	waitUntil(t, "the lease is renewed twice", func() bool {
		var ms int64
		if observerDB.QueryRow("SELECT expires_ms FROM wield_locks").Scan(&ms) == nil {
			expiries[ms] = true
		}
		return len(expiries) > 2
	})
	if last := time.UnixMilli(slices.Max(slices.Collect(maps.Keys(expiries)))); time.Until(last) > lease || time.Until(last) < -time.Minute {
		t.Errorf("the lease expires at %v, expected one lease duration after its renewal", last)
	}

	db.Close() // stops the renewals, as a crash would
	waitUntil(t, "the lease expires", func() bool {
		unlock, err := other.Lock(t.Context(), "a")
		if err == nil {
			unlock()
		} else if !errors.Is(err, wield.ErrBusy) {
			t.Fatal(err)
		}
		return err == nil
	})
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}

func testList(t *testing.T, d database) {
	s := d.openStore(t)
	var expected []string
	for i := range 25 {
		id := fmt.Sprintf("c%02d", i)
		testutil.RequireNoError(t, s.Append(t.Context(), id, 0, []byte("{}"), wield.StatusPaused))
		if i%5 == 0 {
			testutil.RequireNoError(t, s.Append(t.Context(), id, 1, []byte("{}"), wield.StatusDone))
		} else if i == 7 {
			testutil.RequireNoError(t, s.Delete(t.Context(), id))
		} else {
			expected = append(expected, id)
		}
	}
	// Equal timestamps span several pages, and c24 has the oldest timestamp.
	execSQL(t, d.openPool(t), "UPDATE wield_conversations SET updated_ms = CASE id WHEN 'c24' THEN 1000 ELSE 2000 END WHERE status = 'paused'")
	expected = append([]string{"c24"}, expected[:len(expected)-1]...)

	var got []string
	for after := (sqlstore.Entry{}); ; {
		page, err := s.List(t.Context(), wield.StatusPaused, after, 4)
		testutil.RequireNoError(t, err)
		for _, after = range page {
			got = append(got, after.ID)
		}
		if len(page) != 4 {
			break
		}
	}
	if !slices.Equal(got, expected) {
		t.Errorf("paused: got %v, expected %v", got, expected)
	}
	done, err := s.List(t.Context(), wield.StatusDone, sqlstore.Entry{}, 100)
	if err != nil || len(done) != 5 || time.Since(done[0].Updated).Abs() > 10*time.Minute {
		t.Errorf("done: got %v and %v, expected 5 with a current timestamp", done, err)
	}
}

func testInvalidInput(t *testing.T, d database) {
	s := d.openStore(t)
	for id, expected := range map[string]string{"a\x00b": "NUL", "\xff": "UTF-8", strings.Repeat("x", 1001): "limit is 1000"} {
		_, err := s.Lock(t.Context(), id)
		testutil.AssertErrorContains(t, err, expected)
		_, err = s.Load(t.Context(), id, 0)
		testutil.AssertErrorContains(t, err, expected)
		testutil.AssertErrorContains(t, s.Append(t.Context(), id, 0, []byte("{}"), wield.StatusDone), expected)
	}
	_, err := s.List(t.Context(), "Paused", sqlstore.Entry{}, 1)
	testutil.AssertErrorContains(t, err, `invalid status "Paused"`)
	_, err = s.List(t.Context(), wield.StatusPaused, sqlstore.Entry{}, 0)
	testutil.AssertErrorContains(t, err, "limit is 0")
	_, err = sqlstore.New(t.Context(), d.openPool(t), &sqlstore.Options{Lease: 30}) // nanoseconds
	testutil.AssertErrorContains(t, err, "Lease is 30ns")
}
