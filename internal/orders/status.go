package orders

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/orders/plans"
	"cmpd/internal/policy"
	"cmpd/internal/stacks"
)

// Status is that of an order.
type Status string

// The statuses of an order.
const (
	Queued           Status = "queued"
	Running          Status = "running"
	AwaitingApproval Status = "awaiting_approval"
	Succeeded        Status = "succeeded"
	Failed           Status = "failed"
	Cancelled        Status = "cancelled"
	Rejected         Status = "rejected"
	Interrupted      Status = "interrupted"
)

// StatusTopic is notified when any order ends or has to wait. What places orders for others goes on then.
const StatusTopic = "order status"

// moves holds what an order with each status can become. One that has ended stays as it is.
var moves = map[Status][]Status{
	Queued:           {Running, Queued, Cancelled},
	Running:          {Queued, AwaitingApproval, Succeeded, Failed, Cancelled, Rejected, Interrupted},
	AwaitingApproval: {Queued, Cancelled, Rejected},
}

// Become gives the order its next status. A move that no order can make is a fault of cmpd's.
func (o *Order) Become(next Status) error {
	if !slices.Contains(moves[o.Status], next) {
		return fmt.Errorf("order %d is %s, and can't become %s", o.Number, o.Status, next)
	}
	o.Status = next
	return nil
}

// stackStatusAfter gives the status that a stack rests in once this order, which has ended, is over.
func (o *Order) stackStatusAfter(before stacks.Status) stacks.Status {
	traits := TraitsOf(o.Operation)
	switch {
	case o.ReadOnly():
		return before
	case o.Status != Succeeded && o.HadEffect:
		return stacks.Error
	case o.Status != Succeeded, traits.LeavesTemplateAlone(), o.Partial:
		return before
	case o.Operation == blocks.DeleteStack:
		return stacks.Terminated
	case o.Operation == blocks.AbandonStack:
		return stacks.Unmanaged
	}
	return stacks.Active
}

// End gives an order its last status, and its stack what follows from that. The caller holds the stack's row.
func (s *Service) End(
	ctx context.Context, tx pgx.Tx, stack *stacks.Stack, order *Order, status Status, cause string,
) error {
	if order.Speculative {
		order.Error = cause
		return storeSpeculativeStatus(ctx, tx, order, status)
	}
	wasRunning := order.Status == Running
	if err := order.Become(status); err != nil {
		return err
	}
	order.Error, stack.RestingStatus = cause, order.stackStatusAfter(stack.RestingStatus)
	batch := &pgx.Batch{}
	queueEnd(batch, order)
	if wasRunning {
		stacks.QueueUnlock(batch, stack)
	}
	if !order.ReadOnly() && order.Fence == stack.Fence {
		policy.Release(batch, stack.ID)
	}
	if order.HadEffect && wasRunning {
		plans.QueueExpiryOfStack(batch, stack.ID)
	} else if !order.Preview {
		plans.QueueExpiryOfOrder(batch, order.ID)
	}
	// A lease counts from the end of the first order, so that a wait for approval takes nothing from it.
	if !stack.RestingStatus.IsEnd() && stack.LeasedAt == nil {
		stacks.QueueLeaseStart(batch, stack.ID)
	}
	if order.Scheduled && status == Cancelled && cause == ErrGaveWay.Error() {
		queueDriftCheckDue(batch, stack.ID)
	}
	pruneLinks(batch, order)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("ending the order: %w", err)
	}
	if err := s.announceEnd(ctx, tx, stack, order); err != nil {
		return err
	}
	if status != Succeeded && order.HadEffect {
		if err := explainAwaitedRun(ctx, tx, stack); err != nil {
			return err
		}
	}
	if stack.RestingStatus.IsEnd() && !order.ReadOnly() && (wasRunning || TraitsOf(order.Operation).First) {
		why := fmt.Sprintf("the stack ended with order %d", order.Number)
		if err := cancelWaiting(ctx, tx, stack.ID, why); err != nil {
			return fmt.Errorf("cancelling the orders behind it: %w", err)
		}
	}
	return s.advance(ctx, tx, stack)
}

// pruneLinks forgets, as an order ends, the links that are not in the state. After a failure both the old and the new
// may be.
func pruneLinks(batch *pgx.Batch, order *Order) {
	switch traits := TraitsOf(order.Operation); {
	case order.ReadOnly() || traits.LeavesTemplateAlone():
	case order.Status == Succeeded && traits.Last:
		stacks.QueueUnlinkAll(batch, order.StackID)
	case order.Status == Succeeded:
		stacks.QueueUnlinkOthers(batch, order.StackID, order.ID)
	case !order.HadEffect:
		stacks.QueueUnlinkOrder(batch, order.StackID, order.ID)
	}
}

// Suspend frees the stack lock of a running order. It keeps its place among its stack's orders, and goes on from its
// own steps. The caller holds the stack's row.
func (s *Service) Suspend(
	ctx context.Context, tx pgx.Tx, stack *stacks.Stack, order *Order, why capi.Suspension,
) error {
	status := Queued
	switch {
	case why.Cause == capi.RunGoesOn:
	case order.CancelRequested:
		order.leaveNode()
	case why.Cause == capi.NeedsNode:
		order.Node = why.Node
	default:
		status = AwaitingApproval
		if err := s.askApprovers(ctx, tx, stack, order); err != nil {
			return err
		}
	}
	if order.Speculative {
		return storeSpeculativeStatus(ctx, tx, order, status)
	}
	if err := order.Become(status); err != nil {
		return err
	}
	batch := &pgx.Batch{}
	queueWait(batch, order)
	if why.Cause == capi.RunGoesOn {
		queueHoldIfRestored(batch, order.ID)
	}
	stacks.QueueUnlock(batch, stack)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("suspending the order: %w", err)
	}
	return s.advance(ctx, tx, stack)
}

// requeue makes an order that waits ready for a worker. The caller holds the stack's row.
func (s *Service) requeue(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, order *Order) error {
	if err := order.Become(Queued); err != nil {
		return err
	}
	batch := &pgx.Batch{}
	queueWait(batch, order)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("queueing the order: %w", err)
	}
	return s.advance(ctx, tx, stack)
}

// advance gives a stack the status that its orders call for, and a job if one of them can start.
func (s *Service) advance(ctx context.Context, tx pgx.Tx, stack *stacks.Stack) error {
	pending, err := selectPending(ctx, tx, stack.ID)
	if err != nil {
		return fmt.Errorf("looking for the stack's next order: %w", err)
	}
	status := stack.RestingStatus
	if pending.Changing {
		status = stacks.Processing
	}
	if err := stacks.SetStatus(ctx, tx, stack, status); err != nil {
		return fmt.Errorf("storing the stack's status: %w", err)
	}
	if pending.NextNode == nil || stack.LockWorker != "" {
		return nil
	}
	if _, err := s.Queue.InsertTx(ctx, tx, Job{Node: *pending.NextNode}, nil); err != nil {
		return fmt.Errorf("queueing a job: %w", err)
	}
	return nil
}
