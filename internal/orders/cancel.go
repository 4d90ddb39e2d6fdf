package orders

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// CancelTopic is notified when a running order is to stop.
func CancelTopic(orderID string) string { return "cancel " + orderID }

// Cancel ends an order that is queued, and tells one that is running to stop gently.
func (s *Service) Cancel(ctx context.Context, caller auth.Caller, idOrNumber string) (*Order, error) {
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error { return s.CancelIn(ctx, tx, caller, idOrNumber) })
	if err != nil {
		return nil, err
	}
	return s.Order(ctx, caller, idOrNumber, 0)
}

// CheckCancel says why a caller who operates the order's stack can't cancel the order.
func (o *Order) CheckCancel(caller auth.Caller) error {
	switch {
	case o.FinishedAt != nil:
		return fault.New(fault.Conflict, "order %d has ended already, as %s", o.Number, o.Status)
	case o.isByServer() && !o.Scheduled:
		return caller.RequireTo(auth.OperateAll, "cancel an order that cmpd placed itself")
	}
	return nil
}

// CancelIn is Cancel as a part of a transaction.
func (s *Service) CancelIn(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrNumber string) error {
	order, stack, err := holdToOperate(ctx, tx, caller, idOrNumber)
	if err != nil || order.Status == Cancelled {
		return err
	}
	if err := order.CheckCancel(caller); err != nil {
		return err
	}
	target := fmt.Sprintf("stack %s, order %s", order.Stack, order.ID)
	if err := audit.Record(ctx, tx, caller, "cancel", target); err != nil {
		return err
	}
	if order.Status != Running {
		return s.withdraw(ctx, tx, stack, order, Cancelled, "it was cancelled before it changed anything")
	}
	if err := requestCancel(ctx, tx, order.ID); err != nil {
		return fmt.Errorf("marking the order as cancelled: %w", err)
	}
	return postgres.Notify(ctx, tx, CancelTopic(order.ID))
}

// CancelAwaitingApproval ends those orders of a stack. The caller holds the stack's row.
func (s *Service) CancelAwaitingApproval(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, cause string) error {
	waiting, err := selectAwaitingApproval(ctx, tx, stack.ID)
	if err != nil {
		return fmt.Errorf("reading the stack's orders: %w", err)
	}
	for _, order := range waiting {
		if err := s.withdraw(ctx, tx, stack, order, Cancelled, cause); err != nil {
			return err
		}
	}
	return nil
}

// withdraw ends an order that is not running. One that was suspended half-way goes to a worker first, which stops its
// run, if that goes on, and runs its undos.
func (s *Service) withdraw(
	ctx context.Context, tx pgx.Tx, stack *stacks.Stack, order *Order, status Status, cause string,
) error {
	if !order.HadEffect {
		return s.End(ctx, tx, stack, order, status, cause)
	}
	if err := requestCancel(ctx, tx, order.ID); err != nil {
		return fmt.Errorf("marking the order as cancelled: %w", err)
	}
	// Any worker can run the undos, but only one of its node can reach a run that goes on.
	if hasRun, err := selectHasRunElsewhere(ctx, tx, order.ID); err != nil {
		return fmt.Errorf("looking for the order's run: %w", err)
	} else if !hasRun {
		order.leaveNode()
	}
	return s.requeue(ctx, tx, stack, order)
}
