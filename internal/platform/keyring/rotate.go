package keyring

import (
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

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
		ring, err := selectRing(ctx, tx, forUpdate)
		if err != nil {
			return err
		}
		if ring.KeyID() != old.ID() {
			return errors.New("another rotation has just changed the key, and this one has changed nothing")
		}
		if err := replaceRing(ctx, tx, next.Pack(), old.ID()); err != nil {
			return err
		}
		if err := offerToHolders(ctx, tx, next); err != nil {
			return err
		}
		return audit.Record(ctx, tx, auth.Server, "rotate key", old.ID()+" to "+next.ID())
	})
}

// offerToHolders encrypts the next key for each holder.
func offerToHolders(ctx context.Context, tx pgx.Tx, next *seal.Key) error {
	holders, err := listHolderKeys(ctx, tx)
	if err != nil {
		return err
	}
	for _, holder := range holders {
		raw, err := next.Open(holderLabel(holder.ID), holder.SealedPublicKey)
		if err != nil {
			// Whoever wrote this never had the key.
			if err := deleteHolder(ctx, tx, holder.ID); err != nil {
				return err
			}
			continue
		}
		public, err := kem.NewPublicKey(raw)
		if err != nil {
			return err
		}
		offer, err := hpke.Seal(public, kdf, aead, []byte(holderLabel(holder.ID)), []byte(next.Text()))
		if err != nil {
			return err
		}
		if err := setOffer(ctx, tx, holder.ID, offer); err != nil {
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
	ring, err := Load(ctx, conn)
	if err != nil {
		return 0, err
	}
	if ring.KeyID() != key.ID() {
		return 0, errors.New("another rotation has changed the key since")
	}
	for deadline := time.Now().Add(trustedFor + BeatEvery); ; time.Sleep(50 * time.Millisecond) {
		processes, err := listProcesses(ctx, conn)
		if err != nil {
			return 0, err
		}
		behind := slices.DeleteFunc(processes, func(p Process) bool { return p.Silent || p.KeyID == key.ID() })
		switch {
		case len(behind) == 0:
			return reseal(ctx, conn, key)
		case time.Now().After(deadline):
			return 0, fmt.Errorf("%s runs, and has not taken the new key: start it again with that key", behind[0].Name)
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
	if status.Processes, err = listProcesses(ctx, db); err != nil {
		return status, err
	}
	columns, err := sealedColumns(ctx, db)
	if err != nil {
		return status, err
	}
	for _, c := range columns {
		behind, err := countUnderOtherKey(ctx, db, c, seal.MarkOf(status.Packed))
		if err != nil {
			return status, err
		}
		status.Behind += behind
	}
	return status, nil
}

// Running names the servers and workers that use the database.
func Running(ctx context.Context, db postgres.DB) ([]string, error) {
	processes, err := listProcesses(ctx, db)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range processes {
		if !p.Silent {
			names = append(names, p.Name)
		}
	}
	return names, nil
}
