package leases

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// condition is SQL that holds of a live stack s with a lease.
type condition string

const (
	endsSoon condition = `NOT lease_warned
		AND lease_expires_at - coalesce(lease_warn, least(lease / 4, '1 day')) < now()`
	heldUpByApproval condition = `lease_expires_at < now() AND NOT protected
		AND EXISTS (SELECT FROM orders WHERE stack_id = s.id AND status = 'awaiting_approval')`
	hasExpired condition = `coalesce(expiry_due_at, lease_expires_at) < now() AND NOT ` + isBeingDestroyed

	isBeingDestroyed = `EXISTS (
		SELECT FROM orders WHERE stack_id = s.id AND operation = 'DeleteStack' AND NOT read_only
			AND status IN ('queued', 'running'))`
)

// holdOne gives the id of one such stack, if there is any that no other transaction holds.
func holdOne(ctx context.Context, tx pgx.Tx, due condition) ([]string, error) {
	return postgres.Column[string](ctx, tx, `
		SELECT id FROM stacks s WHERE ended_at IS NULL AND lease_expires_at IS NOT NULL AND `+string(due)+`
		LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED`)
}

func selectIsBeingDestroyed(ctx context.Context, tx pgx.Tx, stackID string) (is bool, err error) {
	err = tx.QueryRow(ctx, `SELECT `+isBeingDestroyed+` FROM stacks s WHERE id = $1`, stackID).Scan(&is)
	return is, err
}

func markWarned(ctx context.Context, tx pgx.Tx, stackID string) error {
	_, err := tx.Exec(ctx, `UPDATE stacks SET lease_warned = true WHERE id = $1`, stackID)
	return err
}

// countAttempt gives the number of this attempt to destroy a stack, and sets when the next one is due.
func countAttempt(ctx context.Context, tx pgx.Tx, stackID string) (attempts int, err error) {
	err = tx.QueryRow(ctx, `
		UPDATE stacks SET expiry_attempts = expiry_attempts + 1, expiry_due_at = `+stacks.NextExpiry+`
		WHERE id = $1 RETURNING expiry_attempts`, stackID).Scan(&attempts)
	return attempts, err
}

func moveEnd(ctx context.Context, tx pgx.Tx, stackID string, until time.Time) error {
	_, err := tx.Exec(ctx, `
		UPDATE stacks SET lease_expires_at = $2, lease = coalesce(lease, $2 - now()), lease_warned = false,
			expiry_attempts = 0, expiry_due_at = NULL, expiry_error = ''
		WHERE id = $1`, stackID, until)
	return err
}
