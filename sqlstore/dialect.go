package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// A dialect holds the SQL that differs between SQLite and PostgreSQL.
type dialect struct {
	replacer          *strings.Replacer // expands placeholders such as {now}
	schemaExistsQuery string            // selects whether the table wield_schema exists
	migrationLock     string            // blocks other migrations until the transaction ends
}

var (
	sqlite = &dialect{
		replacer: strings.NewReplacer(
			"$", "?",
			"{now}", "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
			"{id}", "TEXT",
			"{bytes}", "BLOB",
			// A trigger replaces the foreign key, which SQLite enforces only if each connection enables it.
			"{cascade}", `CREATE TRIGGER wield_delete AFTER DELETE ON wield_conversations BEGIN DELETE FROM wield_records WHERE id = old.id; END`,
		),
		schemaExistsQuery: `SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'wield_schema')`,
	}
	postgres = &dialect{
		replacer: strings.NewReplacer(
			"{now}", "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
			"{id}", `TEXT COLLATE "C"`,
			"{bytes}", "BYTEA",
			"{cascade}", `ALTER TABLE wield_records ADD FOREIGN KEY (id) REFERENCES wield_conversations ON DELETE CASCADE`,
		),
		schemaExistsQuery: `SELECT to_regclass('wield_schema') IS NOT NULL`,
		migrationLock:     `SELECT pg_advisory_xact_lock(512869362788)`, // "wield" in ASCII
	}
)

func (d *dialect) expandSQL(statement string) string { return d.replacer.Replace(statement) }

// detectDialect queries db for its version, because a driver may be wrapped or renamed.
func detectDialect(ctx context.Context, db *sql.DB) (*dialect, error) {
	var version string
	switch err := db.QueryRowContext(ctx, `SELECT version()`).Scan(&version); {
	case err == nil && strings.HasPrefix(version, "PostgreSQL"):
		return postgres, nil
	case err == nil:
		return nil, fmt.Errorf("the database is %.60q; use SQLite or PostgreSQL, or implement wield.Store for it", version)
	case !strings.Contains(err.Error(), "no such function"): // SQLite has no version(), and its drivers share no error type
		return nil, err
	}
	return sqlite, prepareSQLite(ctx, db)
}

func prepareSQLite(ctx context.Context, db *sql.DB) error {
	var (
		file                  string
		isEmpty, syncsCommits bool
	)
	err := db.QueryRowContext(ctx, `SELECT file, NOT EXISTS (SELECT 1 FROM sqlite_master), (SELECT synchronous >= 2 FROM pragma_synchronous)
		FROM pragma_database_list WHERE name = 'main'`).Scan(&file, &isEmpty, &syncsCommits)
	switch {
	case err != nil:
		return err
	case file == "":
		return errors.New("the SQLite database is in memory or temporary, so it is lost when its connection closes; give it a file name, or use new(wield.MemoryStore)")
	case isEmpty && syncsCommits:
		// The journal mode persists in the file, so it is set only if the file has no tables.
		// WAL needs fewer disk writes, and is equally durable if every commit is synced.
		_, err = db.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
	}
	return err
}

func (s *Store) runTransaction(ctx context.Context, body func(*sql.Tx) error) error {
	var opts sql.TxOptions
	if s.dialect == postgres {
		opts.Isolation = sql.LevelReadCommitted // to read rows committed while waiting for migrationLock
	}
	tx, err := s.db.BeginTx(ctx, &opts)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := body(tx); err != nil {
		return err
	}
	return tx.Commit()
}
