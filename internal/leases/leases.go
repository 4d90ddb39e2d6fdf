// Package leases ends stacks when their time is up: it warns their owners, orders the destroy, and tries that again
// if it fails.
package leases

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/notify"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/stacks"
)

// Service keeps to the stacks' leases.
type Service struct {
	Pool    *pgxpool.Pool
	Stacks  *stacks.Service
	Orders  *orders.Service
	Catalog *catalog.Service
	Notify  notify.Publish
}

// EndLeases warns the owners of leases that end soon, and orders the destroy of each stack whose lease has ended.
// Due times are in the table, so that one which passed while no server ran is met at the next start.
func (s *Service) EndLeases(ctx context.Context) error {
	if err := s.eachDue(ctx, endsSoon, s.warn); err != nil {
		return fmt.Errorf("warning owners: %w", err)
	}
	if err := s.eachDue(ctx, heldUpByApproval, s.stopWaiting); err != nil {
		return fmt.Errorf("cancelling the orders of expired stacks: %w", err)
	}
	if err := s.eachDue(ctx, hasExpired, s.expire); err != nil {
		return fmt.Errorf("ordering the destroy of expired stacks: %w", err)
	}
	return nil
}

// eachDue deals with one stack at a time, under its row lock. Dealing with it must make the condition false.
func (s *Service) eachDue(
	ctx context.Context, due condition, deal func(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) error,
) error {
	for found := true; found; {
		if err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
			ids, err := holdOne(ctx, tx, due)
			found = len(ids) > 0
			if err != nil || !found {
				return err
			}
			stack, err := stacks.Get(ctx, tx, ids[0])
			if err != nil {
				return err
			}
			return deal(ctx, tx, stack)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) warn(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) error {
	if err := markWarned(ctx, tx, stack.ID); err != nil || stack.LeaseExpiresAt.Before(time.Now()) {
		return err
	}
	return s.Notify(ctx, tx, stack.Event(notify.Event{
		Type:    notify.LeaseExpiring,
		Summary: fmt.Sprintf("The stack %s will be destroyed at %s", stack.Name, written(*stack.LeaseExpiresAt)),
		Detail:  "To keep it: cmpd extend " + stack.Name,
	}))
}

func written(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

// stopWaiting cancels an order that awaits approval, which would hold the destroy up for ever.
func (s *Service) stopWaiting(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) error {
	return s.Orders.CancelAwaitingApproval(ctx, tx, stack, "the stack's lease ended")
}

// expire orders the destroy. It is due again after a pause, in case that fails.
func (s *Service) expire(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) error {
	attempts, err := countAttempt(ctx, tx, stack.ID)
	if err != nil {
		return err
	}
	if attempts == 1 {
		ended := notify.Event{Type: notify.LeaseExpired, Summary: "The lease of the stack " + stack.Name + " has ended"}
		if err := s.Notify(ctx, tx, stack.Event(ended)); err != nil {
			return err
		}
	}
	refusal := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return s.Orders.OrderExpiry(ctx, tx, stack) })
	if refusal == nil || ctx.Err() != nil {
		return refusal
	}
	if err := s.Orders.ExpiryFailed(ctx, tx, stack.Event(notify.Event{Detail: refusal.Error()})); err != nil {
		return err
	}
	return audit.Record(ctx, tx, auth.Server, "denied", "expiry of the stack "+stack.Name+": "+refusal.Error())
}
