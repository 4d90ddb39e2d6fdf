package keyring

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// rotationLock is the advisory lock of whoever rotates or reseals, as SQL.
const rotationLock = `hashtext('cmpd key')`

// rowLock is the lock that selectRing takes on the keyring's row.
type rowLock string

const (
	noLock    rowLock = ""
	forShare  rowLock = "FOR SHARE"
	forUpdate rowLock = "FOR UPDATE"
)

func selectRing(ctx context.Context, db postgres.DB, lock rowLock) (Ring, error) {
	ring, err := postgres.SelectOne[Ring](ctx, db,
		`SELECT sealed_keys AS packed, retired_ids AS retired, since FROM keyring `+string(lock))
	if errors.Is(err, pgx.ErrNoRows) {
		return Ring{}, ErrUnused
	}
	return ring, fault.Wrap(err, "reading the keyring")
}

func insertRing(ctx context.Context, db postgres.DB, packed []byte) error {
	_, err := db.Exec(ctx, `INSERT INTO keyring (sealed_keys) VALUES ($1) ON CONFLICT DO NOTHING`, packed)
	return fault.Wrap(err, "storing the keyring")
}

func replaceRing(ctx context.Context, db postgres.DB, packed []byte, retiredID string) error {
	_, err := db.Exec(ctx, `
		UPDATE keyring
		SET sealed_keys = $1, retired_ids = retired_ids || $2::text, since = now(), reseal_at = now() + $3::interval`,
		packed, retiredID, lateWrites)
	return fault.Wrap(err, "storing the keyring")
}

func postponeReseal(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `UPDATE keyring SET reseal_at = now() + $1::interval`, lateWrites)
	return fault.Wrap(err, "scheduling a reseal")
}

// dueReseal gives the time for which a reseal was scheduled, or nil if none is due.
func dueReseal(ctx context.Context, db postgres.DB) (*time.Time, error) {
	var at *time.Time
	err := db.QueryRow(ctx, `SELECT (SELECT reseal_at FROM keyring WHERE reseal_at <= now())`).Scan(&at)
	return at, fault.Wrap(err, "reading the keyring")
}

// clearReseal leaves a reseal that was scheduled for another time meanwhile.
func clearReseal(ctx context.Context, db postgres.DB, at time.Time) error {
	_, err := db.Exec(ctx, `UPDATE keyring SET reseal_at = NULL WHERE reseal_at = $1`, at)
	return fault.Wrap(err, "recording a reseal")
}

// upsertHolder records that a process is alive, and which key it has.
func upsertHolder(ctx context.Context, db postgres.DB, h *Holder) error {
	_, err := db.Exec(ctx, `
		INSERT INTO key_holders (id, name, key_id, sealed_public_key) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET key_id = $3, seen_at = now()`, h.id, h.name, h.key.ID(), h.sealedPublic)
	return fault.Wrap(err, "recording this process's key")
}

func deleteHolder(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `DELETE FROM key_holders WHERE id = $1`, id)
	return fault.Wrap(err, "deleting a key holder")
}

func deleteDeadHolders(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `DELETE FROM key_holders WHERE seen_at < now() - interval '7 days'`)
	return fault.Wrap(err, "deleting old key holders")
}

type holderKey struct {
	ID              string
	SealedPublicKey []byte
}

func listHolderKeys(ctx context.Context, db postgres.DB) ([]holderKey, error) {
	keys, err := postgres.Select[holderKey](ctx, db, `SELECT id, sealed_public_key FROM key_holders`)
	return keys, fault.Wrap(err, "listing the key holders")
}

func listProcesses(ctx context.Context, db postgres.DB) ([]Process, error) {
	processes, err := postgres.Select[Process](ctx, db,
		`SELECT name, key_id, seen_at < now() - $1::interval AS silent FROM key_holders ORDER BY id`, trustedFor)
	return processes, fault.Wrap(err, "listing the key holders")
}

