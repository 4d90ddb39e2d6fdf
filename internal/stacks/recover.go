package stacks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

var errWorkerDied = errors.New("its worker died")

// recoverOwn ends the orders that this worker was running when it died. Their locks need not expire
// first: only one process at a time has this worker's folder.
func (w *Worker) recoverOwn(ctx context.Context) error {
	claims, err := w.Runner.Leftovers()
	if err != nil {
		return err
	}
	ids, err := postgres.Column[string](ctx, w.Pool, `SELECT lock_order FROM stacks WHERE lock_order IS NOT NULL AND lock_worker = $1`, w.ID)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		if order, err := findOrder(ctx, w.Pool, claim.OrderID); fault.CodeOf(err) == fault.NotFound || err == nil && order.StartedAt == nil {
			// The database was restored from before this run. Its folder may have the only record of what it made.
			place, err := w.Runner.SetAside(claim)
			if err != nil {
				return err
			}
			w.Log.Warn("a work folder holds the state of a run that this database does not know; it is set aside", "stack", claim.StackID, "folder", place)
		} else if !slices.Contains(ids, claim.OrderID) {
			ids = append(ids, claim.OrderID)
		}
	}
	for _, id := range ids {
		if err := w.salvage(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// salvage stores what this machine's disk holds of an order whose run was cut off, runs its processors
// on the state as saved, and ends it as interrupted if it has not ended.
func (w *Worker) salvage(ctx context.Context, orderID string) error {
	order, err := findOrder(ctx, w.Pool, orderID)
	if err != nil {
		return err
	}
	w.Log.Warn("recovering an interrupted order", "order", order.Number, "stack", order.Stack)
	l := w.newLedger(order)
	defer w.attend(l, func(error) {})()
	if order.readOnly() || order.Operation == blocks.AbandonStack {
		return l.conclude(ctx, Interrupted, errWorkerDied, ranToItsEnd)
	}
	if err := l.recallSecrets(ctx, order.StackID, l.redactor); err != nil {
		return err
	}
	known := endUnread
	claim, left := w.Runner.Leftover(order.StackID)
	if left = left && claim.OrderID == order.ID; left {
		if whole, err := w.Runner.Collect(ctx, claim, l); err != nil {
			return err
		} else if whole {
			known = wasStopped
		}
	}
	failure := errWorkerDied
	if err := postgres.RetryWhileDown(ctx, l.salvageCIs); err != nil {
		failure = fmt.Errorf("%w, and the CMDB was not brought up to date: %w", errWorkerDied, err)
	}
	// The folder goes last, so that all this is done again if it is cut short.
	if err := l.conclude(ctx, Interrupted, failure, known); err != nil || !left {
		return err
	}
	return w.Runner.Discard(claim)
}

// salvageCIs runs the processors on the state as saved, unless that is a later order's by now.
func (l *ledger) salvageCIs(ctx context.Context) error {
	if errors.Is(l.setAside, errFenced) {
		return l.setAside
	}
	run, err := l.blockOrder(ctx)
	if err != nil {
		return err
	}
	if run.Earlier, err = l.loadSteps(ctx, l.order.ID); err != nil {
		return err
	}
	return l.Blocks.Salvage(ctx, run)
}

// salvageFolder stores what the stack's work folder still holds, if anything. The caller has marked it busy.
func (w *Worker) salvageFolder(ctx context.Context, stackID string) (err error) {
	if claim, ok := w.Runner.Leftover(stackID); ok {
		err = w.salvage(ctx, claim.OrderID)
	}
	if err == nil {
		w.unsaved.Delete(stackID)
	}
	return err
}

// storeUnsaved makes good what orders could not store while the database was away for longer than they wait.
func (w *Worker) storeUnsaved(ctx context.Context) (err error) {
	for stackID := range w.unsaved.Range {
		if _, taken := w.busy.LoadOrStore(stackID, true); !taken {
			err = errors.Join(err, w.salvageFolder(ctx, stackID.(string)))
			w.busy.Delete(stackID)
		}
	}
	return err
}

// keepSweeping looks for expired locks and lost jobs until ctx ends.
func (w *Worker) keepSweeping(ctx context.Context) {
	// After the database was away, workers get one full period to renew their locks.
	reachableSince := time.Now()
	for tick := time.Tick(heartbeatEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		err := errors.Join(w.announce(ctx), w.requeue(ctx))
		if err == nil && time.Since(reachableSince) > lockPeriod {
			err = w.expireLocks(ctx)
		}
		if err != nil && ctx.Err() == nil {
			reachableSince = time.Now()
			w.Log.Error("looking for interrupted orders", "error", err)
		} else if err := w.storeUnsaved(ctx); err != nil && ctx.Err() == nil {
			w.Log.Error("storing what a work folder holds", "error", err)
		}
	}
}

// expireLocks takes over each lock whose heartbeat has stopped, to end its order.
func (w *Worker) expireLocks(ctx context.Context) error {
	for {
		claims, err := postgres.Rows[engine.Claim](ctx, w.Pool, `
			UPDATE stacks SET lock_worker = $1, lock_heartbeat = now() WHERE id = (
				SELECT id FROM stacks
				WHERE lock_order IS NOT NULL AND greatest(lock_heartbeat, pg_postmaster_start_time()) < now() - $2::interval
				LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
			) RETURNING id, lock_order`, w.ID, lockPeriod)
		if err != nil || len(claims) == 0 {
			return err
		}
		stackID, orderID := claims[0].StackID, claims[0].OrderID
		// If this very process is still at it, it only missed some heartbeats.
		if _, taken := w.busy.LoadOrStore(stackID, true); !taken {
			err = w.salvage(ctx, orderID)
			w.busy.Delete(stackID)
		}
		if err != nil {
			return err
		}
	}
}
