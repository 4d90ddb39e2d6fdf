package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/agents"
	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/orders/orderlog"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

const maxError = 16 << 10

// Why a running order is stopped.
var (
	errCancelled       = errors.New("it was cancelled")
	errStopping  error = workerLeaves("the server was stopped")
	errLockLost  error = workerLeaves("its worker lost the stack lock")
)

// workerLeaves is a cause that is about the worker, and not about the order.
type workerLeaves string

func (w workerLeaves) Error() string { return string(w) }
func (workerLeaves) Unwrap() error   { return driver.ErrWorkerLeaving }

// timeoutError is the cause of an order that ran for too long.
type timeoutError struct{ limit time.Duration }

func (e timeoutError) Error() string {
	return fmt.Sprintf("it timed out after %s; the item's timeout, or else --order-timeout, sets that", e.limit)
}

// allowsUndo reports whether an order that was stopped for this cause still has its worker.
func allowsUndo(cause error) bool {
	_, timedOut := errors.AsType[timeoutError](cause)
	return timedOut || errors.Is(cause, errCancelled)
}

// outcome is how an attempt ended.
type outcome struct {
	// status is Queued for an order that is suspended. Its failure is then a capi.Suspension.
	status  orders.Status
	failure error
	ending  driver.Ending
}

func (o outcome) hasLostLock() bool {
	return errors.Is(o.failure, errLockLost) || errors.Is(o.failure, errFenced)
}

// outcomeOf takes why the order was stopped, if it was, and how its steps failed.
func outcomeOf(cause, failure error) outcome {
	ending := driver.EndingOf(failure)
	if ending == driver.RanToEnd && failure != nil && cause != nil {
		ending = driver.CutShort
	}
	_, isDenied := errors.AsType[denial](failure)
	switch {
	case failure == nil:
		return outcome{orders.Succeeded, nil, ending}
	case capi.IsSuspension(failure) && !errors.Is(cause, errLockLost):
		return outcome{orders.Queued, failure, ending}
	case errors.Is(failure, driver.ErrInterrupted):
		return outcome{orders.Interrupted, failure, ending}
	case errors.Is(cause, orders.ErrGaveWay):
		return outcome{orders.Cancelled, cause, ending}
	case allowsUndo(cause):
		status := orders.Failed
		if errors.Is(cause, errCancelled) {
			status = orders.Cancelled
		}
		cause = driver.WithRemains(cause, failure)
		if undo, ok := errors.AsType[blocks.UndoError](failure); ok {
			cause = errors.Join(cause, undo)
		}
		return outcome{status, cause, ending}
	case cause != nil:
		return outcome{orders.Interrupted, cause, ending}
	case isDenied:
		return outcome{orders.Rejected, failure, ending}
	}
	return outcome{orders.Failed, failure, ending}
}

// finish stores the outcome of an attempt, and frees the stack lock.
func (a *attempt) finish(ctx context.Context, o outcome) error {
	err := postgres.RetryWhileDown(ctx, a.fenceIfResumable)
	if errors.Is(err, errFenced) {
		return nil // whoever has taken the lock goes on with the order
	} else if err != nil {
		return err
	}
	suspension, isSuspended := errors.AsType[capi.Suspension](o.failure)
	switch {
	case !isSuspended:
		return a.conclude(ctx, o)
	case suspension.Cause != capi.NeedsAgent:
		return a.suspend(ctx, suspension)
	case a.order.CancelRequested:
		return a.conclude(ctx, outcome{orders.Cancelled, errCancelled, o.ending})
	}
	if a.pool == "" {
		a.log.Add("The run has not reached its host, and nothing was changed.")
	} else {
		a.log.Add("The order's agent has left before anything was changed.")
	}
	return a.suspend(ctx, capi.Suspension{Cause: capi.NeedsNode, Node: agents.NodeOf(a.pool)})
}

// withStackHeld stores the end of the order's log, and then does work under its stack's row lock.
func (a *attempt) withStackHeld(
	ctx context.Context, work func(ctx context.Context, tx pgx.Tx, order *orders.Order, stack *stacks.Stack) error,
) error {
	return postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		if err := a.log.Flush(ctx); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, a.Pool, func(tx pgx.Tx) error {
			order, stack, err := orders.Hold(ctx, tx, a.order)
			if err != nil {
				return err
			}
			if a.outlivesWorker() && a.worker != "" && stack.LockWorker != a.worker {
				return nil // the lock was lost at the last moment
			}
			if err := a.freeRunsAndAgent(ctx, tx, stack); err != nil {
				return err
			}
			return work(ctx, tx, order, stack)
		})
	})
}

