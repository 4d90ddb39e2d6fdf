package users

import (
	"context"
	"net/netip"
	"time"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// How many wrong passwords are taken within the window. The limit for a user is several times that for one address,
// and spares the addresses that they have signed in from, so that a stranger can't lock them out.
const (
	attemptWindow     = 5 * time.Minute
	perUserAndAddress = 10
	perUser           = 50
	perAddress        = 100
)

// Network gives what counts as one address: for IPv6, the /64 that one machine commonly has to itself.
func Network(source string) string {
	if address, err := netip.ParseAddr(source); err == nil && address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return source
}

// attempt is one try of a password. It counts as wrong until it has succeeded, so that many at once gain nothing.
type attempt struct {
	id       string
	userHash []byte
	address  string
}

func newAttempt(name, source string) attempt {
	return attempt{postgres.NewID(), hash(name), Network(source)}
}

// begin is a Throttled error if a limit has been reached. Otherwise it records the attempt, if that counts.
func (a attempt) begin(ctx context.Context, db postgres.DB, counts bool) error {
	var wait *time.Duration
	// A batch is one transaction.
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('cmpd attempts by user'), hashtext($1::bytea::text))`, a.userHash)
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('cmpd attempts by address'), hashtext($1))`, a.address)
	batch.Queue(`
		WITH recent AS (
			SELECT at, user_hash = $1 AS same_user, address = $2 AS same_address FROM password_attempts
			WHERE (user_hash = $1 OR address = $2) AND at > now() - $3::interval
		), barred AS (
			SELECT greatest(
				(SELECT at FROM recent WHERE same_user AND same_address ORDER BY at DESC OFFSET $4 LIMIT 1),
				(SELECT at FROM recent WHERE same_address ORDER BY at DESC OFFSET $5 LIMIT 1),
				(SELECT at FROM recent WHERE same_user AND NOT EXISTS (SELECT FROM known_addresses WHERE user_hash = $1 AND address = $2)
					ORDER BY at DESC OFFSET $6 LIMIT 1)
			) + $3::interval - now() AS wait
		), counted AS (
			INSERT INTO password_attempts (id, user_hash, address) SELECT $7::text, $1, $2 FROM barred WHERE wait IS NULL AND $8
		)
		SELECT wait FROM barred`, a.userHash, a.address, attemptWindow, perUserAndAddress-1, perAddress-1, perUser-1, a.id, counts,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&wait) })
	if err := db.SendBatch(ctx, batch).Close(); err != nil || wait == nil {
		return err
	}
	return fault.Wait(min(*wait, attemptWindow), "there have been too many wrong passwords")
}

func (a attempt) succeed(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `
		WITH forgiven AS (DELETE FROM password_attempts WHERE id = $1)
		INSERT INTO known_addresses (user_hash, address) VALUES ($2, $3) ON CONFLICT (user_hash, address) DO UPDATE SET at = now()`,
		a.id, a.userHash, a.address)
	return err
}
