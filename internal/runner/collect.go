package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/agents"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// An order ends without its run if the agent or the host of that stays out of reach. Its stack then waits, and the
// workers keep asking, until the run's last state is in.

func (w *Worker) keepCollecting(ctx context.Context) {
	for due := time.Tick(min(heartbeatEvery, w.LockPeriod/2)); ; {
		select {
		case <-ctx.Done():
			return
		case <-due:
		}
		if err := w.collectRuns(ctx); err != nil && ctx.Err() == nil {
			w.log.Error("collecting runs", "error", err)
		}
	}
}

// collectRuns asks about each such run whose turn it is.
func (w *Worker) collectRuns(ctx context.Context) error {
	for {
		due, err := claimUncollected(ctx, w.pool)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return fmt.Errorf("looking for runs on nodes: %w", err)
		}
		if err := w.collect(ctx, due.OrderID); err != nil && ctx.Err() == nil {
			w.log.Error("collecting a run", "order", due.OrderID, "error", err)
		}
	}
}

func (w *Worker) collect(ctx context.Context, orderID string) error {
	order, err := orders.Get(ctx, w.pool, orderID)
	if err != nil {
		return err
	}
	runs, err := selectRuns(ctx, w.pool, orderID)
	if err != nil {
		return fmt.Errorf("reading the order's runs: %w", err)
	}
	a := w.runner.newAttempt(order)
	a.home = driver.OnNode
	if err := a.States.RecallSecrets(ctx, w.pool, order.StackID, a.redactor); err != nil {
		return err
	}
	var ending driver.Ending
	for _, run := range runs {
		if run.SealedPlace == nil {
			continue
		}
		if ending, err = a.askDriver(ctx, run); err != nil || ending == driver.GoesOn {
			return err
		}
	}
	if order.Status != orders.Succeeded {
		a.log.Add("The run has ended, and all that it has brought is stored.")
		if err := postgres.RetryWhileDown(ctx, a.recoverCIs); err != nil {
			a.log.Add("Warning: the CMDB was not brought up to date: " + err.Error())
		}
	}
	return a.withStackHeld(ctx, func(ctx context.Context, tx pgx.Tx, order *orders.Order, _ *stacks.Stack) error {
		if order.Status == orders.Succeeded {
			return nil
		}
		return a.accountFor(ctx, tx, order, ending)
	})
}

// freeRunsAndAgent closes the order's runs if they are over, and frees its agent. The caller holds the stack's row.
func (a *attempt) freeRunsAndAgent(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) (err error) {
	isOver := a.runIsOver
	if a.home == driver.OnNode {
		if isOver, err = forgetCollected(ctx, tx, a.order.ID); err != nil {
			return fmt.Errorf("reading the order's runs: %w", err)
		}
	}
	if isOver {
		if err := a.Orders.CloseRuns(ctx, tx, stack, a.order.ID); err != nil {
			return err
		}
	}
	if agents.PoolOf(a.order.Node) == "" {
		return nil
	}
	return a.Agents.Unassign(ctx, tx, a.order.ID)
}
