package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// keepSweeping looks for expired locks and lost jobs until ctx ends.
func (w *Worker) keepSweeping(ctx context.Context) {
	// After the database was away, workers get one full period to renew their locks.
	reachableSince := time.Now()
	for tick := time.Tick(min(heartbeatEvery, w.LockPeriod/2)); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := w.sweep(ctx, time.Since(reachableSince) > w.LockPeriod); err != nil && ctx.Err() == nil {
			reachableSince = time.Now()
			w.log.Error("looking for interrupted orders", "error", err)
			continue
		}
		w.storeUnsaved(ctx)
	}
}

func (w *Worker) sweep(ctx context.Context, locksMayExpire bool) error {
	if err := w.announce(ctx); err != nil {
		return fmt.Errorf("announcing the worker: %w", err)
	}
	if err := w.runner.Orders.FollowAccounts(ctx); err != nil {
		return fmt.Errorf("moving orders to their accounts' pools: %w", err)
	}
	if err := w.replaceLostJobs(ctx); err != nil {
		return fmt.Errorf("replacing lost jobs: %w", err)
	}
	if !locksMayExpire {
		return nil
	}
	if err := w.recoverExpired(ctx); err != nil {
		return err
	}
	return w.endAbandonedPlans(ctx)
}

// replaceLostJobs makes up for the jobs that were taken by a worker that died before it held a lock.
func (w *Worker) replaceLostJobs(ctx context.Context) error {
	jobs, err := selectLostJobs(ctx, w.pool)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if _, err := w.queue.Insert(ctx, job, nil); err != nil {
			return err
		}
	}
	return nil
}

// recoverExpired takes over each lock whose heartbeat has stopped, to recover its order.
func (w *Worker) recoverExpired(ctx context.Context) error {
	for {
		lock, err := takeExpiredLock(ctx, w.pool, w.ID, w.LockPeriod)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return fmt.Errorf("taking over an expired lock: %w", err)
		}
		// If this very process is still at it, it only missed some heartbeats.
		if err := w.unlessBusy(lock.StackID, func() error { return w.recoverOrder(ctx, lock.OrderID) }); err != nil {
			return err
		}
	}
}

// storeUnsaved makes good what orders could not store while the database was away for longer than they wait.
func (w *Worker) storeUnsaved(ctx context.Context) {
	for key := range w.unsaved.Range {
		stackID := key.(string)
		if err := w.unlessBusy(stackID, func() error { return w.recoverLeftover(ctx, stackID) }); err != nil &&
			ctx.Err() == nil {
			w.log.Error("storing what a work folder holds", "stack", stackID, "error", err)
		}
	}
}

func (w *Worker) unlessBusy(stackID string, work func() error) error {
	if _, taken := w.busy.LoadOrStore(stackID, true); taken {
		return nil
	}
	defer w.busy.Delete(stackID)
	return work()
}
