package stacks

import (
	"context"
	"errors"

	"cmpd/internal/blocks"
	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"

	"github.com/jackc/pgx/v5"
)

const releaseLock = `UPDATE stacks SET lock_order = NULL, lock_worker = NULL, lock_heartbeat = NULL WHERE id = $1`

// after gives the status that a stack rests in once this order has ended so.
func (o *Order) after(status, before string) string {
	op := operationNamed(o.Operation)
	switch {
	case o.readOnly():
		return before
	case status != Succeeded && o.hadEffect:
		return Error
	case status != Succeeded, op.narrow && !op.opens, o.partial:
		return before
	case o.Operation == blocks.DeleteStack:
		return Terminated
	case o.Operation == blocks.AbandonStack:
		return Unmanaged
	}
	return Active
}

func isEnd(status string) bool { return status == Terminated || status == Unmanaged }

// end gives an order its last status, and its stack what follows from that. The caller holds the stack's row.
func (s *Service) end(ctx context.Context, tx pgx.Tx, stack *Stack, order *Order, status, cause string) error {
	stack.restingStatus = order.after(status, stack.restingStatus)
	batch := &pgx.Batch{}
	batch.Queue(`UPDATE orders SET status = $2, error = $3, finished_at = now() WHERE id = $1`, order.ID, status, postgres.Text(cause))
	if order.Status == Running {
		stack.lockOrder = nil
		batch.Queue(releaseLock, stack.ID)
	}
	if !order.readOnly() && order.fence == stack.fence {
		policy.Release(batch, stack.ID)
	}
	if !order.Preview {
		batch.Queue(`UPDATE plans SET sealed_archive = NULL WHERE order_id = $1`, order.ID)
	}
	if !isEnd(stack.restingStatus) && !stack.leaseStarted {
		startLease(batch, stack.ID)
	}
	if order.hadEffect && order.Status == Running {
		batch.Queue(`
			UPDATE plans SET sealed_archive = NULL FROM orders
			WHERE id = order_id AND stack_id = $1 AND sealed_archive IS NOT NULL`, stack.ID)
	}
	if order.scheduled && status == Cancelled && cause == errGaveWay.Error() {
		batch.Queue(`UPDATE stacks SET drift_ordered_at = 'epoch' WHERE id = $1`, stack.ID)
	}
	pruneLinks(batch, order, status)
	if err := errors.Join(tx.SendBatch(ctx, batch).Close(), postgres.Notify(ctx, tx, order.ID), s.tellEnd(ctx, tx, stack, order, status, cause)); err != nil {
		return err
	}
	if isEnd(stack.restingStatus) && !order.readOnly() && (order.Status == Running || operationNamed(order.Operation).opens) {
		if err := dropQueued(ctx, tx, stack, order); err != nil {
			return err
		}
	}
	return s.restate(ctx, tx, stack)
}

// dropQueued ends the orders that wait for a stack that is no more, or never was.
func dropQueued(ctx context.Context, tx pgx.Tx, stack *Stack, last *Order) error {
	ids, err := postgres.Column[string](ctx, tx, `
		UPDATE orders SET status = $3, finished_at = now(), error = format('the stack ended with order %s', $4::bigint)
		WHERE stack_id = $1 AND status IN ($2, $5) RETURNING id`, stack.ID, Queued, Cancelled, last.Number, AwaitingApproval)
	for _, id := range ids {
		err = errors.Join(err, postgres.Notify(ctx, tx, id))
	}
	return err
}

// restate gives a stack the status that its orders call for, and a job if one of them can start.
func (s *Service) restate(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	var changing bool
	var node *string
	if err := tx.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM orders WHERE stack_id = $1 AND status IN `+unfinished+` AND NOT read_only),
		       (SELECT node FROM next_orders WHERE stack_id = $1 AND status = 'queued')`, stack.ID).Scan(&changing, &node); err != nil {
		return err
	}
	status := stack.restingStatus
	if changing {
		status = Processing
	}
	if _, err := tx.Exec(ctx, `UPDATE stacks SET status = $2, resting_status = $3 WHERE id = $1`, stack.ID, status, stack.restingStatus); err != nil {
		return err
	}
	if isEnd(status) && stack.EndedAt == nil {
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE stacks SET ended_at = now(), outputs = NULL, output_digests = '{}', drifted = false, drift_order = NULL,
			lease_expires_at = NULL, expiry_error = '' WHERE id = $1`, stack.ID)
		batch.Queue(`DELETE FROM dependencies WHERE stack_id = $1`, stack.ID)
		if err := errors.Join(tx.SendBatch(ctx, batch).Close(), defs.SetUses(ctx, tx, stack.ref(), nil)); err != nil {
			return err
		}
	}
	if node == nil || stack.lockOrder != nil {
		return nil
	}
	_, err := s.queue.InsertTx(ctx, tx, advance{Node: *node}, nil)
	return err
}
