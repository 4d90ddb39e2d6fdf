package stacks

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

const (
	heartbeatEvery = 3 * time.Second
	// lockPeriod is how long a stack lock lasts without a heartbeat.
	lockPeriod = 20 * time.Second
	// This does not compile unless a dead worker's engine is gone before its lock can expire.
	_ = uint64(lockPeriod - heartbeatEvery - engine.OrphanGrace - time.Second)
)

// claim takes the stack lock for its next order. It gives nil if that is not for this worker to start, or the lock is held.
func (w *Worker) claim(ctx context.Context, stackID string) (order *Order, err error) {
	err = postgres.RetryWhileDown(ctx, func(ctx context.Context) (err error) {
		// A commit may have gone through, though its answer was lost.
		if order != nil {
			if cause, err := w.renew(ctx, order); err != nil || !errors.Is(cause, errLockLost) {
				return err
			}
		}
		order, err = w.takeLock(ctx, stackID)
		return err
	})
	return order, err
}

// takeLock gives the order that it tried to start, also with an error.
func (w *Worker) takeLock(ctx context.Context, stackID string) (order *Order, err error) {
	err = pgx.BeginFunc(ctx, w.Pool, func(tx pgx.Tx) error {
		stack, err := holdStack(ctx, tx, stackID)
		if err != nil || stack.lockOrder != nil {
			return err
		}
		next, err := selectOrders(ctx, tx, `WHERE o.id = (SELECT id FROM next_orders WHERE stack_id = $1)`, stackID)
		if err != nil || len(next) == 0 || next[0].Status != Queued || next[0].Node != "" && !slices.Contains(w.Nodes, next[0].Node) {
			return err
		}
		// One that only reads leaves the fence alone, and sees the state as the last change left it.
		order = next[0]
		if order.Status, order.fence = Running, stack.fence; !order.readOnly() {
			order.fence++
		}
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE stacks SET lock_order = $2, lock_worker = $3, lock_heartbeat = now(), lock_fence = $4 WHERE id = $1`,
			stackID, order.ID, w.ID, order.fence)
		batch.Queue(`UPDATE orders SET status = $2, started_at = coalesce(started_at, now()), fence = $3 WHERE id = $1`, order.ID, Running, order.fence)
		batch.Queue(takeTurn, stackID)
		return tx.SendBatch(ctx, batch).Close()
	})
	return order, err
}

// attend keeps an order's lock alive and its log stored, until the function that it gives is called.
func (w *Worker) attend(l *ledger, stop context.CancelCauseFunc) (done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var attending sync.WaitGroup
	attending.Go(func() { l.log.keepFlushing(ctx) })
	attending.Go(func() {
		cancelled, unwatch := w.Hub.Watch(cancelTopic(l.order.ID))
		defer unwatch()
		every := heartbeatEvery
		if l.order.scheduled {
			every = 250 * time.Millisecond // it has to notice soon that another order waits
		}
		for tick := time.Tick(every); ctx.Err() == nil; {
			if cause := w.beat(context.WithoutCancel(ctx), l.order); cause != nil {
				stop(cause)
			}
			select {
			case <-ctx.Done():
			case <-tick:
			case <-cancelled:
			}
		}
	})
	return func() {
		cancel()
		attending.Wait()
	}
}

// beat renews the lock, and says why the order should stop, if it should. A database that is away is no reason.
func (w *Worker) beat(ctx context.Context, order *Order) error {
	ctx, cancel := context.WithTimeout(ctx, lockPeriod/2)
	defer cancel()
	cause, _ := w.renew(ctx, order)
	if cause == nil && order.scheduled {
		if holds, _ := w.holdsUpOthers(ctx, order); holds {
			return errGaveWay
		}
	}
	return cause
}

func (w *Worker) renew(ctx context.Context, order *Order) (cause, err error) {
	var cancelled bool
	err = w.Pool.QueryRow(ctx, `
		UPDATE stacks SET lock_heartbeat = now() WHERE id = $1 AND lock_order = $2 AND lock_worker = $3
		RETURNING (SELECT cancel_requested FROM orders WHERE id = $2)`, order.StackID, order.ID, w.ID).Scan(&cancelled)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errLockLost, nil
	case cancelled:
		return errCancelled, nil
	}
	return nil, err
}
