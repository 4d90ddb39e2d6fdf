package stacks

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// OfEnvironment gives the live stacks that are parts of one.
func OfEnvironment(ctx context.Context, db postgres.DB, environmentID string) ([]*Stack, error) {
	parts, err := selectOfEnvironment(ctx, db, environmentID)
	return parts, fault.Wrap(err, "reading the environment's stacks")
}

// HoldOfEnvironment is OfEnvironment under their row locks.
func HoldOfEnvironment(ctx context.Context, tx pgx.Tx, environmentID string) ([]*Stack, error) {
	if err := lockRowsOfEnvironment(ctx, tx, environmentID); err != nil {
		return nil, fault.Wrap(err, "locking the environment's stacks")
	}
	return OfEnvironment(ctx, tx, environmentID)
}

// RehearseEnvironment readies a transaction that will be rolled back for dry runs on all parts of an environment.
// It takes their locks in the order in which any order does, and forgets what they take from other stacks, so that only
// a stack outside stands in the way of a part's destroy.
func RehearseEnvironment(ctx context.Context, tx pgx.Tx, environmentID string) error {
	parts, err := HoldOfEnvironment(ctx, tx, environmentID)
	if err != nil {
		return err
	}
	batch := &pgx.Batch{}
	queueLockLinks(batch)
	for _, part := range parts {
		QueueUnlinkAll(batch, part.ID)
	}
	return fault.Wrap(tx.SendBatch(ctx, batch).Close(), "setting the environment's links aside")
}

var errRehearsed = errors.New("rehearsed")

// CheckEnvironmentMayEnd refuses to destroy an environment of which a part is protected, or used from outside.
func CheckEnvironmentMayEnd(ctx context.Context, tx pgx.Tx, caller auth.Caller, environmentID string) error {
	err := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error {
		if err := RehearseEnvironment(ctx, tx, environmentID); err != nil {
			return err
		}
		parts, err := OfEnvironment(ctx, tx, environmentID)
		if err != nil {
			return err
		}
		for _, part := range parts {
			if err := part.CheckMayEnd(); err != nil {
				return err
			} else if err := CheckUnused(ctx, tx, caller, part); err != nil {
				return err
			}
		}
		return errRehearsed
	})
	if errors.Is(err, errRehearsed) {
		return nil
	}
	return err
}

// CheckAlone refuses what is done to a whole environment, for a stack that is a part of one. The command does that.
func (stack *Stack) CheckAlone(deed, command string) error {
	if stack.Environment == "" {
		return nil
	}
	return fault.WithCommand(fault.New(fault.Conflict, "the stack %s is a part of the environment %s: %s",
		stack.Name, stack.Environment, deed), "cmpd %s --environment %s", command, stack.Environment)
}
