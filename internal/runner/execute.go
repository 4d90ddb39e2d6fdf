package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

var errAwaitsApproval = capi.Suspension{Cause: capi.NeedsApproval}

// execute runs the order's operation through its block. If abort is set, only the undos of its earlier steps run.
func (a *attempt) execute(ctx context.Context, abort error) error {
	if len(a.order.Adopts) > 0 {
		if goesOn, err := a.beginAdoption(ctx, abort); err != nil || !goesOn {
			return err
		}
	}
	request, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (blocks.Request, error) {
		return a.begin(ctx, abort != nil)
	})
	if err != nil {
		return err
	}
	request.Abort = abort
	request.Interrupted = func() bool { return ctx.Err() != nil && !allowsUndo(context.Cause(ctx)) }
	switch {
	case a.gate.unapproved && abort == nil:
		return a.planForApproval(ctx, request)
	case a.order.Operation == blocks.AbandonStack && abort != nil:
		return abort
	case a.order.Operation == blocks.AbandonStack:
		a.log.Add(
			"Nothing is destroyed, and the CIs stay. The state can still be downloaded, or exported with its template.")
		return nil
	}
	failure := a.Blocks.Run(ctx, request)
	if failure = errors.Join(failure, a.setAside); failure != nil || a.order.Preview {
		return failure
	}
	return a.afterSteps(context.WithoutCancel(ctx), request)
}

// begin does all that comes before the steps. It is safe to repeat.
func (a *attempt) begin(ctx context.Context, aborts bool) (request blocks.Request, err error) {
	findRequester := a.Orders.CheckRequester
	if aborts {
		findRequester = a.Orders.Requester
	}
	if a.requester, err = findRequester(ctx, a.Pool, a.order); err != nil {
		return request, err
	}
	a.aborts, a.rechecks = aborts, !aborts && !a.order.HadEffect
	if a.order.Operation == blocks.AbandonStack {
		err = a.beginAbandon(ctx)
	} else {
		request, err = a.request(ctx)
	}
	if err != nil {
		return request, err
	}
	request.Resumed = a.order.RetryOf == ""
	if request.Earlier, err = a.earlierSteps(ctx); err != nil {
		return request, err
	}
	if a.order.Speculative {
		return request, a.warnOfChange(ctx)
	}
	// A run that goes on was admitted when it started, and can't be taken back now.
	if aborts || a.runs.awaitTakeUp() {
		return request, nil
	}
	return request, pgx.BeginFunc(ctx, a.Pool, func(tx pgx.Tx) error {
		if err := a.admit(ctx, tx); err != nil || request.Sequence == nil {
			return err
		}
		// Expressions may look up the account and the datacenter, even in their first order.
		return a.report(ctx, tx, cmdb.Report{Place: request.Place})
	})
}

func (a *attempt) admit(ctx context.Context, tx pgx.Tx) error {
	stack, err := stacks.Get(ctx, tx, a.order.StackID)
	if err != nil {
		return err
	}
	// The outputs that it takes may have changed while it waited.
	batch := &pgx.Batch{}
	stacks.QueueUnlinkOrder(batch, stack.ID, a.order.ID)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("forgetting the order's links: %w", err)
	}
	return orders.Admit(ctx, tx, auth.Caller{Name: a.order.Requester}, stack, a.order.ID, a.task, a.inputs)
}

// beginAbandon needs nothing of the stack's account or block, which may be why it is given up.
func (a *attempt) beginAbandon(ctx context.Context) (err error) {
	if a.task, _, err = a.Orders.Stored(ctx, a.Pool, a.order.ID); err != nil {
		return err
	}
	stack, err := stacks.Get(ctx, a.Pool, a.order.StackID)
	if err != nil {
		return err
	}
	if err := a.checkPermitted(ctx, stack); err != nil {
		return err
	}
	inputs, err := a.Stacks.Inputs(ctx, a.Pool, stack, 0)
	if err != nil {
		return err
	}
	a.inputs = &inputs
	return a.govern(ctx, stack, nil)
}

