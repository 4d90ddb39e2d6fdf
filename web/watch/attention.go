package watch

import (
	"context"
	"fmt"
	"slices"

	"github.com/a-h/templ"

	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/backup"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/web/ui"
)

// counted is how far each concern is counted, and listed how many of it are shown beside the others.
const counted, listed = 50, 6

// concern is one kind of trouble, with either its orders or its stacks.
type concern struct {
	id, title, icon, tone, advice string
	orderQuery                    *orders.OrderQuery
	stackQuery                    *stacks.StackQuery

	// orders and stacks are those that are shown. Size counts those that were read, and next is the cursor after them.
	orders []troubledOrder
	stacks []*stacks.Stack
	size   int
	next   string
}

// troubledOrder is an order that needs attention.
type troubledOrder struct {
	*orders.Order
	stackInError, canDismiss bool
}

func (c concern) count() string {
	if c.next != "" {
		return fmt.Sprint(counted, "+")
	}
	return fmt.Sprint(c.size)
}

func concerns() []concern {
	return []concern{
		{
			id: "failed", title: "Failed", icon: "warning", tone: ui.Bad,
			advice:     "Read the cause, then retry, update or destroy. Dismiss what needs none of these.",
			orderQuery: &orders.OrderQuery{Attention: orders.FailedChange},
		},
		{
			id: "interrupted", title: "Interrupted", icon: "flag", tone: ui.Bad,
			advice:     "Their worker stopped. Start it again if you can, then retry.",
			orderQuery: &orders.OrderQuery{Attention: orders.InterruptedChange},
		},
		{
			id: "unsettled", title: "Unsettled", icon: "search", tone: ui.Bad,
			advice:     "These may exist in the cloud, and are not in the state. An operator settles each.",
			stackQuery: &stacks.StackQuery{Unsettled: true},
		},
		{
			id: "drifted", title: "Drifted", icon: "pulse", tone: ui.Warn,
			advice:     "They were changed outside cmpd. An update puts that right.",
			stackQuery: &stacks.StackQuery{Drifted: true},
		},
		{
			id: "unchecked", title: "Drift check failed", icon: "eye", tone: ui.Warn,
			advice:     "Nobody knows whether they have drifted. Mend the cause, then check again.",
			orderQuery: &orders.OrderQuery{Attention: orders.FailedDriftCheck},
		},
		{
			id: "expiring", title: "Expiring", icon: "clock", tone: ui.Warn,
			advice:     "They are destroyed when their lease ends, unless it is extended.",
			stackQuery: &stacks.StackQuery{Expiring: true},
		},
		{
			id: "waiting", title: "Waiting to start", icon: "server", tone: ui.Warn,
			advice:     "No running worker can take them, they wait for an interrupted run, or a restore holds them.",
			orderQuery: &orders.OrderQuery{Waiting: true},
		},
	}
}

func (p pages) attention(ctx context.Context, r *ui.Request) (templ.Component, error) {
	all := concerns()
	if i := slices.IndexFunc(all, func(c concern) bool { return c.id == r.Query("only") }); i >= 0 {
		err := p.fill(ctx, r.Caller, &all[i], r.Page(counted), counted)
		return concernPage(all[i]), err
	}
	for i := range all {
		if err := p.fill(ctx, r.Caller, &all[i], postgres.Page{Limit: counted}, listed); err != nil {
			return nil, err
		}
	}
	if !r.Caller.Can(auth.SeeAll) {
		return attentionPage(all, backup.Hold{}), nil
	}
	hold, err := backup.ReadHold(ctx, p.DB, r.Caller)
	return attentionPage(all, hold), err
}

// fill reads a page of a concern's orders or stacks, and keeps so many of them to be shown.
func (p pages) fill(ctx context.Context, caller auth.Caller, c *concern, page postgres.Page, shown int) error {
	if c.stackQuery != nil {
		list, err := p.Stacks.Stacks(ctx, caller, *c.stackQuery, page)
		c.size, c.next, c.stacks = len(list.Items), list.Next, list.Items[:min(len(list.Items), shown)]
		return err
	}
	list, err := p.Orders.Orders(ctx, caller, *c.orderQuery, page)
	if err != nil {
		return err
	}
	c.size, c.next = len(list.Items), list.Next
	for _, order := range list.Items[:min(c.size, shown)] {
		stack, err := stacks.Find(ctx, p.DB, caller, order.StackID)
		if fault.CodeOf(err) == fault.NotFound {
			// An approver goes on seeing an order that asked them, but can do nothing about its stack.
			c.orders = append(c.orders, troubledOrder{Order: order})
			continue
		} else if err != nil {
			return err
		}
		c.orders = append(c.orders, troubledOrder{
			Order: order, stackInError: stack.RestingStatus == stacks.Error,
			canDismiss: c.orderQuery.Attention != "" && stack.CanBeOperatedBy(caller),
		})
	}
	return nil
}
