package stacks

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
)

const maxError = 16 << 10

// letGo stores the end of an order's log, and then does last under its stack's row lock.
func (l *ledger) letGo(ctx context.Context, last func(ctx context.Context, tx pgx.Tx, order *Order, stack *Stack) error) error {
	return postgres.Outlast(ctx, func(ctx context.Context) error {
		if err := l.log.flush(ctx); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
			order, stack, err := holdOrder(ctx, tx, l.order.ID)
			if err != nil {
				return err
			}
			return last(ctx, tx, order, stack)
		})
	})
}

// conclude lists what the order leaves unsettled, and gives it its last status, unless it has one already.
func (l *ledger) conclude(ctx context.Context, status string, failure error, known doubt) error {
	cause := ""
	if failure != nil {
		cause = jsonval.Shorten(l.redactor.Text(failure.Error()), maxError)
	}
	first, _, _ := strings.Cut(cause, "\n")
	l.log.add(strings.TrimSuffix(fmt.Sprintf("Order %d %s: %s", l.order.Number, status, first), ": "))
	defer l.Log.Info("order ended", "order", l.order.Number, "stack", l.order.Stack, "status", status)
	return l.letGo(ctx, func(ctx context.Context, tx pgx.Tx, order *Order, stack *Stack) error {
		if order.hadEffect && status != Succeeded {
			if err := l.reckon(ctx, tx, order, order.fence, known); err != nil {
				return err
			}
		}
		if order.Status != Running {
			return nil
		}
		return l.end(ctx, tx, stack, order, status, cause)
	})
}

// suspend frees the stack lock and the worker. The order keeps its place among its stack's, and goes on from its own steps.
func (l *ledger) suspend(ctx context.Context, suspension capi.Suspension) error {
	note := "The order is handed to a worker of the node " + suspension.Node + "."
	var isServed bool
	if l.Pool.QueryRow(ctx, `SELECT `+served+` FROM (SELECT $1::text AS node) o`, postgres.Text(suspension.Node)).Scan(&isServed) == nil && !isServed {
		note = "The order is " + waitingFor(suspension.Node)
	}
	l.log.add(note)
	return l.letGo(ctx, func(ctx context.Context, tx pgx.Tx, order *Order, stack *Stack) error {
		if order.Status != Running {
			return nil
		}
		if order.cancelRequested {
			suspension.Node = ""
		}
		stack.lockOrder = nil
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE orders SET status = $2, node = $3 WHERE id = $1`, order.ID, Queued, postgres.Text(suspension.Node))
		batch.Queue(releaseLock, stack.ID)
		return errors.Join(tx.SendBatch(ctx, batch).Close(), postgres.Notify(ctx, tx, order.ID), l.restate(ctx, tx, stack))
	})
}