// earlierSteps gives the order's own steps or, if it has none yet, those of the order that it retries.
// If that one ended before it had any, it goes further back.
func (a *attempt) earlierSteps(ctx context.Context) ([]blocks.StepRecord, error) {
	for order := a.order; ; {
		steps, err := a.loadSteps(ctx, order.ID)
		if err != nil || len(steps) > 0 || order.RetryOf == "" || a.order.ReadOnly() {
			return steps, err
		}
		if order, err = orders.Get(ctx, a.Pool, order.RetryOf); err != nil {
			return nil, err
		}
	}
}

// planForApproval runs an order as a preview of itself, so that its approver sees a plan,
// and no step has had an effect.
func (a *attempt) planForApproval(ctx context.Context, request blocks.Request) error {
	if !a.gate.judgesPlan || request.Sequence == nil || !request.Sequence.Stateful() {
		return errAwaitsApproval
	}
	request.Narrow, request.Rehearsal, request.Intent.PlanOnly, request.Earlier = true, true, true, nil
	failure := a.Blocks.Run(ctx, request)
	if failure != nil && !capi.IsSuspension(failure) {
		return failure
	}
	if err := a.underFence(context.WithoutCancel(ctx), deleteSteps(a.order.ID)); err != nil {
		return fmt.Errorf("forgetting the steps of the plan: %w", err)
	}
	if failure != nil {
		return failure
	}
	return errAwaitsApproval
}

// afterSteps does what follows from the success of all steps.
func (a *attempt) afterSteps(ctx context.Context, request blocks.Request) error {
	switch traits := orders.TraitsOf(a.order.Operation); {
	case traits.Repairs:
		return a.underFence(ctx, a.settleRepaired)
	case traits.Last:
		return a.underFence(ctx, func(ctx context.Context, tx pgx.Tx) error {
			return a.retireAll(ctx, tx, request.Place)
		})
	case a.order.Operation == blocks.CheckDrift:
		return a.recordDrift(ctx)
	case !traits.Narrow && !traits.First && len(a.task.Target) == 0 && request.Sequence.Stateful():
		return a.underFence(ctx, a.clearDrift)
	}
	return nil
}

// settleRepaired takes off the list of unsettled resources what an import or a restored state has brought in.
func (a *attempt) settleRepaired(ctx context.Context, tx pgx.Tx) error {
	if a.order.Operation == blocks.ImportResource {
		return a.Orders.MarkSettled(ctx, tx, a.order.StackID, a.task.StateOf, a.task.Address, true)
	}
	restored, err := orders.Get(ctx, tx, a.task.StateOf)
	if err != nil {
		return err
	}
	stack, err := stacks.Get(ctx, tx, a.order.StackID)
	if err != nil {
		return err
	}
	if err := a.Orders.Resolve(ctx, tx, stack, restored.ID); err != nil {
		return err
	}
	return a.States.ListUnsettled(ctx, tx, state.Comparison{
		OrderID: restored.ID, Order: restored.Point(), Fence: a.order.Fence,
		Ending: driver.CutShort, Redactor: a.redactor,
	})
}

func (a *attempt) retireAll(ctx context.Context, tx pgx.Tx, place cmdb.Place) error {
	snapshot, err := a.States.Snapshot(ctx, tx, a.order.Point())
	if err != nil {
		return err
	}
	if left := len(snapshot.Held()); left > 0 {
		return fmt.Errorf("the steps of %s ended with %d resources still in the state, so the stack is kept",
			blocks.DeleteStack, left)
	}
	// A worker that has come back may have set one aside while this order ran.
	stack, err := stacks.Get(ctx, tx, a.order.StackID)
	if err != nil {
		return err
	}
	if err := stack.CheckNoneSetAside(); err != nil {
		return err
	}
	return a.report(ctx, tx, cmdb.Report{Place: place, StackEnded: true})
}

func (a *attempt) report(ctx context.Context, tx pgx.Tx, report cmdb.Report) error {
	report.StackID, report.OrderID = a.order.StackID, a.order.ID
	_, err := a.CMDB.Reconcile(ctx, tx, report)
	return err
}
