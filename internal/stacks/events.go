package stacks

import (
	"context"
	"fmt"

	"cmpd/internal/blocks"
	"cmpd/internal/notify"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// tell publishes an event about a stack and, unless it is nil, an order.
func (s *Service) tell(ctx context.Context, tx postgres.DB, stack *Stack, order *Order, event notify.Event) error {
	if s.Notify == nil {
		return nil
	}
	event.Stack, event.StackID, event.Item, event.Owner, event.Group = stack.Name, stack.ID, stack.Item, stack.Owner, stack.Group
	if order != nil {
		event.OrderID, event.OrderNumber, event.Operation, event.Requester = order.ID, order.Number, order.Operation, order.Requester
	}
	return s.Notify(ctx, tx, event)
}

var endEvents = map[string]string{
	Succeeded: notify.OrderSucceeded, Failed: notify.OrderFailed, Cancelled: notify.OrderCancelled,
	Rejected: notify.OrderRejected, Interrupted: notify.OrderInterrupted,
}

func (o *Order) title() string {
	return fmt.Sprintf("Order %d (%s of %s, by %s)", o.Number, o.Operation, o.Stack, o.Requester)
}

// tellEnd publishes the end of an order. That of a preview, or of a drift check that worked, is no news.
func (s *Service) tellEnd(ctx context.Context, tx pgx.Tx, stack *Stack, order *Order, status, cause string) error {
	if order.Preview || order.readOnly() && status != Failed {
		return nil
	}
	if order.Requester == auth.Server.Name && order.Operation == blocks.DeleteStack && status != Succeeded {
		return s.expiryFailed(ctx, tx, stack, order, cause)
	}
	return s.tell(ctx, tx, stack, order, notify.Event{Type: endEvents[status], Summary: order.title() + " " + status, Detail: cause})
}

func (s *Service) tellApprovers(ctx context.Context, tx pgx.Tx, stack *Stack, order *Order, approvals []Approval) error {
	event, anyone := notify.Event{Type: notify.OrderAwaitingApproval, Summary: order.title() + " awaits approval"}, false
	for _, a := range approvals {
		if a.isPending() {
			event.Detail, event.Approvers, anyone = event.Detail+a.String()+"\n", append(event.Approvers, a.Groups...), anyone || len(a.Groups) == 0
		}
	}
	if event.Detail += fmt.Sprintf("To decide: cmpd approve %d, or cmpd reject %[1]d", order.Number); anyone {
		event.Approvers = nil
	}
	return s.tell(ctx, tx, stack, order, event)
}
