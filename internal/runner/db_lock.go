package runner

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
)

// party is who takes turns for a stack s: its group or, with none, its owner. No name has a slash.
const party = `CASE s.group_name WHEN '' THEN '/' || s.owner ELSE s.group_name END`

// Conditions on one of the next_orders o, for SQL.
const (
	// freeAgents counts the free slots of its pool.
	freeAgents = `(SELECT coalesce(sum(greatest(free, 0)), 0) FROM live_agents WHERE 'pool:' || pool = o.node)`
	// needsFreeAgent holds unless it is for a worker, has its agent, or starts no engine.
	needsFreeAgent = `(o.node LIKE 'pool:%' AND o.id NOT IN (
		SELECT order_id FROM assignments UNION ALL
		SELECT id FROM orders WHERE status = 'queued' AND (cancel_requested OR operation = 'AbandonStack')))`
)

// selectNextStack gives the stack whose turn it is: that of the party with the fewest orders running, and then of the
// one that has waited longest since its last start. A party's own orders start as they came.
func selectNextStack(ctx context.Context, db postgres.DB, node string, passed []string) (id string, err error) {
	err = db.QueryRow(ctx, `
		SELECT s.id FROM next_orders o JOIN stacks s ON s.id = o.stack_id
		LEFT JOIN (SELECT `+party+` AS party, count(*) FROM stacks s WHERE lock_order IS NOT NULL GROUP BY 1) running
			ON running.party = `+party+`
		LEFT JOIN turns ON turns.party = `+party+`
		WHERE o.status = 'queued' AND o.node = $1 AND s.lock_order IS NULL AND s.id <> ALL($2)
			AND (NOT `+needsFreeAgent+` OR (SELECT `+freeAgents+` > 0 FROM (SELECT $1::text AS node) o))
		ORDER BY o.scheduled, running.count NULLS FIRST, turns.at NULLS FIRST, o.id LIMIT 1`, node, passed).Scan(&id)
	return id, err
}

// storeStart gives a worker the stack lock for an order, and counts that as its party's turn.
func storeStart(ctx context.Context, tx pgx.Tx, order *orders.Order, worker string) error {
	batch := &pgx.Batch{}
	batch.Queue(
		`UPDATE stacks SET lock_order = $2, lock_worker = $3, lock_heartbeat = now(), lock_fence = $4 WHERE id = $1`,
		order.StackID, order.ID, worker, order.Fence)
	batch.Queue(`UPDATE orders SET status = $2, started_at = coalesce(started_at, now()), fence = $3 WHERE id = $1`,
		order.ID, order.Status, order.Fence)
	batch.Queue(`
		INSERT INTO turns (party, at) SELECT `+party+`, clock_timestamp() FROM stacks s WHERE id = $1
		ON CONFLICT (party) DO UPDATE SET at = excluded.at`, order.StackID)
	return tx.SendBatch(ctx, batch).Close()
}

// renewLock reports whether somebody has cancelled the order. Its error is errLockLost if the worker no longer has the
// lock.
func renewLock(ctx context.Context, db postgres.DB, order *orders.Order, worker string) (cancelled bool, err error) {
	if order.Speculative {
		err = db.QueryRow(ctx, renewClaim, order.ID, worker).Scan(&cancelled)
	} else {
		err = db.QueryRow(ctx, `
			UPDATE stacks SET lock_heartbeat = now() WHERE id = $1 AND lock_order = $2 AND lock_worker = $3
			RETURNING (SELECT cancel_requested FROM orders WHERE id = $2)`, order.StackID, order.ID,
			worker).Scan(&cancelled)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return false, errLockLost
	}
	return cancelled, err
}

// selectHasLock also holds the stack's row. Of a speculative plan it checks the claim, and holds nothing.
func selectHasLock(ctx context.Context, tx postgres.DB, order *orders.Order, worker string) (has bool, err error) {
	if order.Speculative {
		err = tx.QueryRow(ctx, checkClaim, order.ID, worker).Scan(&has)
		return has, err
	}
	err = tx.QueryRow(ctx,
		`SELECT coalesce(lock_order = $2 AND lock_worker = $3, false) FROM stacks WHERE id = $1 FOR NO KEY UPDATE`,
		order.StackID, order.ID, worker).Scan(&has)
	return has, err
}

