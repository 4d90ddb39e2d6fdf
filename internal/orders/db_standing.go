package orders

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// selectCurrent gives the oldest order that may change a stack and has not ended; nil if there is none.
func selectCurrent(ctx context.Context, db postgres.DB, caller auth.Caller, stackID string) (*Order, error) {
	filter := visibleTo(caller)
	filter.Add("o.stack_id = ? AND NOT o.read_only AND o.status IN "+stacks.Unfinished, stackID)
	return selectFirst(ctx, db, filter.Where()+" ORDER BY o.number", filter.Args...)
}

// selectLastCheck gives a stack's newest drift check that has ended, and was not cancelled; nil if there is none.
func selectLastCheck(ctx context.Context, db postgres.DB, caller auth.Caller, stackID string) (*Order, error) {
	filter := visibleTo(caller)
	filter.Add("o.stack_id = ? AND o.operation = 'CheckDrift' AND o.status IN ('succeeded', 'failed', 'interrupted')",
		stackID)
	return selectFirst(ctx, db, filter.Where()+" ORDER BY o.number DESC", filter.Args...)
}

// selectRecentEffects gives, newest first, the last ended orders that have changed a stack, or may have.
func selectRecentEffects(ctx context.Context, db postgres.DB, caller auth.Caller, stackID string) ([]*Order, error) {
	filter := visibleTo(caller)
	filter.Add(`o.stack_id = ? AND NOT o.read_only AND o.finished_at IS NOT NULL
		AND (o.had_effect OR o.status = 'succeeded')`, stackID)
	return selectOrders(ctx, db, filter.Where()+" ORDER BY o.number DESC LIMIT 20", filter.Args...)
}
