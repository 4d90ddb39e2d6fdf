package defs

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// StackKind is the Kind of a live stack among the users of a definition.
const StackKind = "stack"

func lockForWriting(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd definitions'))`)
	return err
}

// Hold keeps every definition as it is until the transaction ends.
func Hold(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock_shared(hashtext('cmpd definitions'))`)
	return err
}

// SetUses records all that user uses, which can then not be deleted.
func SetUses(ctx context.Context, db postgres.DB, user Ref, uses []Ref) error {
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM definition_uses WHERE user_kind = $1 AND user_name = $2`, user.Kind, user.Name)
	for _, used := range uses {
		batch.Queue(`INSERT INTO definition_uses VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			user.Kind, user.Name, used.Kind, used.Name)
	}
	return db.SendBatch(ctx, batch).Close()
}

// Users names those that use a definition, for a message; empty if there are none. With a kind, only those of that kind.
func Users(ctx context.Context, db postgres.DB, ref Ref, kind string) (string, error) {
	users, err := postgres.Column[string](ctx, db, `
		SELECT user_kind || ' ' || user_name FROM definition_uses
		WHERE kind = $1 AND name = $2 AND $3 IN ('', user_kind) ORDER BY 1`, ref.Kind, ref.Name, kind)
	return fault.Some(users, 10), err
}

// usersFor is Users for one who may not see them all. Of those, it gives only the kinds.
func (s *Store) usersFor(ctx context.Context, db postgres.DB, caller auth.Caller, ref Ref) (string, error) {
	kinds, err := postgres.Column[string](ctx, db,
		`SELECT DISTINCT user_kind FROM definition_uses WHERE kind = $1 AND name = $2 ORDER BY 1`, ref.Kind, ref.Name)
	for i, kind := range kinds {
		right := auth.SeeAll
		if k, isDefinition := s.kinds[kind]; isDefinition {
			right = k.info().Read
		}
		if !caller.Can(right) {
			kinds[i] = "at least one " + kind
		} else if kinds[i], err = Users(ctx, db, ref, kind); err != nil {
			return "", err
		}
	}
	return strings.Join(kinds, ", "), err
}

// Delete removes a stored definition. A shipped one of its name then takes effect again.
func (s *Store) Delete(ctx context.Context, caller auth.Caller, ref Ref, precondition Precondition) error {
	if err := s.requireOn(ctx, caller, s.kinds[ref.Kind].info().Write, ref); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := lockForWriting(ctx, tx); err != nil {
			return err
		}
		found, err := s.need(ctx, tx, ref)
		if err != nil {
			return err
		}
		if err := checkVersion(ref, found, precondition); err != nil {
			return err
		}
		if err := s.checkDeletable(ctx, tx, caller, ref, found); err != nil {
			return err
		}
		if _, err := addVersion(ctx, tx, caller, ref, nil, ""); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM definitions WHERE kind = $1 AND name = $2`, ref.Kind, ref.Name); err != nil {
			return err
		}
		if err := SetUses(ctx, tx, ref, nil); err != nil {
			return err
		}
		return s.kinds[ref.Kind].deleted(ctx, tx, ref.Name)
	})
}

func (s *Store) checkDeletable(ctx context.Context, tx pgx.Tx, caller auth.Caller, ref Ref, found Found) error {
	if found.Version == 0 {
		return fault.New(fault.Conflict, "%s comes with cmpd and can't be deleted; apply one of that name to replace it", ref)
	}
	if s.IsShipped(ref) {
		return nil
	}
	users, err := s.usersFor(ctx, tx, caller, ref)
	if err == nil && users != "" {
		err = fault.New(fault.Conflict, "%s is in use by %s", ref, users)
	}
	return err
}