func selectIsLastChange(ctx context.Context, tx postgres.DB, order *orders.Order) (is bool, err error) {
	err = tx.QueryRow(ctx, `
		SELECT NOT EXISTS (
			SELECT FROM orders WHERE stack_id = $1 AND fence > $2 AND NOT read_only
				AND (had_effect OR status IN ('running', 'succeeded')))`, order.StackID, order.Fence).Scan(&is)
	return is, err
}

// selectOrdersOf gives the orders for which a worker has a lock or a claim, or a run that a stack awaits.
func selectOrdersOf(ctx context.Context, db postgres.DB, worker string) ([]string, error) {
	return postgres.Column[string](ctx, db, `
		SELECT lock_order FROM stacks WHERE lock_order IS NOT NULL AND lock_worker = $1
		UNION SELECT id FROM orders WHERE speculative AND status = 'running' AND claim_worker = $1
		UNION SELECT order_id FROM awaited_runs WHERE worker = $1`, worker)
}

type expiredLock struct{ StackID, OrderID string }

// takeExpiredLock counts from the start of the database at the earliest, since no heartbeat could arrive before it.
func takeExpiredLock(ctx context.Context, db postgres.DB, worker string, period time.Duration) (expiredLock, error) {
	return postgres.SelectOne[expiredLock](ctx, db, `
		UPDATE stacks SET lock_worker = $1, lock_heartbeat = now() WHERE id = (
			SELECT id FROM stacks
			WHERE lock_order IS NOT NULL AND greatest(lock_heartbeat, pg_postmaster_start_time()) < now() - $2::interval
			LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
		) RETURNING id AS stack_id, lock_order AS order_id`, worker, period)
}

// selectLostJobs gives a job for each order that can start and has none.
func selectLostJobs(ctx context.Context, db postgres.DB) ([]orders.Job, error) {
	return postgres.Select[orders.Job](ctx, db, `
		SELECT node FROM (
			SELECT o.node, `+needsFreeAgent+` AS needs_agent, count(*)
			FROM next_orders o JOIN stacks s ON s.id = o.stack_id
			WHERE o.status = 'queued' AND s.lock_order IS NULL AND o.created_at < now() - $1::interval GROUP BY 1, 2
		) o, generate_series(1, CASE WHEN needs_agent THEN least(count, `+freeAgents+`::bigint) ELSE count END)
		EXCEPT ALL SELECT args ->> 'node' FROM river_job WHERE state IN ('available', 'scheduled')`, heartbeatEvery)
}

func upsertWorker(ctx context.Context, db postgres.DB, w WorkerStatus) error {
	_, err := db.Exec(ctx, `
		INSERT INTO workers (id, host, nodes, slots, started_at, alive_until)
		VALUES ($1, $2, $3, $4, $5, now() + $6::interval)
		ON CONFLICT (id) DO UPDATE
		SET host = $2, nodes = $3, slots = $4, started_at = $5, alive_until = excluded.alive_until`,
		w.ID, w.Host, append([]string{}, w.Nodes...), w.Slots, w.StartedAt, lockPeriod)
	return err
}

func deleteWorker(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx, `DELETE FROM workers WHERE id = $1`, id)
	return err
}

func selectWorkers(ctx context.Context, db postgres.DB, page postgres.Page) ([]WorkerStatus, error) {
	var filter postgres.Filter
	filter.Add("alive_until > now() - interval '7 days'")
	clauses, err := filter.Paged(page, "id", false)
	if err != nil {
		return nil, err
	}
	return postgres.Select[WorkerStatus](ctx, db, `
		SELECT id, host, nodes, slots, alive_until > now() AS alive, started_at,
			(SELECT count(*) FROM stacks JOIN orders o ON o.id = lock_order
				WHERE lock_worker = w.id AND o.node NOT LIKE 'pool:%') AS running
		FROM workers w`+clauses, filter.Args...)
}
