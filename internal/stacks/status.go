package stacks

import (
	"context"
	"errors"

	"cmpd/internal/blocks"
	"cmpd/internal/defs"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
)

// end gives an order its last status, and its stack what follows from that. The caller holds the stack's row.
func (s *Service) end(ctx context.Context, tx pgx.Tx, stack *Stack, order *Order, status, cause string) error {
	switch {
	case status == Succeeded && order.Operation == blocks.DeleteStack:
		stack.restingStatus = Terminated
	case status == Succeeded:
		stack.restingStatus = Active
	case order.hadEffect:
		stack.restingStatus = Error
	}
	batch := &pgx.Batch{}
	batch.Queue(`UPDATE orders SET status = $2, error = $3, finished_at = now() WHERE id = $1`, order.ID, status, postgres.Text(cause))
	if order.Status == Running {
		stack.lockOrder = nil
		batch.Queue(`UPDATE stacks SET lock_order = NULL, lock_worker = NULL, lock_heartbeat = NULL WHERE id = $1`, stack.ID)
	}
	if err := errors.Join(tx.SendBatch(ctx, batch).Close(), postgres.Notify(ctx, tx, order.ID)); err != nil {
		return err
	}
	if stack.restingStatus == Terminated && (order.Status == Running || order.Operation == blocks.CreateStack) {
		if err := dropQueued(ctx, tx, stack, order); err != nil {
			return err
		}
	}
	return s.settle(ctx, tx, stack)
}

// dropQueued ends the orders that wait for a stack that is no more, or never was.
func dropQueued(ctx context.Context, tx pgx.Tx, stack *Stack, last *Order) error {
	ids, err := postgres.Column[string](ctx, tx, `
		UPDATE orders SET status = $3, finished_at = now(), error = format('the stack ended with order %s', $4::bigint)
		WHERE stack_id = $1 AND status = $2 RETURNING id`, stack.ID, Queued, Cancelled, last.Number)
	for _, id := range ids {
		err = errors.Join(err, postgres.Notify(ctx, tx, id))
	}
	return err
}

// settle gives a stack the status that its orders call for, and a job if one of them is waiting.
func (s *Service) settle(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	var waiting bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM orders WHERE stack_id = $1 AND status = 'queued')`, stack.ID).Scan(&waiting); err != nil {
		return err
	}
	status := stack.restingStatus
	if waiting || stack.lockOrder != nil {
		status = Processing
	}
	if _, err := tx.Exec(ctx, `
		UPDATE stacks SET status = $2, resting_status = $3,
			ended_at = CASE WHEN $4 THEN now() END, outputs = CASE WHEN NOT $4 THEN outputs END,
			sealed_secrets = CASE WHEN NOT $4 THEN sealed_secrets END
		WHERE id = $1`, stack.ID, status, stack.restingStatus, status == Terminated); err != nil {
		return err
	}
	switch {
	case status == Terminated:
		return defs.SetUses(ctx, tx, stack.ref(), nil)
	case waiting && stack.lockOrder == nil:
		_, err := s.queue.InsertTx(ctx, tx, advance{StackID: stack.ID}, nil)
		return err
	}
	return nil
}
