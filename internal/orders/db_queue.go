package orders

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// queueEnd stores an order's last status, and wakes those who wait for it.
func queueEnd(batch *pgx.Batch, order *Order) {
	batch.Queue(`UPDATE orders SET status = $2, error = $3, finished_at = now() WHERE id = $1`,
		order.ID, order.Status, postgres.Text(order.Error))
	postgres.QueueNotify(batch, order.ID)
	postgres.QueueNotify(batch, StatusTopic)
}

// queueWait stores the status and the node of an order that waits, and wakes those who follow it.
func queueWait(batch *pgx.Batch, order *Order) {
	batch.Queue(`UPDATE orders SET status = $2, node = $3 WHERE id = $1`,
		order.ID, order.Status, postgres.Text(order.Node))
	postgres.QueueNotify(batch, order.ID)
	postgres.QueueNotify(batch, StatusTopic)
}

// queueHoldIfRestored holds an order that was running in a backup, like those that were waiting in it.
func queueHoldIfRestored(batch *pgx.Batch, orderID string) {
	batch.Queue(`UPDATE orders SET held = true FROM hold WHERE id = $1 AND created_at < hold.since`, orderID)
}

func requestCancel(ctx context.Context, tx pgx.Tx, orderID string) error {
	_, err := tx.Exec(ctx, `UPDATE orders SET cancel_requested = true WHERE id = $1`, orderID)
	return err
}

// cancelWaiting ends the orders that wait for a stack that is no more, or never was.
func cancelWaiting(ctx context.Context, tx pgx.Tx, stackID, cause string) error {
	ids, err := postgres.Column[string](ctx, tx, `
		UPDATE orders SET status = 'cancelled', finished_at = now(), error = $2
		WHERE stack_id = $1 AND status IN ('queued', 'awaiting_approval') RETURNING id`, stackID, cause)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := postgres.Notify(ctx, tx, id); err != nil {
			return err
		}
	}
	return nil
}

// pendingWork is what a stack's unfinished orders call for.
type pendingWork struct {
	Changing bool
	// NextNode is that of the order which can start next; nil if none can.
	NextNode *string
}

func selectPending(ctx context.Context, tx pgx.Tx, stackID string) (pendingWork, error) {
	return postgres.SelectOne[pendingWork](ctx, tx, `
		SELECT EXISTS (
				SELECT FROM orders WHERE stack_id = $1 AND status IN `+stacks.Unfinished+` AND NOT read_only
			) AS changing,
			(SELECT node FROM next_orders WHERE stack_id = $1 AND status = 'queued') AS next_node`, stackID)
}

// IsServed reports whether a worker of a node is running.
func IsServed(ctx context.Context, db postgres.DB, node string) (served bool, err error) {
	err = db.QueryRow(ctx, `SELECT `+isServed+` FROM (SELECT $1::text AS node) o`, postgres.Text(node)).Scan(&served)
	return served, err
}

// HoldsUpOthers reports whether a scheduled check has the stack, or a worker, that another order waits for.
func HoldsUpOthers(ctx context.Context, db postgres.DB, check *Order) (holds bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM next_orders o JOIN stacks ON stacks.id = stack_id
			WHERE stack_id = $1 AND NOT o.scheduled OR `+couldStart+` AND o.created_at < now() - interval '250ms')`,
		check.StackID).Scan(&holds)
	return holds, err
}

// claimDriftChecks gives the stacks whose check is to be ordered now. Each item comes with its interval in seconds.
func claimDriftChecks(ctx context.Context, tx pgx.Tx, items []string, seconds []float64) ([]string, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd drift'))`); err != nil {
		return nil, err
	}
	return postgres.Column[string](ctx, tx, `
		UPDATE stacks SET drift_ordered_at = now() WHERE id IN (
			SELECT id FROM stacks s JOIN unnest($1::text[], $2::float8[]) AS i(item, every) USING (item)
			WHERE status = 'active'
				AND floor((date_part('epoch', now()) + hashtext(id) / 7.0) / every)
					> floor((date_part('epoch', drift_ordered_at) + hashtext(id) / 7.0) / every)
				AND NOT EXISTS (
					SELECT FROM orders WHERE stack_id = s.id AND NOT speculative AND status IN `+stacks.Unfinished+`)
				AND NOT EXISTS (SELECT FROM next_orders o JOIN stacks ON stacks.id = stack_id WHERE `+couldStart+`)
			ORDER BY drift_ordered_at FOR NO KEY UPDATE OF s SKIP LOCKED
			LIMIT greatest(0,
				(SELECT ceil(coalesce(sum(slots), 0) / 4.0) FROM (
					SELECT slots FROM workers WHERE alive_until > now()
					UNION ALL SELECT slots FROM live_agents) all_slots)
				- (SELECT count(*) FROM orders o WHERE scheduled AND status IN `+stacks.Unfinished+` AND `+isServed+`))
		) RETURNING id`, items, seconds)
}

func queueDriftCheckDue(batch *pgx.Batch, stackID string) {
	batch.Queue(`UPDATE stacks SET drift_ordered_at = 'epoch' WHERE id = $1`, stackID)
}

func selectQueuedCount(ctx context.Context, db postgres.DB, node string, most int) (count int, err error) {
	err = db.QueryRow(ctx, `
		SELECT count(*) FROM (
			SELECT FROM orders WHERE status = 'queued' AND node = $1 AND NOT speculative LIMIT $2) waiting`,
		node, most).Scan(&count)
	return count, err
}

// accountQueue is the queued orders of one account on one node.
type accountQueue struct{ Account, Node string }

// mayChangePool holds of an order o that waits, and has no run that ties it to where it is.
const mayChangePool = `o.status = 'queued' AND (o.node = '' OR o.node LIKE 'pool:%')
	AND NOT EXISTS (SELECT FROM runs WHERE order_id = o.id AND home = 'node' AND NOT collected)`

func selectAccountQueues(ctx context.Context, db postgres.DB) ([]accountQueue, error) {
	return postgres.Select[accountQueue](ctx, db,
		`SELECT DISTINCT s.account, o.node FROM orders o JOIN stacks s ON s.id = o.stack_id WHERE `+mayChangePool)
}

func moveQueue(ctx context.Context, db postgres.DB, queue accountQueue, node string) error {
	_, err := db.Exec(ctx, `
		UPDATE orders o SET node = $3 FROM stacks s
		WHERE s.id = o.stack_id AND s.account = $1 AND o.node = $2 AND `+mayChangePool, queue.Account, queue.Node, node)
	return err
}
