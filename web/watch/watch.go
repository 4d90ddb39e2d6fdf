// Package watch is the pages that say what waits for somebody: the approvals, and all that needs attention.
package watch

import (
	"context"
	"fmt"

	"github.com/a-h/templ"

	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/backup"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/web/ui"
)

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	site.Get("/attention", pages{site}.attention)
	site.Get("/approvals", pages{site}.approvals)
}

// counted is how far each concern is counted, and listed how many of it are shown.
const counted, listed = 50, 6

// concern is one kind of trouble, with either its orders or its stacks.
type concern struct {
	id, title, icon, tone, advice, all string
	orderQuery                         *orders.OrderQuery
	stackQuery                         *stacks.StackQuery

	orders []*orders.Order
	stacks []*stacks.Stack
	more   bool
}

func (c concern) size() int { return len(c.orders) + len(c.stacks) }

func (c concern) count() string {
	if c.more {
		return fmt.Sprint(counted, "+")
	}
	return fmt.Sprint(c.size())
}

func concerns() []concern {
	return []concern{
		{
			id: "failed", title: "Failed", icon: "warning", tone: ui.Bad, all: "/orders?status=failed",
			advice:     "Read the cause, then retry, update or destroy.",
			orderQuery: &orders.OrderQuery{Status: orders.Failed, Unresolved: true},
		},
		{
			id: "interrupted", title: "Interrupted", icon: "flag", tone: ui.Bad, all: "/orders?status=interrupted",
			advice:     "Their worker stopped. Start it again if you can, then retry.",
			orderQuery: &orders.OrderQuery{Status: orders.Interrupted, Unresolved: true},
		},
		{
			id: "unsettled", title: "Unsettled", icon: "search", tone: ui.Bad, all: "/stacks?unsettled=true",
			advice:     "These may exist in the cloud, and are not in the state. An operator settles each.",
			stackQuery: &stacks.StackQuery{Unsettled: true},
		},
		{
			id: "drifted", title: "Drifted", icon: "pulse", tone: ui.Warn, all: "/stacks?drifted=true",
			advice:     "They were changed outside cmpd. An update puts that right.",
			stackQuery: &stacks.StackQuery{Drifted: true},
		},
		{
			id: "expiring", title: "Expiring", icon: "clock", tone: ui.Warn, all: "/stacks?expiring=true",
			advice:     "They are destroyed when their lease ends, unless it is extended.",
			stackQuery: &stacks.StackQuery{Expiring: true},
		},
		{
			id: "waiting", title: "Waiting to start", icon: "server", tone: ui.Warn, all: "/orders?status=queued",
			advice:     "No running worker can take them, they wait for an interrupted run, or a restore holds them.",
			orderQuery: &orders.OrderQuery{Waiting: true},
		},
	}
}

func (p pages) attention(ctx context.Context, r *ui.Request) (templ.Component, error) {
	all, page := concerns(), postgres.Page{Limit: counted}
	for i := range all {
		c := &all[i]
		if c.orderQuery != nil {
			list, err := p.Orders.Orders(ctx, r.Caller, *c.orderQuery, page)
			if err != nil {
				return nil, err
			}
			c.orders, c.more = list.Items, list.Next != ""
			continue
		}
		list, err := p.Stacks.Stacks(ctx, r.Caller, *c.stackQuery, page)
		if err != nil {
			return nil, err
		}
		c.stacks, c.more = list.Items, list.Next != ""
	}
	if !r.Caller.Can(auth.SeeAll) {
		return attentionPage(all, backup.Hold{}), nil
	}
	hold, err := backup.ReadHold(ctx, p.DB, r.Caller)
	return attentionPage(all, hold), err
}

func (p pages) approvals(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{Status: orders.AwaitingApproval}, r.Page(10))
	if err != nil {
		return nil, err
	}
	for i, order := range list.Items {
		if list.Items[i], err = p.Orders.Order(ctx, r.Caller, order.ID, 0); err != nil {
			return nil, err
		}
	}
	return approvalsPage(list), nil
}
