package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

var errWorkerDied = errors.New("its worker died")

// recoverOwn recovers the orders that this worker was running when it died. Their locks need not expire first: only one
// process at a time has this worker's disk.
func (w *Worker) recoverOwn(ctx context.Context) error {
	leftovers, err := w.Disk.Leftovers()
	if err != nil {
		return fmt.Errorf("listing the work folders: %w", err)
	}
	ids, err := selectOrdersOf(ctx, w.pool, w.ID)
	if err != nil {
		return fmt.Errorf("listing the worker's orders: %w", err)
	}
	for _, handle := range leftovers {
		order, err := orders.Get(ctx, w.pool, handle.OrderID)
		switch {
		case fault.CodeOf(err) == fault.NotFound || err == nil && order.StartedAt == nil:
			// The database was restored from before this run. Its folder may have the only record of what it made.
			if err := w.setAside(handle); err != nil {
				return err
			}
		case err != nil:
			return err
		case !slices.Contains(ids, order.ID):
			ids = append(ids, order.ID)
		}
	}
	for _, id := range ids {
		if err := w.recoverOrder(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) setAside(handle executor.Handle) error {
	place, err := w.Disk.SetAside(handle)
	if err != nil {
		return fmt.Errorf("setting a work folder aside: %w", err)
	}
	w.log.Warn("a work folder holds the state of a run that this database does not know; it is set aside",
		"stack", handle.StackID, "folder", place)
	return nil
}

// recoverOrder asks the driver what became of the run of an order whose worker is gone. If that goes on, the order is
// queued to follow it. Otherwise its processors run on the state as saved, and it ends as interrupted if it has not
// ended.
func (w *Worker) recoverOrder(ctx context.Context, orderID string) error {
	order, err := orders.Get(ctx, w.pool, orderID)
	if err != nil {
		return err
	}
	w.log.Warn("recovering an interrupted order", "order", order.Number, "stack", order.Stack)
	a := w.runner.newAttempt(order)
	defer w.attend(a, func(error) {})()
	result := outcome{status: orders.Interrupted, failure: errWorkerDied}
	if order.ReadOnly() || order.Operation == blocks.AbandonStack {
		return a.conclude(ctx, result)
	}
	if err := a.States.RecallSecrets(ctx, w.pool, order.StackID, a.redactor); err != nil {
		return err
	}
	run, err := selectLastRun(ctx, w.pool, order.ID)
	if err != nil {
		return fmt.Errorf("reading the order's run: %w", err)
	}
	leftover, isLeft := w.Disk.Leftover(order.StackID)
	isLeft = isLeft && leftover.OrderID == order.ID
	if run == nil && isLeft {
		// The database is from a backup that has the order's start and not its run, or from before runs were stored.
		run = &runRow{Handle: []byte(jsonval.Text(leftover))}
	}
	if run != nil && run.Home == driver.OnNode {
		a.home = run.Home
	}
	if result.ending, err = a.recoverRun(ctx, run); err != nil {
		return fmt.Errorf("recovering the run of order %d: %w", order.Number, err)
	} else if result.ending == driver.GoesOn {
		return a.suspend(ctx, capi.Suspension{Cause: capi.RunGoesOn})
	}
	// Only this process has this worker's disk, and it runs nothing of the stack now.
	if a.runIsOver = isLeft || run != nil && run.Worker == w.ID; !a.runIsOver && run != nil {
		if a.runIsOver, err = a.stepSawEnd(ctx, run.Step); err != nil {
			return err
		}
	}
	if err := postgres.RetryWhileDown(ctx, a.recoverCIs); err != nil {
		result.failure = fmt.Errorf("%w, and the CMDB was not brought up to date: %w", errWorkerDied, err)
	}
	// The folder goes last, so that all this is done again if it is cut short.
	if err := a.conclude(ctx, result); err != nil || !isLeft {
		return err
	}
	return w.Disk.Release(leftover)
}

// recoverRun takes nil for an order that had not come as far as a run. It gives GoesOn only if the order can go on too.
func (a *attempt) recoverRun(ctx context.Context, run *runRow) (driver.Ending, error) {
	if run == nil {
		return driver.Unread, nil
	}
	// A node is not asked here, since it may be slow to answer. Its run is resumed, or else collected later.
	if run.Home != driver.OnNode {
		if ending, err := a.askDriver(ctx, *run); err != nil || ending != driver.GoesOn {
			return ending, err
		}
	}
	steps, err := a.loadSteps(ctx, a.order.ID)
	if err != nil || a.order.Status != orders.Running || !canGoOn(steps, run.Step) {
		return driver.Unread, err
	}
	return driver.GoesOn, nil
}

func (a *attempt) askDriver(ctx context.Context, row runRow) (driver.Ending, error) {
	engine, err := a.Drivers.For(a.order.Engine)
	if err != nil {
		return driver.Unread, err
	}
	run, err := a.runOf(row)
	if err != nil {
		return driver.Unread, err
	}
	return engine.Recover(ctx, run, observer{a, row.Step})
}

// stepSawEnd reports whether a step has seen its run succeed, and so had stored its last state.
func (a *attempt) stepSawEnd(ctx context.Context, name string) (bool, error) {
	steps, err := a.loadSteps(ctx, a.order.ID)
	wasCalled := func(step blocks.StepRecord) bool { return step.Name == name && step.Called }
	return slices.ContainsFunc(steps, wasCalled), err
}

// recoverCIs runs the processors on the state as saved, unless that is a later order's by now.
func (a *attempt) recoverCIs(ctx context.Context) error {
	if errors.Is(a.setAside, errFenced) {
		return a.setAside
	}
	request, err := a.request(ctx)
	if err != nil {
		return err
	}
	if request.Earlier, err = a.loadSteps(ctx, a.order.ID); err != nil {
		return err
	}
	return a.Blocks.Salvage(ctx, request)
}

// recoverLeftover stores what the disk still holds of a stack, if anything. The caller has marked the stack busy.
func (w *Worker) recoverLeftover(ctx context.Context, stackID string) error {
	if handle, ok := w.Disk.Leftover(stackID); ok {
		if err := w.recoverOrder(ctx, handle.OrderID); err != nil {
			return err
		}
	}
	w.unsaved.Delete(stackID)
	return nil
}
