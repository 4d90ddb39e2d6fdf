package runner

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
)

// holdNextPlan gives the oldest speculative plan of the requester who has the fewest running; pgx.ErrNoRows if none
// waits for one of the nodes, or for a pool that is not among the full ones.
func holdNextPlan(ctx context.Context, tx pgx.Tx, nodes, fullNodes []string) (id string, err error) {
	err = tx.QueryRow(ctx, `
		SELECT id FROM orders o WHERE speculative AND status = 'queued' AND NOT held
			AND (node = ANY($1) OR node LIKE 'pool:%' AND node <> ALL($2))
		ORDER BY (SELECT count(*) FROM orders WHERE speculative AND status = 'running' AND requester = o.requester), id
		LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED`, nodes, fullNodes).Scan(&id)
	return id, err
}

// storeClaim starts a speculative plan. It gives the fence of the newest state of its stack.
func storeClaim(ctx context.Context, tx pgx.Tx, orderID, worker string) (fence int64, err error) {
	err = tx.QueryRow(ctx, `
		UPDATE orders SET status = 'running', started_at = coalesce(started_at, now()), claim_worker = $2,
			claim_heartbeat = now(), fence = (SELECT lock_fence FROM stacks WHERE id = stack_id)
		WHERE id = $1 RETURNING fence`, orderID, worker).Scan(&fence)
	return fence, err
}

// The statements on a claim, which take the order and the worker.
const (
	hasClaim   = `id = $1 AND status = 'running' AND claim_worker = $2`
	renewClaim = `UPDATE orders SET claim_heartbeat = now() WHERE ` + hasClaim + ` RETURNING cancel_requested`
	checkClaim = `SELECT EXISTS (SELECT FROM orders WHERE ` + hasClaim + `)`
)

// takeExpiredClaims counts as takeExpiredLock does.
func takeExpiredClaims(ctx context.Context, db postgres.DB, worker string, period time.Duration) ([]string, error) {
	return postgres.Column[string](ctx, db, `
		UPDATE orders SET claim_worker = $1, claim_heartbeat = now() WHERE id IN (
			SELECT id FROM orders WHERE speculative AND status = 'running'
				AND greatest(claim_heartbeat, pg_postmaster_start_time()) < now() - $2::interval
			FOR NO KEY UPDATE SKIP LOCKED
		) RETURNING id`, worker, period)
}