// conclude lists what the order leaves unsettled, and gives it its last status, unless it has one already.
func (a *attempt) conclude(ctx context.Context, o outcome) error {
	denied, isDenied := errors.AsType[denial](o.failure)
	if a.order.CancelRequested {
		rejection, err := postgres.RetryValueWhileDown(ctx, a.rejection)
		if err != nil {
			return fmt.Errorf("reading the order's approvals: %w", err)
		} else if rejection != "" {
			o.status, o.failure = orders.Rejected, errors.New(rejection)
		}
	}
	cause := ""
	if o.failure != nil {
		cause = jsonval.Shorten(a.redactor.Text(o.failure.Error()), maxError)
	}
	firstLine, _, _ := strings.Cut(cause, "\n")
	a.log.Add(strings.TrimSuffix(fmt.Sprintf("Order %d %s: %s", a.order.Number, o.status, firstLine), ": "))
	defer a.tidyAdoption(ctx, o.status)
	defer a.Log.Info("order ended", "order", a.order.Number, "stack", a.order.Stack, "status", o.status)
	return a.withStackHeld(ctx, func(ctx context.Context, tx pgx.Tx, order *orders.Order, stack *stacks.Stack) error {
		if order.HadEffect && o.status != orders.Succeeded {
			if err := a.accountFor(ctx, tx, order, o.ending); err != nil {
				return err
			}
		}
		if order.Status != orders.Running {
			return nil
		}
		if isDenied {
			target := fmt.Sprintf("stack %s, order %s: %s", stack.Name, order.ID, a.redactor.Text(denied.Error()))
			if err := audit.Record(ctx, tx, auth.Caller{Name: order.Requester}, "denied", target); err != nil {
				return err
			}
		}
		return a.Orders.End(ctx, tx, stack, order, o.status, cause)
	})
}

// accountFor notes what an order that did not succeed has left half made, or outside the state.
func (a *attempt) accountFor(ctx context.Context, tx pgx.Tx, order *orders.Order, ending driver.Ending) error {
	if ending != driver.RanToEnd {
		if err := a.taintHalfMade(ctx, tx, order); err != nil && !errors.Is(err, errFenced) {
			return fmt.Errorf("marking what is half made: %w", err)
		}
	}
	return a.States.ListUnsettled(ctx, tx, state.Comparison{
		OrderID: order.ID, Order: order.Point(), Fence: order.Fence, Ending: ending, Redactor: a.redactor,
	})
}

func (a *attempt) taintHalfMade(ctx context.Context, tx pgx.Tx, order *orders.Order) error {
	if err := a.fenceByLaterOrders(ctx, tx); err != nil {
		return err
	}
	tainted, err := a.States.TaintHalfMade(ctx, tx, order.Point(), order.ID, a.redactor)
	if err != nil || len(tainted) == 0 {
		return err
	}
	log := orderlog.NewWriter(tx, order.ID, a.redactor)
	log.Add("The next apply makes these again, since their provisioners did not finish: " + fault.Some(tainted, 20))
	return log.Flush(ctx)
}

// rejection gives the words of the approver who rejected the order; empty if none did.
func (a *attempt) rejection(ctx context.Context) (string, error) {
	approvals, err := orders.Approvals(ctx, a.Pool, a.order.ID)
	if err != nil {
		return "", err
	}
	for _, approval := range approvals {
		if approval.Decision == orders.WasRejected {
			return approval.Answer(), nil
		}
	}
	return "", nil
}

// suspend frees the stack lock and the worker, for an order that is to go on later.
func (a *attempt) suspend(ctx context.Context, why capi.Suspension) error {
	err := postgres.RetryWhileDown(ctx, func(ctx context.Context) error { return a.explainWait(ctx, why) })
	if err != nil {
		return fmt.Errorf("saying what the order waits for: %w", err)
	}
	return a.withStackHeld(ctx, func(ctx context.Context, tx pgx.Tx, order *orders.Order, stack *stacks.Stack) error {
		if order.Status != orders.Running {
			return nil
		}
		return a.Orders.Suspend(ctx, tx, stack, order, why)
	})
}

// explainWait writes into the log what the order waits for.
func (a *attempt) explainWait(ctx context.Context, why capi.Suspension) error {
	switch why.Cause {
	case capi.RunGoesOn:
		a.log.Add("The order's worker is gone, and its run goes on. The next free worker takes it up.")
	case capi.NeedsNode:
		served, err := orders.IsServed(ctx, a.Pool, why.Node)
		switch pool := agents.PoolOf(why.Node); {
		case err != nil:
			return err
		case !served:
			a.log.Add("The order is " + orders.WaitingFor(why.Node))
		case pool != "":
			a.log.Add("The order is handed to an agent of the pool " + pool + ".")
		case why.Node == "":
			a.log.Add("The order is handed to a worker.")
		default:
			a.log.Add("The order is handed to a worker of the node " + why.Node + ".")
		}
	case capi.NeedsApproval:
		approvals, err := orders.Approvals(ctx, a.Pool, a.order.ID)
		if err != nil {
			return err
		}
		for _, approval := range approvals {
			if approval.IsPending() {
				a.log.Add(approval.String())
			}
		}
	}
	return nil
}
