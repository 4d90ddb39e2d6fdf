package agents

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// loanPeriod is how long a borrowed slot outlasts a worker that has died.
	loanPeriod = time.Minute
	// askAgainAfter is the pause between two looks for a free slot.
	askAgainAfter = 500 * time.Millisecond
)

// Borrow holds one of a pool's slots for speculative plans while work runs, for runs that belong to no order and change
// nothing. They take the id as their order's. It waits while the pool's agents are busy, and not long if it has none.
func (s *Service) Borrow(ctx context.Context, pool, id string, work func() error) error {
	defer func() {
		ctx := context.WithoutCancel(ctx)
		// If this fails, the loan runs out.
		_ = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error { return s.Unassign(ctx, tx, id) })
	}()
	if err := s.awaitSlot(ctx, pool, id); err != nil {
		return err
	}
	held, release := context.WithCancel(ctx)
	defer release()
	go func() {
		for due := time.Tick(loanPeriod / 4); held.Err() == nil; {
			select {
			case <-due:
				_ = extendLoan(held, s.DB, id) // the next one is still in time
			case <-held.Done():
			}
		}
	}()
	return work()
}

func (s *Service) awaitSlot(ctx context.Context, pool, id string) error {
	for connected := time.Now(); ; {
		var hasSlot, hasAgents bool
		err := pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) (err error) {
			if hasSlot, err = s.AssignSpeculative(ctx, tx, pool, id); err != nil {
				return err
			}
			if hasAgents, err = selectHasAgents(ctx, tx, pool); err != nil {
				return err
			}
			return extendLoan(ctx, tx, id)
		})
		switch {
		case err != nil || hasSlot:
			return err
		case hasAgents:
			connected = time.Now()
		case time.Since(connected) > giveUpAfter:
			return fmt.Errorf("no agent of the pool %s is connected", pool)
		}
		select {
		case <-time.After(askAgainAfter):
		case <-ctx.Done():
			return fmt.Errorf("waiting for an agent of the pool %s: %w", pool, ctx.Err())
		}
	}
}
