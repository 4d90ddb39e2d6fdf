package stacks

import (
	"context"
	"fmt"

	"cmpd/internal/platform/auth"

	"github.com/jackc/pgx/v5"
)

// Census counts what all servers and workers on the database have and do.
type Census struct {
	Unfinished []Count
	Queues     []Queue
	Totals     []Total
	Stacks     []Count
	Workers    struct{ Alive, Dead, Slots, Busy float64 }
	Drift      struct{ Drifted, OldestCheck float64 }
	// Unsettled counts the live stacks that have unsettled resources, and Overdue those that outlive their lease.
	Unsettled, Overdue float64
	// Held is 1 from a restore until an admin resumes.
	Held float64
}

// Count is how many have a status, and how many seconds ago the oldest of them was made.
type Count struct {
	Status        string
	Count, Oldest float64
}

// Queue is the orders that lack only a worker of a node, and the workers that serve it.
type Queue struct {
	Node                    string
	Orders, Oldest, Workers float64
}

func collectInto[T any](into *[]T) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	}
}

func scanInto(fields ...any) func(pgx.Row) error {
	return func(row pgx.Row) error { return row.Scan(fields...) }
}

// Census reads the live stacks and the unfinished orders, and of the ended orders only those that Tally has not yet.
func (s *Service) Census(ctx context.Context, caller auth.Caller) (*Census, error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return nil, err
	}
	items, err := s.Catalog.Items.List(ctx, s.Pool)
	if err != nil {
		return nil, err
	}
	var watched []string
	for _, item := range items {
		if item.DriftInterval != "" {
			watched = append(watched, item.Name)
		}
	}
	const oldest = `coalesce(date_part('epoch', now() - min(created_at)), 0)`
	c, batch := &Census{}, &pgx.Batch{}
	batch.Queue(`SELECT count(*) FROM hold`).QueryRow(scanInto(&c.Held))
	batch.Queue(`
		SELECT status, count(id), `+oldest+` FROM unnest($1::text[]) status
		LEFT JOIN (SELECT id, status, created_at FROM orders WHERE status IN `+unfinished+`) o USING (status) GROUP BY status`,
		[]string{Queued, Running, AwaitingApproval}).Query(collectInto(&c.Unfinished))
	batch.Queue(`
		SELECT status, count(id), `+oldest+` FROM unnest($1::text[]) status
		LEFT JOIN (SELECT id, status, created_at FROM stacks WHERE ended_at IS NULL) s USING (status) GROUP BY status`,
		[]string{Processing, Active, Error}).Query(collectInto(&c.Stacks))
	batch.Queue(`
		SELECT coalesce(nullif(node, ''), 'local'), count(created_at), ` + oldest + `, count(*) FILTER (WHERE is_worker) FROM (
			SELECT o.node, o.created_at, false FROM next_orders o JOIN stacks s ON s.id = o.stack_id WHERE o.status = 'queued' AND s.lock_order IS NULL
			UNION ALL SELECT node, NULL, true FROM workers, LATERAL (SELECT unnest(array_remove(nodes, 'local')) UNION SELECT '') n(node) WHERE alive_until > now()
			UNION ALL SELECT '', NULL, false
		) q(node, created_at, is_worker) GROUP BY 1`).Query(collectInto(&c.Queues))
	batch.Queue(`
		WITH ended AS (SELECT operation, status, created_at, started_at, finished_at FROM orders WHERE `+untallied+`)
		SELECT operation, status, measure, bound, orders, seconds FROM order_totals UNION ALL `+totalsOfEnded, Bounds).Query(collectInto(&c.Totals))
	batch.Queue(`
		SELECT count(*) FILTER (WHERE alive_until > now()), count(*) FILTER (WHERE alive_until <= now()), coalesce(sum(slots) FILTER (WHERE alive_until > now()), 0),
		       (SELECT count(*) FROM stacks JOIN workers w ON w.id = lock_worker WHERE lock_order IS NOT NULL AND w.alive_until > now())
		FROM workers WHERE alive_until > now() - interval '7 days'`).QueryRow(scanInto(&c.Workers.Alive, &c.Workers.Dead, &c.Workers.Slots, &c.Workers.Busy))
	batch.Queue(`
		SELECT count(*) FILTER (WHERE drifted),
		       coalesce(date_part('epoch', now() - min(coalesce(drift_checked_at, created_at)) FILTER (WHERE status = 'active' AND item = ANY($1))), 0),
		       count(*) FILTER (WHERE lease_expires_at < now()),
		       (SELECT count(DISTINCT stack_id) FROM unsettled JOIN stacks ON id = stack_id WHERE NOT settled AND ended_at IS NULL)
		FROM stacks WHERE ended_at IS NULL`, watched).QueryRow(scanInto(&c.Drift.Drifted, &c.Drift.OldestCheck, &c.Overdue, &c.Unsettled))
	// In one snapshot, an order that ends meanwhile is counted once.
	err = pgx.BeginTxFunc(ctx, s.Pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		return tx.SendBatch(ctx, batch).Close()
	})
	if err != nil {
		return nil, fmt.Errorf("counting orders and stacks: %w", err)
	}
	return c, nil
}
