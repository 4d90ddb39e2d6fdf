package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const (
	// ours holds of a row c of pg_class that is in cmpd's schema, and not an extension's.
	ours = `c.relnamespace = quote_ident(current_schema())::regnamespace
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`
	// backedUp leaves out what is only about running processes. A job is made again for each order that has none.
	backedUp = ours + ` AND c.relname !~ '^(river_|goose_db_version)' AND c.relname NOT IN ('workers', 'key_holders')`
	// plainText makes values read back as they were, whatever either database is set to.
	plainText = `SET client_encoding = 'UTF8'; SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = 'UTC';
		SET extra_float_digits = 3; SET bytea_output = hex; SET row_security = off`
)

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

func (t table) forCopy() string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = quoted(column)
	}
	return quoted(t.Name) + " (" + strings.Join(columns, ", ") + ")"
}

// listTables gives the tables that a backup has.
func listTables(ctx context.Context, db postgres.DB) ([]table, error) {
	tables, err := postgres.Select[table](ctx, db, `
		SELECT relname::text AS name, array_agg(attname::text ORDER BY attnum) AS columns
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relkind = 'r' AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND `+backedUp+`
		GROUP BY relname ORDER BY relname`)
	return tables, fault.Wrap(err, "listing the tables")
}

// allTableNames includes the tables that a backup leaves out.
func allTableNames(ctx context.Context, db postgres.DB) ([]string, error) {
	names, err := postgres.Column[string](ctx, db,
		`SELECT relname::text FROM pg_class c WHERE relkind IN ('r', 'p') AND `+ours+` ORDER BY 1`)
	return names, fault.Wrap(err, "listing the tables")
}

// beginReading begins the transaction that a backup reads.
// It trades the schema's lock for those of the tables, so that servers can start.
func beginReading(ctx context.Context, conn *pgx.Conn, tables []table) error {
	sql := plainText + `; COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;`
	for _, t := range tables {
		sql += `LOCK ` + quoted(t.Name) + ` IN ACCESS SHARE MODE;`
	}
	_, err := conn.Exec(ctx, sql+`SELECT pg_advisory_unlock_all()`)
	return fault.Wrap(err, "locking the tables")
}

func listSequences(ctx context.Context, db postgres.DB) ([]sequence, error) {
	sequences, err := postgres.Select[sequence](ctx, db, `
		SELECT relname::text AS name, last_value AS last
		FROM pg_class c JOIN pg_sequences ON sequencename = relname AND schemaname = current_schema()
		WHERE last_value IS NOT NULL AND `+backedUp+` ORDER BY relname`)
	return sequences, fault.Wrap(err, "reading the sequences")
}

// readTotals fills in the header's time, and its counts of stacks and orders.
func readTotals(ctx context.Context, db postgres.DB, h *Header) error {
	err := db.QueryRow(ctx, `
		SELECT now(), (SELECT count(*) FROM stacks WHERE ended_at IS NULL), (SELECT count(*) FROM orders)`,
	).Scan(&h.At, &h.Stacks, &h.Orders)
	return fault.Wrap(err, "counting stacks and orders")
}

func copyOut(ctx context.Context, conn *pgx.Conn, t table, w io.Writer) error {
	_, err := conn.PgConn().CopyTo(ctx, w, `COPY `+t.forCopy()+` TO STDOUT`)
	return err
}

func usePlainText(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, plainText)
	return fault.Wrap(err, "setting the formats of values")
}

// copyIn replaces a table's rows, since a migration may have given it some that the backup has too.
func copyIn(ctx context.Context, tx pgx.Tx, t table, rows io.Reader) error {
	if _, err := tx.Exec(ctx, `TRUNCATE `+quoted(t.Name)); err != nil {
		return err
	}
	_, err := tx.Conn().PgConn().CopyFrom(ctx, rows, `COPY `+t.forCopy()+` FROM STDIN`)
	return err
}

// setSequence does nothing for the sequence of a skipped table, for which to_regclass is null.
func setSequence(ctx context.Context, db postgres.DB, s sequence) error {
	_, err := db.Exec(ctx, `SELECT setval(to_regclass($1), $2)`, quoted(s.Name), s.Last)
	return fault.Wrap(err, "setting the sequence "+s.Name)
}

