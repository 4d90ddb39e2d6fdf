package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"cmpd/internal/agents"
	"cmpd/internal/blocks"
	"cmpd/internal/executor"
	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

const (
	heartbeatEvery = 3 * time.Second
	// lockPeriod is how long a stack lock lasts without a heartbeat.
	lockPeriod = executor.UnattendedFor
	// This does not compile unless a dead worker's engine is gone before its lock can expire.
	_ = uint64(lockPeriod - heartbeatEvery - executor.OrphanGrace - time.Second)
)

// claimNext takes the lock for the order whose turn it is, or gives nil. Release lets this worker at its stack again.
func (w *Worker) claimNext(ctx context.Context, node string) (order *orders.Order, release func(), err error) {
	// Two claims at once could give a pool's last free agent to the later order.
	if agents.PoolOf(node) != "" {
		unlock, err := w.claiming.Lock(ctx, node)
		if err != nil {
			return nil, nil, err
		}
		defer unlock()
	}
	var tryLater error
	for passed := []string{}; ; {
		stackID, err := selectNextStack(ctx, w.pool, node, passed)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil, nil, tryLater
		} else if err != nil {
			return nil, nil, fmt.Errorf("looking for the next order: %w", err)
		}
		if _, taken := w.busy.LoadOrStore(stackID, true); taken {
			passed, tryLater = append(passed, stackID), river.JobSnooze(100*time.Millisecond)
			continue
		}
		release = sync.OnceFunc(func() { w.busy.Delete(stackID) })
		// One stack's trouble must not hold up the others.
		if err := w.recoverLeftover(ctx, stackID); err != nil {
			w.log.Error("storing what a work folder holds", "stack", stackID, "error", err)
		} else if order, err = w.claim(ctx, node, stackID); err != nil {
			release()
			return nil, nil, err
		} else if order != nil {
			return order, release, nil
		}
		passed = append(passed, stackID)
		release()
	}
}

// claim takes the stack lock for its next order. It gives nil if that is not for this worker, or the lock is held.
func (w *Worker) claim(ctx context.Context, node, stackID string) (*orders.Order, error) {
	var order *orders.Order
	err := postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		// A commit may have gone through, though its answer was lost.
		if order != nil {
			if _, err := renewLock(ctx, w.pool, order, w.ID); !errors.Is(err, errLockLost) {
				return err
			}
		}
		order = nil
		return pgx.BeginFunc(ctx, w.pool, func(tx pgx.Tx) (err error) {
			order, err = w.takeLock(ctx, tx, node, stackID)
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("taking the stack lock: %w", err)
	}
	return order, nil
}

func (w *Worker) takeLock(ctx context.Context, tx pgx.Tx, node, stackID string) (*orders.Order, error) {
	stack, err := stacks.Hold(ctx, tx, stackID)
	if err != nil || stack.LockWorker != "" {
		return nil, err
	}
	order, err := orders.NextOf(ctx, tx, stackID)
	if err != nil || order == nil || order.Status != orders.Queued {
		return nil, err
	}
	if mayStart, err := w.findRoom(ctx, tx, node, order); err != nil || !mayStart {
		return nil, err
	}
	if err := order.Become(orders.Running); err != nil {
		return nil, err
	}
	// One that only reads leaves the fence alone, and sees the state as the last change left it. One that goes on from
	// an effect of its own keeps its fence, so that the state before it stays the same.
	goesOn := order.HadEffect && order.Fence == stack.Fence
	order.Fence = stack.Fence
	if !order.ReadOnly() && !goesOn {
		order.Fence++
	}
	return order, storeStart(ctx, tx, order, w.ID)
}

// findRoom reports whether a job for a node can start an order. It gives one of an agent pool its agent.
func (w *Worker) findRoom(ctx context.Context, tx pgx.Tx, node string, order *orders.Order) (bool, error) {
	pool := agents.PoolOf(order.Node)
	if order.Node != node || pool == "" || order.Operation == blocks.AbandonStack {
		return order.Node == node, nil
	}
	hasAgent, err := w.runner.Agents.Assign(ctx, tx, pool, executor.Handle{StackID: order.StackID, OrderID: order.ID})
	return hasAgent || order.CancelRequested, err
}

// attend keeps an order's lock alive and its log stored, until the function that it gives is called.
func (w *Worker) attend(a *attempt, stop func(cause error)) (done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var attending sync.WaitGroup
	attending.Go(func() { a.log.KeepFlushing(ctx) })
	attending.Go(func() {
		cancelled, unwatch := w.hub.Watch(orders.CancelTopic(a.order.ID))
		defer unwatch()
		every := heartbeatEvery
		if a.order.Scheduled {
			every = 250 * time.Millisecond // it has to notice soon that another order waits
		}
		for tick := time.Tick(every); ctx.Err() == nil; {
			if cause := w.beat(context.WithoutCancel(ctx), a.order); cause != nil {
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
func (w *Worker) beat(ctx context.Context, order *orders.Order) (cause error) {
	ctx, cancel := context.WithTimeout(ctx, lockPeriod/2)
	defer cancel()
	switch cancelled, err := renewLock(ctx, w.pool, order, w.ID); {
	case errors.Is(err, errLockLost):
		return errLockLost
	case cancelled:
		return errCancelled
	case order.Scheduled:
		if holds, _ := orders.HoldsUpOthers(ctx, w.pool, order); holds {
			return orders.ErrGaveWay
		}
	}
	return nil
}
