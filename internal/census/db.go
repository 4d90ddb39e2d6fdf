package census

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/stacks"
)

const (
	oldest    = `coalesce(date_part('epoch', now() - min(created_at)), 0) AS oldest`
	untallied = `finished_at IS NOT NULL AND NOT tallied`
	// totalsOfEnded sums up the orders in "ended" as order_totals has them. $1 is Bounds.
	totalsOfEnded = `
		SELECT operation, status, measure,
			coalesce((SELECT min(b) FROM unnest($1::float8[]) b WHERE b >= seconds), 'Infinity'),
			count(*), sum(greatest(seconds, 0))
		FROM ended, LATERAL (VALUES
			('end', 0),
			('wait', date_part('epoch', started_at - created_at)),
			('run', date_part('epoch', finished_at - started_at))
		) AS m(measure, seconds)
		WHERE seconds IS NOT NULL GROUP BY 1, 2, 3, 4`
)

func rowsInto[T any](into *[]T) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowToStructByName[T])
		return err
	}
}

func rowInto[T any](into *T) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectOneRow(rows, pgx.RowToStructByName[T])
		return err
	}
}

func selectCensus(ctx context.Context, pool *pgxpool.Pool, checkedForDrift []string) (*Census, error) {
	c, batch := &Census{}, &pgx.Batch{}
	batch.Queue(`SELECT count(*) FROM hold`).QueryRow(func(row pgx.Row) error { return row.Scan(&c.Held) })
	batch.Queue(`
		SELECT status, count(id), ` + oldest + ` FROM unnest('{queued,running,awaiting_approval}'::text[]) status
		LEFT JOIN (SELECT id, status, created_at FROM orders WHERE status IN ` + stacks.Unfinished + `) o USING (status)
		GROUP BY status`).Query(rowsInto(&c.Unfinished))
	batch.Queue(`
		SELECT status, count(id), ` + oldest + ` FROM unnest('{processing,active,error}'::text[]) status
		LEFT JOIN (SELECT id, status, created_at FROM stacks WHERE ended_at IS NULL) s USING (status)
		GROUP BY status`).Query(rowsInto(&c.Stacks))
	batch.Queue(`
		SELECT coalesce(nullif(node, ''), 'local') AS node, count(created_at) AS orders, ` + oldest + `,
			count(*) FILTER (WHERE is_worker) AS workers
		FROM (
			SELECT o.node, o.created_at, false FROM next_orders o JOIN stacks s ON s.id = o.stack_id
			WHERE o.status = 'queued' AND s.lock_order IS NULL
			UNION ALL
			SELECT node, NULL, true
			FROM workers, LATERAL (SELECT unnest(array_remove(nodes, 'local')) UNION SELECT '') n(node)
			WHERE alive_until > now()
			UNION ALL SELECT 'pool:' || pool, NULL, true FROM live_agents
			UNION ALL SELECT '', NULL, false
		) q(node, created_at, is_worker) GROUP BY 1`).Query(rowsInto(&c.Queues))
	batch.Queue(`
		WITH ended AS (SELECT operation, status, created_at, started_at, finished_at FROM orders WHERE `+untallied+`)
		SELECT operation, status, measure, bound, orders, seconds FROM order_totals UNION ALL `+totalsOfEnded,
		Bounds).Query(rowsInto(&c.Totals))
	batch.Queue(`
		SELECT count(*) FILTER (WHERE alive_until > now()) AS alive,
			count(*) FILTER (WHERE alive_until <= now()) AS dead,
			coalesce(sum(slots) FILTER (WHERE alive_until > now()), 0) AS slots,
			(SELECT count(*) FROM stacks JOIN workers w ON w.id = lock_worker JOIN orders o ON o.id = lock_order
				WHERE w.alive_until > now() AND o.node NOT LIKE 'pool:%') AS busy
		FROM workers WHERE alive_until > now() - interval '7 days'`).Query(rowInto(&c.Workers))
	batch.Queue(`
		SELECT count(*) FILTER (WHERE drifted) AS drifted, count(*) FILTER (WHERE lease_expires_at < now()) AS overdue,
			coalesce(date_part('epoch',
				now() - min(coalesce(drift_checked_at, created_at)) FILTER (WHERE status = 'active' AND item = ANY($1))
			), 0) AS oldest_drift_check,
			(SELECT count(*) FROM (`+stacks.WithUnsettled+`) ids) AS unsettled
		FROM stacks WHERE ended_at IS NULL`, checkedForDrift).Query(rowInto(&c.Trouble))
	batch.Queue(`
		SELECT DISTINCT ON (account) account, date_part('epoch', now() - finished_at) AS age,
			(status <> 'succeeded')::int AS failed, jsonb_array_length(failures) AS failures, found, unowned
		FROM scans WHERE finished_at IS NOT NULL ORDER BY account, id DESC`).Query(rowsInto(&c.Scans))
	// All queries see one moment, so an order that ends meanwhile is counted once.
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	return c, pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error { return tx.SendBatch(ctx, batch).Close() })
}

// Tally moves the orders that have ended into the totals, so that a census need not read every order there ever was.
// It is no part of an order's own end, where all orders would wait for the same few rows.
func Tally(ctx context.Context, pool *pgxpool.Pool) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd tally'))`); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `
			WITH ended AS (
				UPDATE orders SET tallied = true
				WHERE id IN (SELECT id FROM orders WHERE `+untallied+` LIMIT 50000 FOR NO KEY UPDATE SKIP LOCKED)
				RETURNING operation, status, created_at, started_at, finished_at
			)
			INSERT INTO order_totals AS t `+totalsOfEnded+`
			ON CONFLICT (operation, status, measure, bound) DO UPDATE
			SET orders = t.orders + excluded.orders, seconds = t.seconds + excluded.seconds`, Bounds)
		return err
	})
}