// withoutConstraints runs fill with no foreign keys or triggers, so that tables can be filled in any order and as they
// were. Putting them back checks every row.
func withoutConstraints(ctx context.Context, tx pgx.Tx, tables []table, fill func() error) error {
	type foreignKey struct{ DropSQL, AddSQL string }
	keys, err := postgres.Select[foreignKey](ctx, tx, `
		SELECT format('ALTER TABLE %I DROP CONSTRAINT %I;', relname, conname) AS drop_sql,
		       format('ALTER TABLE %I ADD CONSTRAINT %I %s;', relname, conname, pg_get_constraintdef(k.oid)) AS add_sql
		FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid WHERE contype = 'f' AND `+ours)
	if err != nil {
		return fmt.Errorf("listing the foreign keys: %w", err)
	}
	var remove, restore strings.Builder
	for _, key := range keys {
		remove.WriteString(key.DropSQL)
		restore.WriteString(key.AddSQL)
	}
	for _, t := range tables {
		fmt.Fprintf(&remove, `ALTER TABLE %s DISABLE TRIGGER USER;`, quoted(t.Name))
		fmt.Fprintf(&restore, `ALTER TABLE %s ENABLE TRIGGER USER; ANALYZE %[1]s;`, quoted(t.Name))
	}
	if _, err := tx.Exec(ctx, remove.String()); err != nil {
		return fmt.Errorf("removing the foreign keys: %w", err)
	}
	if err := fill(); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, restore.String())
	return fault.Wrap(err, "checking the restored rows")
}

// insertHold also ends each session and sign-in link: any of them may have been ended since,
// and a new one costs little.
func insertHold(ctx context.Context, tx pgx.Tx, backupAt *time.Time) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		INSERT INTO hold (backup_at) VALUES ($1)
		ON CONFLICT (one) DO UPDATE SET since = now(), backup_at = least(hold.backup_at, $1)`, backupAt)
	batch.Queue(`UPDATE orders SET held = true WHERE status IN ('queued', 'awaiting_approval')`)
	batch.Queue(`UPDATE tokens SET expires_at = now() WHERE kind <> 'token' AND expires_at > now()`)
	return fault.Wrap(tx.SendBatch(ctx, batch).Close(), "holding the orders")
}

// selectHold gives the zero Hold if there is none.
func selectHold(ctx context.Context, db postgres.DB) (Hold, error) {
	hold, err := postgres.SelectOne[Hold](ctx, db, `
		SELECT true AS held, since, backup_at,
		       (SELECT count(*) FROM orders WHERE held AND status IN ('queued', 'awaiting_approval')) AS orders,
		       (SELECT count(*) FROM stacks WHERE ended_at IS NULL AND lease_expires_at < now())
		       + (SELECT count(*) FROM environments WHERE ended_at IS NULL AND lease_expires_at < now())
		       AS expired_leases,
		       (SELECT count(*) FROM deliveries WHERE due_at IS NOT NULL) AS notifications,
		       (SELECT count(*) FROM hook_tasks WHERE due_at IS NOT NULL)
		       + (SELECT count(*) FROM pull_requests WHERE due_at <= now()) AS webhook_tasks,
		       (SELECT count(*) FROM environment_changes WHERE finished_at IS NULL) AS environment_changes
		FROM hold`)
	if errors.Is(err, pgx.ErrNoRows) {
		return Hold{}, nil
	}
	return hold, fault.Wrap(err, "reading the hold")
}

// deleteHold releases the held orders too. It pauses each rollout that was running in the backup, and drops what
// the schedules have due, since either may have ended since. A pull request may have been merged and applied since,
// so its plans count as not reviewed until it is seen to be open. Each sync sends everything again, since its
// instance may have been told newer values. It reports whether there was a hold.
func deleteHold(ctx context.Context, tx pgx.Tx) (bool, error) {
	deleted, err := tx.Exec(ctx, `
		WITH paused AS (
			UPDATE rollouts SET status = 'paused' WHERE status = 'running' AND created_at < (SELECT since FROM hold)
		), passed AS (UPDATE schedule_marks SET until = now() WHERE EXISTS (SELECT FROM hold)),
		dropped AS (DELETE FROM schedule_runs WHERE status = 'pending' AND EXISTS (SELECT FROM hold)),
		resent AS (INSERT INTO cmdb_sync_changes (sync_id, again) SELECT id, true FROM cmdb_syncs, hold),
		unreviewed AS (UPDATE pull_request_stacks SET is_shown = false WHERE is_shown AND EXISTS (SELECT FROM hold)),
		asked AS (
			UPDATE pull_requests SET due_at = now(), unreported = true, posted = posted - 'digest'
			WHERE state = 'open' AND EXISTS (SELECT FROM hold)
		) DELETE FROM hold`)
	if err != nil {
		return false, fmt.Errorf("ending the hold: %w", err)
	}
	if deleted.RowsAffected() == 0 {
		return false, nil
	}
	_, err = tx.Exec(ctx, `UPDATE orders SET held = false WHERE held`)
	return true, fault.Wrap(err, "releasing the held orders")
}
