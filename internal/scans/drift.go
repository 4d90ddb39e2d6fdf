package scans

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/notify"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// An order locks its stack before the CMDB. So a scan marks stacks in transactions of their own, in that same order.

// markDrift marks a stack that has lost a resource, unless an order has worked on it since quietSince.
func (r *run) markDrift(ctx context.Context, stackID string, quietSince time.Time) error {
	return r.whileOurs(ctx, func(tx pgx.Tx) error {
		stack, err := stacks.Hold(ctx, tx, stackID)
		if err != nil {
			return err
		}
		gone, err := cmdb.GoneAddresses(ctx, tx, stackID)
		if err != nil || len(gone) == 0 {
			return err
		}
		if isMarked, err := updateDrifted(ctx, tx, stackID, quietSince); err != nil || !isMarked {
			return err
		}
		if err := cmdb.MarkGone(ctx, tx, stackID, false); err != nil || stack.Drifted {
			return err
		}
		return r.Notify(ctx, tx, stack.Event(notify.Event{
			Type: notify.StackDrifted, Summary: "The stack " + stack.Name + " was changed outside cmpd",
			Detail: "A scan of the account " + r.scan.Account + " did not find: " + fault.Some(gone, 20),
		}))
	})
}

// clearDrift takes back the marks that only scans have set, where the resource has been found again or its CI has been
// retired. What a drift check has found stands.
func (r *run) clearDrift(ctx context.Context) error {
	marked, err := selectWronglyMarked(ctx, r.Pool)
	if err != nil {
		return err
	}
	for _, id := range marked {
		if err := r.whileOurs(ctx, func(tx pgx.Tx) error { return unmark(ctx, tx, id) }); err != nil {
			return err
		}
	}
	return nil
}

func unmark(ctx context.Context, tx pgx.Tx, stackID string) error {
	if isByScan, err := lockDriftedByScan(ctx, tx, stackID); err != nil || !isByScan {
		return err
	}
	if err := cmdb.MarkGone(ctx, tx, stackID, true); err != nil {
		return err
	}
	gone, err := cmdb.GoneAddresses(ctx, tx, stackID)
	if err != nil || len(gone) > 0 {
		return err
	}
	_, err = stacks.ClearDrift(ctx, tx, stackID)
	return err
}
