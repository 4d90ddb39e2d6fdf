package environments

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

const (
	endsSoon = `NOT lease_warned AND lease_expires_at > now()
		AND lease_expires_at - coalesce(lease_warn, least(lease / 4, '1 day')) < now()`
	hasExpired = `coalesce(expiry_due_at, lease_expires_at) < now() AND lease_expires_at < now()`
)

func selectLeasesDue(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db,
		`SELECT id FROM environments WHERE ended_at IS NULL AND (`+endsSoon+` OR `+hasExpired+`)`)
}

// markWarned reports whether the warning was still due.
func markWarned(ctx context.Context, tx pgx.Tx, id string) (bool, error) {
	result, err := tx.Exec(ctx, `UPDATE environments SET lease_warned = true WHERE id = $1 AND `+endsSoon, id)
	return result.RowsAffected() > 0, err
}

// countAttempt gives the number of this attempt to destroy an environment, and sets when the next one is due.
// It gives 0 if none is due.
func countAttempt(ctx context.Context, tx pgx.Tx, id string) (attempts int, err error) {
	err = tx.QueryRow(ctx, `
		UPDATE environments SET expiry_attempts = expiry_attempts + 1, expiry_due_at = `+stacks.NextExpiry+`
		WHERE id = $1 AND `+hasExpired+` RETURNING expiry_attempts`, id).Scan(&attempts)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, nil
	}
	return attempts, err
}

func moveLeaseEnd(ctx context.Context, tx pgx.Tx, id string, until time.Time) error {
	_, err := tx.Exec(ctx, `
		UPDATE environments SET lease_expires_at = $2, lease = coalesce(lease, $2 - now()), lease_warned = false,
			expiry_attempts = 0, expiry_due_at = NULL
		WHERE id = $1`, id, until)
	return err
}
