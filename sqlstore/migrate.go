package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
)

// migrations[i] upgrades the schema from version i to i+1. A released migration never changes.
var migrations = [][]string{{
	`CREATE TABLE wield_conversations (id {id} NOT NULL PRIMARY KEY, records BIGINT NOT NULL, status TEXT NOT NULL, updated_ms BIGINT NOT NULL)`,
	`CREATE INDEX wield_conversations_status ON wield_conversations (status, updated_ms, id)`,
	`CREATE TABLE wield_records (id {id} NOT NULL, n BIGINT NOT NULL, writer TEXT NOT NULL, record {bytes} NOT NULL, PRIMARY KEY (id, n))`,
	`{cascade}`,
	`CREATE TABLE wield_locks (id {id} NOT NULL PRIMARY KEY, owner TEXT NOT NULL, expires_ms BIGINT NOT NULL)`,
}}

const selectVersion = `SELECT COALESCE(MAX(version), 0) FROM wield_schema`

// migrateSchema applies the missing migrations. If there are none it only reads,
// so that a role without the CREATE privilege can use the store.
func (s *Store) migrateSchema(ctx context.Context) error {
	var exists bool
	if err := s.db.QueryRowContext(ctx, s.dialect.schemaExistsQuery).Scan(&exists); err != nil {
		return err
	}
	if exists {
		if version, err := readVersion(s.db.QueryRowContext(ctx, selectVersion)); err != nil || version == len(migrations) {
			return err
		}
	}
	// Of two concurrent SQLite transactions, one fails with SQLITE_BUSY and is retried.
	return s.runTransaction(ctx, func(tx *sql.Tx) error {
		if s.dialect.migrationLock != "" {
			if _, err := tx.ExecContext(ctx, s.dialect.migrationLock); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS wield_schema (version INTEGER NOT NULL PRIMARY KEY)`); err != nil {
			return fmt.Errorf("create the tables: %w", err)
		}
		version, err := readVersion(tx.QueryRowContext(ctx, selectVersion))
		for ; err == nil && version < len(migrations); version++ {
			for _, statement := range migrations[version] {
				if _, err := tx.ExecContext(ctx, s.dialect.expandSQL(statement)); err != nil {
					return fmt.Errorf("upgrade the tables to version %d: %w", version+1, err)
				}
			}
			_, err = tx.ExecContext(ctx, s.dialect.expandSQL(`INSERT INTO wield_schema (version) VALUES ($1)`), version+1)
		}
		return err
	})
}

func readVersion(row *sql.Row) (version int, err error) {
	err = row.Scan(&version)
	if err == nil && (version < 0 || version > len(migrations)) {
		err = fmt.Errorf("the schema has version %d, and this release supports up to %d; upgrade wield", version, len(migrations))
	}
	return version, err
}
