package orders

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// Trouble is a reason for an order to need somebody's attention.
type Trouble string

// The troubles. An order has one at most, and a stack has at most one order with either of the first two.
const (
	// FailedChange is that of an order that failed, or that was cancelled or rejected after it had changed something.
	FailedChange      Trouble = "failed"
	InterruptedChange Trouble = "interrupted"
	FailedDriftCheck  Trouble = "drift_check"
)

// Dismiss says that an order which did not succeed needs no more attention. It changes nothing of its stack.
func (s *Service) Dismiss(ctx context.Context, caller auth.Caller, idOrNumber string) (*Order, error) {
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		order, _, err := holdToOperate(ctx, tx, caller, idOrNumber)
		if err != nil || order.DismissedBy != "" {
			return err
		}
		dismissed, err := markDismissed(ctx, tx, order.ID, caller.Name)
		if err != nil {
			return fmt.Errorf("dismissing the order: %w", err)
		}
		if !dismissed {
			return fault.New(fault.Conflict,
				"order %d needs no attention, so there is nothing to dismiss", order.Number)
		}
		return audit.Record(ctx, tx, caller, "dismiss", fmt.Sprintf("stack %s, order %s", order.Stack, order.ID))
	})
	if err != nil {
		return nil, err
	}
	return s.Order(ctx, caller, idOrNumber, 0)
}