func setOffer(ctx context.Context, db postgres.DB, holderID string, offer []byte) error {
	_, err := db.Exec(ctx, `UPDATE key_holders SET offer = $2 WHERE id = $1`, holderID, offer)
	return fault.Wrap(err, "handing on the new key")
}

// selectOffer gives the keyring, and the newest key as it was encrypted for one holder.
func selectOffer(ctx context.Context, db postgres.DB, holderID string) (packed, offer []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_keys, (SELECT offer FROM key_holders WHERE id = $1) FROM keyring`,
		holderID).Scan(&packed, &offer)
	return packed, offer, fault.Wrap(err, "reading the keyring")
}

// column holds sealed values. Its names are quoted for SQL.
type column struct{ Table, Name string }

// sealedColumns asks the database, so that a column needs only its name to be covered.
func sealedColumns(ctx context.Context, db postgres.DB) ([]column, error) {
	columns, err := postgres.Select[column](ctx, db, `
		SELECT quote_ident(relname) AS "table", quote_ident(attname) AS name
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE relnamespace = quote_ident(current_schema())::regnamespace AND relkind = 'r'
		  AND attname LIKE 'sealed\_%' AND atttypid = 'bytea'::regtype AND NOT attisdropped ORDER BY 1, 2`)
	return columns, fault.Wrap(err, "listing the encrypted columns")
}

// underOtherKey holds of a value that doesn't start with the mark $1.
func (c column) underOtherKey() string {
	return `substring(` + c.Name + ` FOR length($1::bytea)) <> $1`
}

func countUnderOtherKey(ctx context.Context, db postgres.DB, c column, mark []byte) (int, error) {
	var count int
	err := db.QueryRow(ctx, `SELECT count(*) FROM `+c.Table+` WHERE `+c.underOtherKey(), mark).Scan(&count)
	return count, fault.Wrap(err, "counting the values in "+c.Table)
}

// sealedValue is the row that a value is in, and the part of it that a reseal replaces.
type sealedValue struct {
	Ctid pgtype.TID
	Head []byte
}

// eachUnderOtherKey keeps the values that it finds in a cursor, so that one snapshot decides, and memory stays flat.
func eachUnderOtherKey(
	ctx context.Context, conn *pgx.Conn, c column, mark []byte, visit func(sealedValue) error,
) error {
	// A change that a crash loses only leaves its value under the replaced key, for Finish.
	if _, err := conn.Exec(ctx, `SET synchronous_commit = off`); err != nil {
		return err
	}
	declare := fmt.Sprintf(`
		DECLARE behind CURSOR WITH HOLD FOR SELECT ctid, substring(%s FOR %d) AS head FROM %s WHERE %s`,
		c.Name, seal.HeadSize, c.Table, c.underOtherKey())
	if _, err := conn.Exec(ctx, declare, mark); err != nil {
		return err
	}
	for {
		values, err := postgres.Select[sealedValue](ctx, conn, `FETCH 1000 FROM behind`)
		if err != nil {
			return err
		}
		if len(values) == 0 {
			_, err = conn.Exec(ctx, `CLOSE behind; RESET synchronous_commit`)
			return err
		}
		for _, value := range values {
			if err := visit(value); err != nil {
				return err
			}
		}
	}
}

// replaceHead locks one row for one statement, so it can't deadlock with an order.
// It reports false for a value that was written meanwhile. One with no Ctid is looked for in the whole table.
func replaceHead(ctx context.Context, db postgres.DB, c column, value sealedValue, head []byte) (bool, error) {
	update := fmt.Sprintf(`UPDATE %s SET %s = overlay(%[2]s PLACING $2 FROM 1) WHERE substring(%[2]s FOR %d) = $1`,
		c.Table, c.Name, seal.HeadSize)
	args := []any{value.Head, head}
	if value.Ctid.Valid {
		update, args = update+` AND ctid = $3`, append(args, value.Ctid)
	}
	updated, err := db.Exec(ctx, update, args...)
	return updated.RowsAffected() > 0, err
}
