package orders

import (
	"context"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// Parts of a query on the order o of the stack s.
const (
	// laterOrders starts a condition on the stack's orders after o.
	laterOrders = `SELECT FROM orders WHERE stack_id = o.stack_id AND number > o.number AND NOT preview AND `
	// causeOfError is the id of the order that left the stack in error; null if there is none, or it is dismissed.
	// Later orders that ended without changing anything neither caused the error nor mended it.
	causeOfError = `(
		SELECT CASE WHEN dismissed_by = '' THEN id END FROM orders
		WHERE s.resting_status = 'error' AND stack_id = s.id AND had_effect AND NOT read_only
			AND finished_at IS NOT NULL AND status <> 'succeeded'
		ORDER BY number DESC LIMIT 1)`
	// isRecent holds of a stack that is live, or that ended in the last day and has not been ordered again.
	isRecent = `(s.ended_at IS NULL OR s.ended_at > now() - interval '1 day'
		AND NOT EXISTS (SELECT FROM stacks WHERE name = s.name AND id > s.id AND NOT draft))`

	// needsAttention holds until the order is dismissed, or a later one has taken its place or is about to.
	needsAttention = `o.status IN ('failed', 'interrupted', 'cancelled', 'rejected')
		AND o.dismissed_by = '' AND NOT o.preview AND CASE
		WHEN o.read_only THEN o.status IN ('failed', 'interrupted') AND s.ended_at IS NULL AND NOT EXISTS (` +
		laterOrders + `read_only AND status IN ('succeeded', 'failed', 'interrupted'))
		WHEN ` + causeOfError + ` IS NOT NULL THEN o.id = ` + causeOfError + ` AND NOT EXISTS (` +
		laterOrders + `NOT read_only AND NOT partial AND status IN ` + stacks.Unfinished + `)
		ELSE o.status IN ('failed', 'interrupted') AND ` + isRecent + ` AND NOT EXISTS (` +
		laterOrders + `NOT read_only AND (had_effect AND status <> 'succeeded' OR status IN ('failed', 'interrupted')
				OR NOT partial AND status NOT IN ('cancelled', 'rejected')))
		END`
)

// troubles tells apart the orders that need attention.
var troubles = map[Trouble]string{
	FailedChange:      `NOT o.read_only AND o.status <> 'interrupted'`,
	InterruptedChange: `NOT o.read_only AND o.status = 'interrupted'`,
	FailedDriftCheck:  `o.read_only`,
}

// markDismissed reports false for an order that needs no attention.
func markDismissed(ctx context.Context, db postgres.DB, orderID, user string) (bool, error) {
	result, err := db.Exec(ctx, `
		UPDATE orders o SET dismissed_by = $2 FROM stacks s WHERE s.id = o.stack_id AND o.id = $1 AND `+needsAttention,
		orderID, user)
	return result.RowsAffected() > 0, err
}
