// Package keyring ties the encryption key to a database, and replaces it while the processes that hold it run.
package keyring

import (
	"context"
	"errors"
	"time"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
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
func Load(ctx context.Context, db postgres.DB) (Ring, error) { return selectRing(ctx, db, noLock) }

// Begin gives a database its first key, unless another server was quicker.
func Begin(ctx context.Context, db postgres.DB, key *seal.Key) error {
	return insertRing(ctx, db, key.Pack())
}
