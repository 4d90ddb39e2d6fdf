package keyring

import (
	"cmp"
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"time"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// rotationLock is held by whoever rotates or reseals.
const rotationLock = `hashtext('cmpd key')`

// Switch makes next the database's key, and hands it to each holder, in one transaction. Next must be kept safe before.
func Switch(ctx context.Context, pool *pgxpool.Pool, old, next *seal.Key) error {
	if err := next.Replace(old); err != nil {
		return err
	}
	conn, err := postgres.Alone(ctx, pool, rotationLock)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		ring, err := load(ctx, tx, "FOR UPDATE")
		if err != nil {
			return err
		}
		if ring.KeyID() != old.ID() {
			return errors.New("another rotation has just changed the key, and this one has changed nothing")
		}
		if _, err := tx.Exec(ctx, `UPDATE keyring SET sealed_keys = $1, retired_ids = retired_ids || $2::text, since = now(), reseal_at = now() + $3::interval`,
			next.Pack(), old.ID(), lateWrites); err != nil {
			return err
		}
		return cmp.Or(offer(ctx, tx, next), audit.Record(ctx, tx, auth.Server, "rotate key", old.ID()+" to "+next.ID()))
	})
}

func offer(ctx context.Context, tx pgx.Tx, next *seal.Key) error {
	type entry struct {
		ID     string
		Sealed []byte
	}
	entries, err := postgres.Rows[entry](ctx, tx, `SELECT id, sealed_public_key FROM key_holders`)
	if err != nil {
		return err
	}
	for _, e := range entries {
		raw, err := next.Open(holderLabel(e.ID), e.Sealed)
		if err != nil {
			// Whoever wrote this never had the key.
			if _, err := tx.Exec(ctx, `DELETE FROM key_holders WHERE id = $1`, e.ID); err != nil {
				return err
			}
			continue
		}
		public, err := kem.NewPublicKey(raw)
		if err != nil {
			return err
		}
		offer, err := hpke.Seal(public, kdf, aead, []byte(holderLabel(e.ID)), []byte(next.Text()))
		if err == nil {
			_, err = tx.Exec(ctx, `UPDATE key_holders SET offer = $2 WHERE id = $1`, e.ID, offer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Complete waits until no running process seals under a replaced key, and then puts every stored value under this one.
// It gives the number of values that it changed. It can be cut short, and run again.
func Complete(ctx context.Context, pool *pgxpool.Pool, key *seal.Key) (int, error) {
	conn, err := postgres.Alone(ctx, pool, rotationLock)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	if ring, err := Load(ctx, conn); err != nil || ring.KeyID() != key.ID() {
		return 0, cmp.Or(err, errors.New("another rotation has changed the key since"))
	}
	for deadline := time.Now().Add(trustedFor + BeatEvery); ; time.Sleep(50 * time.Millisecond) {
		behind, err := postgres.Column[string](ctx, conn, `SELECT name FROM key_holders WHERE key_id <> $1 AND seen_at > now() - $2::interval`, key.ID(), trustedFor)
		switch {
		case err != nil:
			return 0, err
		case len(behind) == 0:
			return reseal(ctx, conn, key)
		case time.Now().After(deadline):
			return 0, fmt.Errorf("%s runs, and has not taken the new key: start it again with that key", behind[0])
		}
	}
}

// Process is a holder, as others see it.
type Process struct {
	Name, KeyID string
	// Silent is true for one that has died, or is cut off.
	Silent bool
}

// Status says how far the last rotation has come.
type Status struct {
	Ring
	Processes []Process
	// Behind counts the values that are not under the current key.
	Behind int
}

// Inspect needs no key.
func Inspect(ctx context.Context, db postgres.DB) (status Status, err error) {
	if status.Ring, err = Load(ctx, db); err != nil {
		return status, err
	}
	if status.Processes, err = postgres.Rows[Process](ctx, db,
		`SELECT name, key_id, seen_at < now() - $1::interval FROM key_holders ORDER BY id`, trustedFor); err != nil {
		return status, err
	}
	columns, err := sealedColumns(ctx, db)
	for _, c := range columns {
		var behind int
		err = cmp.Or(err, db.QueryRow(ctx, `SELECT count(*) FROM `+c.Table+` WHERE `+c.behind(), seal.MarkOf(status.Packed)).Scan(&behind))
		status.Behind += behind
	}
	return status, err
}

// Running names the servers and workers that use the database.
func Running(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db, `SELECT name FROM key_holders WHERE seen_at > now() - $1::interval ORDER BY id`, trustedFor)
}
