package issuer

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// selectURL gives none or one.
func selectURL(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db, `SELECT url FROM issuer`)
}

func upsertURL(ctx context.Context, db postgres.DB, url string) error {
	_, err := db.Exec(ctx, `INSERT INTO issuer (url) VALUES ($1) ON CONFLICT (one) DO UPDATE SET url = $1`, url)
	return err
}

type keyRow struct {
	Key
	PublicKey, SealedPrivateKey []byte
	// Now is the database's time, by which every process has to agree on a key's status.
	Now time.Time
}

// selectKeys gives them newest first. The oldest never counts as next, so one signs even if the clock is set back.
func selectKeys(ctx context.Context, db postgres.DB) ([]keyRow, error) {
	keys, err := postgres.Select[keyRow](ctx, db, `
		SELECT id, public_key, sealed_private_key, created_at, signs_from, statement_timestamp() AS now,
			lead(signs_from) OVER in_turn + $1::interval AS published_until,
			CASE WHEN lead(signs_from) OVER in_turn <= statement_timestamp() THEN 'retired'
				WHEN signs_from > statement_timestamp() AND row_number() OVER in_turn > 1 THEN 'next'
				ELSE 'signing' END AS status
		FROM signing_keys WINDOW in_turn AS (ORDER BY signs_from) ORDER BY signs_from DESC`, overlap)
	return keys, fault.Wrap(err, "reading the signing keys")
}

// lockKeys holds up no reader, and no backup.
func lockKeys(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `LOCK signing_keys IN SHARE ROW EXCLUSIVE MODE`)
	return fault.Wrap(err, "locking the signing keys")
}

func insertKey(ctx context.Context, db postgres.DB, id string, public, sealed []byte, wait time.Duration) error {
	_, err := db.Exec(ctx, `
		INSERT INTO signing_keys (id, public_key, sealed_private_key, created_at, signs_from)
		VALUES ($1, $2, $3, statement_timestamp(), statement_timestamp() + $4::interval)`, id, public, sealed, wait)
	return fault.Wrap(err, "storing the signing key")
}

func deleteKey(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `DELETE FROM signing_keys WHERE id = $1`, id)
	return fault.Wrap(err, "withdrawing the signing key")
}
