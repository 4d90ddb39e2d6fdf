package stacks

import (
	"context"
	"errors"

	"cmpd/internal/audit"
	"cmpd/internal/auth"
	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/fault"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
)

// holdOrder reads an order under its stack's row lock.
func holdOrder(ctx context.Context, tx pgx.Tx, idOrNumber string) (*Order, *Stack, error) {
	order, err := findOrder(ctx, tx, idOrNumber)
	if err != nil {
		return nil, nil, err
	}
	stack, err := holdStack(ctx, tx, order.StackID)
	if err != nil {
		return nil, nil, err
	}
	order, err = findOrder(ctx, tx, order.ID)
	return order, stack, err
}

// Retry orders the same again, with today's scripts and credentials, from the first step or processor that did not finish.
func (s *Service) Retry(ctx context.Context, by Submission, idOrNumber string) (*Order, error) {
	return s.submit(ctx, by, "retry "+idOrNumber, func(tx pgx.Tx) (draft, error) {
		order, stack, err := holdOrder(ctx, tx, idOrNumber)
		if err != nil {
			return draft{}, err
		}
		if err := checkRetry(ctx, tx, order); err != nil {
			return draft{}, err
		}
		d := draft{stack: stack, operation: order.Operation, retryOf: &order.ID}
		if d.change, d.inputs, err = s.stored(ctx, tx, order.ID); err != nil || stack.EndedAt == nil {
			return d, err
		}
		if order.Operation != blocks.CreateStack {
			return draft{}, fault.New(fault.Conflict, "the stack %s is %s", stack.Name, stack.Status)
		}
		return d, s.revive(ctx, tx, stack, *d.inputs)
	})
}

// stored gives an order's change and, if it has them yet, its inputs.
func (s *Service) stored(ctx context.Context, db postgres.DB, id string) (change catalog.Change, inputs *catalog.Inputs, err error) {
	var sealedChange, sealedInputs []byte
	err = db.QueryRow(ctx, `SELECT sealed_request, sealed_inputs FROM orders WHERE id = $1`, id).Scan(&sealedChange, &sealedInputs)
	err = errors.Join(err, s.Key.OpenJSON("request "+id, sealedChange, &change), s.Key.OpenJSON("inputs "+id, sealedInputs, &inputs))
	return change, inputs, err
}

func checkRetry(ctx context.Context, tx pgx.Tx, order *Order) error {
	if order.InProgress() || order.Status == Succeeded {
		return fault.New(fault.Conflict, "order %d is %s: only one that failed, was cancelled or was interrupted can be retried", order.Number, order.Status)
	}
	later, err := selectOrders(ctx, tx, `
		WHERE o.stack_id = $1 AND o.number > $2 AND (o.had_effect OR o.status IN ($3, $4, $5)) ORDER BY o.number DESC LIMIT 1`,
		order.StackID, order.Number, Queued, Running, Succeeded)
	if err == nil && len(later) > 0 {
		err = fault.New(fault.Conflict, "order %d can't be retried: order %d came after it on the stack %s", order.Number, later[0].Number, order.Stack)
	}
	return err
}

// revive takes up a stack again whose first order ended before it had any effect.
func (s *Service) revive(ctx context.Context, tx pgx.Tx, stack *Stack, inputs catalog.Inputs) error {
	if _, err := tx.Exec(ctx, `UPDATE stacks SET ended_at = NULL WHERE id = $1`, stack.ID); err != nil {
		return nameTaken(stack, err)
	}
	stack.EndedAt = nil
	access, err := s.access(ctx, tx, stack)
	if err == nil {
		access, err = s.Catalog.Reach(ctx, tx, access, inputs)
	}
	if err != nil {
		return err
	}
	return s.holdDefinitions(ctx, tx, stack, inputs, access)
}

// Cancel ends an order that is queued, and tells one that is running to stop gently.
func (s *Service) Cancel(ctx context.Context, caller auth.Caller, idOrNumber string) (*Order, error) {
	err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		order, stack, err := holdOrder(ctx, tx, idOrNumber)
		switch {
		case err != nil || order.Status == Cancelled:
			return err
		case !order.InProgress():
			return fault.New(fault.Conflict, "order %d has ended already, as %s", order.Number, order.Status)
		}
		if err := audit.Record(ctx, tx, caller, "cancel", "order "+order.ID); err != nil {
			return err
		}
		if order.Status == Queued {
			return s.end(ctx, tx, stack, order, Cancelled, "it was cancelled before it started")
		}
		_, err = tx.Exec(ctx, `UPDATE orders SET cancel_requested = true WHERE id = $1`, order.ID)
		return errors.Join(err, postgres.Notify(ctx, tx, cancelTopic(order.ID)))
	})
	if err != nil {
		return nil, err
	}
	return s.Order(ctx, idOrNumber, 0)
}

func cancelTopic(orderID string) string { return "cancel " + orderID }
