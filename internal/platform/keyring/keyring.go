// Package keyring ties the encryption key to a database, and replaces it while the processes that hold it run.
package keyring

import (
	"context"
	"errors"
	"time"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
)

// ErrUnused says that a database has no key.
var ErrUnused = errors.New("no server has started on this database yet")

// Ring is what a database, or a backup, keeps of its key.
type Ring struct {
	// Packed is for the key's Unpack.
	Packed []byte `json:"packed"`
	// Retired has the ids of the keys that were replaced.
	Retired []string  `json:"retired"`
	Since   time.Time `json:"since"`
}

// KeyID names the key that opens it.
func (r Ring) KeyID() string { return seal.KeyID(r.Packed) }

// Load gives ErrUnused if there is none.
func Load(ctx context.Context, db postgres.DB) (Ring, error) { return load(ctx, db, "") }

func load(ctx context.Context, db postgres.DB, lock string) (r Ring, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_keys, retired_ids, since FROM keyring `+lock).Scan(&r.Packed, &r.Retired, &r.Since)
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrUnused
	}
	return r, err
}

// Begin gives a database its first key, unless another server was quicker.
func Begin(ctx context.Context, db postgres.DB, key *seal.Key) error {
	_, err := db.Exec(ctx, `INSERT INTO keyring (sealed_keys) VALUES ($1) ON CONFLICT DO NOTHING`, key.Pack())
	return err
}
