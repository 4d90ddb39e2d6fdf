package stacks

import (
	"cmp"
	"context"
	"errors"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// Cancel ends an order that is queued, and tells one that is running to stop gently.
func (s *Service) Cancel(ctx context.Context, caller auth.Caller, idOrNumber string) (*Order, error) {
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		order, stack, err := operatedOrder(ctx, tx, caller, idOrNumber)
		switch {
		case err != nil || order.Status == Cancelled:
			return err
		case order.FinishedAt != nil:
			return fault.New(fault.Conflict, "order %d has ended already, as %s", order.Number, order.Status)
		}
		if err := audit.Record(ctx, tx, caller, "cancel", "order "+order.ID); err != nil {
			return err
		}
		if order.Requester == auth.Server.Name && !order.scheduled {
			if err := caller.Require(auth.OperateAll); err != nil {
				return err
			}
		}
		if order.Status != Running {
			return s.withdraw(ctx, tx, stack, order, Cancelled, "it was cancelled before it changed anything")
		}
		_, err = tx.Exec(ctx, `UPDATE orders SET cancel_requested = true WHERE id = $1`, order.ID)
		return errors.Join(err, postgres.Notify(ctx, tx, cancelTopic(order.ID)))
	})
	if err != nil {
		return nil, err
	}
	return s.Order(ctx, caller, idOrNumber, 0)
}

func cancelTopic(orderID string) string { return "cancel " + orderID }

// withdraw ends an order that is not running. One that was suspended half-way goes to any worker first, for its undos.
func (s *Service) withdraw(ctx context.Context, tx pgx.Tx, stack *Stack, order *Order, status, cause string) error {
	if !order.hadEffect {
		return s.end(ctx, tx, stack, order, status, cause)
	}
	_, err := tx.Exec(ctx, `UPDATE orders SET cancel_requested = true, node = '', status = $2 WHERE id = $1`, order.ID, Queued)
	return cmp.Or(err, s.restate(ctx, tx, stack))
}
