package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/agents"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

// Speculative plans have a lane of their own, so that no real order ever waits for one. They take no job, none of a
// worker's slots and no stack lock. A worker claims the order's own row instead, and keeps that claim alive in the same
// way.

// planSlots is how many speculative plans a worker runs at once, besides its orders.
func (w *Worker) planSlots() int { return (w.Slots + 1) / 2 }

// keepSpeculating starts speculative plans until ctx ends.
func (w *Worker) keepSpeculating(ctx context.Context) {
	placed, stop := w.hub.Watch(orders.SpeculativeTopic)
	defer stop()
	ended := make(chan struct{}, 1)
	for tick := time.Tick(heartbeatEvery); ; {
		if err := w.startPlans(ctx, ended); err != nil && ctx.Err() == nil {
			w.log.Error("starting a speculative plan", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-placed:
		case <-ended:
		case <-tick:
		}
	}
}

// startPlans starts all that there is room for. Ended is told when one of them frees a slot.
func (w *Worker) startPlans(ctx context.Context, ended chan<- struct{}) error {
	for fullNodes := []string{}; ctx.Err() == nil; {
		var nodes []string
		if int(w.plansRunning.Load()) < w.planSlots() {
			nodes = append([]string{""}, w.Nodes...)
		}
		// A claim that was committed must be run, so a stop does not cut this short.
		order, isClaimed, err := w.claimPlan(context.WithoutCancel(ctx), nodes, fullNodes)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			return nil
		case err != nil:
			return err
		case isClaimed:
			w.startPlan(order, ended)
		default:
			fullNodes = append(fullNodes, order.Node)
		}
	}
	return nil
}

// claimPlan takes the next plan of one of the nodes, or of a pool that is not known to be full. It leaves it unclaimed
// if its pool has no agent for it.
func (w *Worker) claimPlan(
	ctx context.Context, nodes, fullNodes []string,
) (order *orders.Order, isClaimed bool, err error) {
	err = pgx.BeginFunc(ctx, w.pool, func(tx pgx.Tx) error {
		id, err := holdNextPlan(ctx, tx, nodes, fullNodes)
		if err != nil {
			return err
		}
		if order, err = orders.Get(ctx, tx, id); err != nil {
			return err
		}
		if pool := agents.PoolOf(order.Node); pool != "" && !order.CancelRequested {
			if hasAgent, err := w.runner.Agents.AssignSpeculative(ctx, tx, pool, id); err != nil || !hasAgent {
				return err
			}
		}
		if err := order.Become(orders.Running); err != nil {
			return err
		}
		isClaimed = true
		order.Fence, err = storeClaim(ctx, tx, id, w.ID)
		return err
	})
	return order, isClaimed, err
}

func (w *Worker) startPlan(order *orders.Order, ended chan<- struct{}) {
	var slots int32
	if agents.PoolOf(order.Node) == "" {
		slots = 1
	}
	w.plansRunning.Add(slots)
	w.busy.Store(order.ID, true)
	w.planning.Go(func() {
		w.log.Info("speculative plan started", "order", order.Number, "stack", order.Stack)
		a := w.runner.newAttempt(order)
		a.worker, a.nodes = w.ID, w.Nodes
		result := w.run(a)
		w.busy.Delete(order.ID)
		if err := a.finish(context.Background(), result); err != nil {
			w.log.Error("ending a speculative plan", "order", order.Number, "error", err)
		}
		w.plansRunning.Add(-slots)
		select {
		case ended <- struct{}{}:
		default:
		}
	})
}

// endAbandonedPlans ends those whose worker is gone. They have left nothing to recover.
func (w *Worker) endAbandonedPlans(ctx context.Context) error {
	ids, err := takeExpiredClaims(ctx, w.pool, w.ID, w.LockPeriod)
	if err != nil {
		return fmt.Errorf("taking over speculative plans: %w", err)
	}
	for _, id := range ids {
		// If this very process is still at it, it only missed some heartbeats.
		if err := w.unlessBusy(id, func() error { return w.recoverOrder(ctx, id) }); err != nil {
			return err
		}
	}
	return nil
}

// warnOfChange tells the reader of a speculative plan that its state may be half-way between two others.
func (a *attempt) warnOfChange(ctx context.Context) error {
	stack, err := stacks.Get(ctx, a.Pool, a.order.StackID)
	if err == nil && stack.Status == stacks.Processing {
		a.log.Add("Warning: another order is changing the stack, or is about to. This plans against the state so far.")
	}
	return err
}
