package defs

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// StackKind is the Kind of a live stack among the users of a definition.
const StackKind = "stack"

// usersFor names what uses a definition. Of the users that the caller may not see, it gives only the kind.
func (s *Store) usersFor(ctx context.Context, db postgres.DB, caller auth.Caller, ref Ref) (string, error) {
	kinds, err := listUserKinds(ctx, db, ref)
	if err != nil {
		return "", err
	}
	for i, kind := range kinds {
		right := auth.SeeAll
		if k, isDefinition := s.kinds[kind]; isDefinition {
			right = k.info().Read
		}
		if !caller.Can(right) {
			kinds[i] = "at least one " + kind
		} else if kinds[i], err = UsersOfKind(ctx, db, ref, kind); err != nil {
			return "", err
		}
	}
	return strings.Join(kinds, ", "), nil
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
		return s.deleteIn(ctx, tx, caller, ref, precondition)
	})
}

func (s *Store) deleteIn(ctx context.Context, tx pgx.Tx, caller auth.Caller, ref Ref, precondition Precondition) error {
	found, err := s.require(ctx, tx, ref)
	if err != nil {
		return err
	}
	if err := checkVersion(ref, found, precondition); err != nil {
		return err
	}
	if err := s.checkDeletable(ctx, tx, caller, ref, found); err != nil {
		return err
	}
	note := ""
	if s.IsShipped(ref) {
		note = ": back to the shipped one"
	}
	if _, err := addVersion(ctx, tx, caller, ref, nil, note); err != nil {
		return err
	}
	if err := deleteCurrent(ctx, tx, ref); err != nil {
		return err
	}
	if err := SetUses(ctx, tx, ref, nil); err != nil {
		return err
	}
	if s.IsShipped(ref) {
		if err := s.checkShipped(ctx, tx, ref, found.Definition); err != nil {
			return err
		}
	}
	return s.kinds[ref.Kind].deleted(ctx, tx, ref.Name)
}

// checkShipped holds a shipped definition that takes effect again to all that it would be held to if it were applied.
func (s *Store) checkShipped(ctx context.Context, tx pgx.Tx, ref Ref, deleted Definition) error {
	shipped, err := s.effective(ref, row{})
	if err != nil {
		return err
	}
	c := &Checker{DB: tx, Previous: deleted, uses: map[Ref]bool{}}
	if err := s.kinds[ref.Kind].check(ctx, c, shipped.Definition); err != nil || c.err != nil {
		return errors.Join(err, c.err)
	}
	var causes []string
	for _, problem := range c.Problems {
		causes = append(causes, problem.Message)
	}
	if causes != nil {
		return fault.New(fault.Conflict, "the shipped %s can't take its place: %s", ref, strings.Join(causes, "; "))
	}
	return nil
}

func (s *Store) checkDeletable(ctx context.Context, tx pgx.Tx, caller auth.Caller, ref Ref, found Found) error {
	if found.Version == 0 {
		return fault.New(fault.Conflict,
			"%s comes with cmpd and can't be deleted; apply one of that name to replace it", ref)
	}
	if s.IsShipped(ref) {
		return nil
	}
	users, err := s.usersFor(ctx, tx, caller, ref)
	if err != nil {
		return err
	}
	if users != "" {
		return fault.New(fault.Conflict, "%s is in use by %s", ref, users)
	}
	return nil
}
