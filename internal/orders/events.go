package orders

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/notify"
	"cmpd/internal/stacks"
)

// Event gives an event that is about the order.
func (o *Order) Event(stack *stacks.Stack, event notify.Event) notify.Event {
	event.OrderID, event.OrderNumber, event.Operation, event.Requester = o.ID, o.Number, o.Operation, o.Requester
	return stack.Event(event)
}

var endEvents = map[Status]string{
	Succeeded: notify.OrderSucceeded, Failed: notify.OrderFailed, Cancelled: notify.OrderCancelled,
	Rejected: notify.OrderRejected, Interrupted: notify.OrderInterrupted,
}

func (o *Order) title() string {
	return fmt.Sprintf("Order %d (%s of %s, by %s)", o.Number, o.Operation, o.Stack, o.Requester)
}

// announceEnd publishes the end of an order. That of a preview, or of a drift check that worked, is no news.
func (s *Service) announceEnd(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, order *Order) error {
	switch {
	case order.Preview || order.ReadOnly() && order.Status != Failed:
		return nil
	case order.isByServer() && order.Operation == blocks.DeleteStack && order.Status != Succeeded:
		return s.ExpiryFailed(ctx, tx, order.Event(stack, notify.Event{Detail: order.Error}))
	}
	return s.Notify(ctx, tx, order.Event(stack, notify.Event{
		Type: endEvents[order.Status], Summary: order.title() + " " + string(order.Status), Detail: order.Error,
	}))
}

// ExpiryFailed notes and publishes that a stack could not be destroyed at the end of its lease. It takes an event
// about that stack whose Detail is the cause.
func (s *Service) ExpiryFailed(ctx context.Context, tx pgx.Tx, event notify.Event) error {
	if err := stacks.SetExpiryError(ctx, tx, event.StackID, event.Detail); err != nil {
		return fmt.Errorf("noting that the stack could not be destroyed: %w", err)
	}
	event.Type = notify.LeaseDestroyFailed
	event.Summary = "The expired stack " + event.Stack + " could not be destroyed, and will be tried again"
	return s.Notify(ctx, tx, event)
}

func (s *Service) askApprovers(ctx context.Context, tx pgx.Tx, stack *stacks.Stack, order *Order) error {
	approvals, err := Approvals(ctx, tx, order.ID)
	if err != nil {
		return fmt.Errorf("reading the order's approvals: %w", err)
	}
	event := notify.Event{Type: notify.OrderAwaitingApproval, Summary: order.title() + " awaits approval"}
	if order.Comment != "" {
		event.Detail = "The requester's reason: " + order.Comment + "\n"
	}
	asksAnyone := false
	for _, approval := range approvals {
		if approval.IsPending() {
			event.Detail += approval.String() + "\n"
			event.Approvers = append(event.Approvers, approval.Groups...)
			asksAnyone = asksAnyone || len(approval.Groups) == 0
		}
	}
	if asksAnyone {
		event.Approvers = nil
	}
	judged := Order{Approvals: approvals}
	if judged.Report, err = s.Plans.Findings(ctx, tx, order.ID); err != nil {
		return err
	}
	affected, err := s.countImpact(ctx, tx, order)
	if err != nil {
		return err
	}
	event.Detail += affected + judged.listFindings()
	if plan, err := s.Plans.First(ctx, tx, order.ID, false); err != nil {
		return err
	} else if plan != nil && plan.Cost != nil {
		event.Detail += "Cost: " + plan.Cost.String() + "\n"
	}
	event.Detail += fmt.Sprintf("To decide: cmpd approve %d, or cmpd reject %[1]d", order.Number)
	return s.Notify(ctx, tx, order.Event(stack, event))
}
