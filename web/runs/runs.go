// Package runs is the pages of orders and of the stacks that they make.
package runs

import (
	"context"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
	"cmpd/web/inventory"
	"cmpd/web/ui"
)

const pageSize = 50

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	p := pages{site}
	site.Get("/orders", p.orders)
	site.Get("/orders/{id}", p.order)
	site.Get("/orders/{id}/plan", p.plan)
	site.Get("/stacks", p.stacks)
	site.Get("/stacks/{stack}", p.stack)
}

func (p pages) orders(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{
		Stack: r.Query("stack"), Status: orders.Status(r.Query("status")),
		Item: r.Query("item"), Requester: r.Query("requester"),
	}, r.Page(pageSize))
	return ordersPage(list), err
}

// orderView is an order with all that its page shows.
type orderView struct {
	*orders.Order
	progress []state.Progress
	// stack is nil for an approver who sees it no longer.
	stack *stacks.Stack
}

func (r orderView) operable(ctx context.Context) bool {
	return r.stack != nil && r.stack.CanBeOperatedBy(ui.Current(ctx).Caller)
}

func (r orderView) finished() (count int) {
	for _, resource := range r.progress {
		if resource.Phase == driver.Finished {
			count++
		}
	}
	return count
}

// applies reports whether its resources are being changed, or were, and not only planned.
func (r orderView) applies() bool {
	return slices.ContainsFunc(r.progress, func(resource state.Progress) bool {
		return resource.Phase != driver.Planned
	})
}

func (p pages) read(ctx context.Context, r *ui.Request) (one orderView, err error) {
	if one.Order, err = p.Orders.Order(ctx, r.Caller, r.Param("id"), 0); err != nil {
		return one, err
	}
	if one.stack, err = p.Stacks.Stack(ctx, r.Caller, one.StackID); err != nil && fault.CodeOf(err) != fault.NotFound {
		return one, err
	}
	one.progress, err = p.Orders.Progress(ctx, one.Order)
	return one, err
}

func (p pages) order(ctx context.Context, r *ui.Request) (templ.Component, error) {
	one, err := p.read(ctx, r)
	return orderPage(one), err
}

// plan is the part that a form shows of its preview.
func (p pages) plan(ctx context.Context, r *ui.Request) (templ.Component, error) {
	one, err := p.read(ctx, r)
	return previewPart(one), err
}

func (p pages) stacks(ctx context.Context, r *ui.Request) (templ.Component, error) {
	is := func(name string) bool { return r.Query(name) == "true" || r.Query("only") == name }
	list, err := p.Stacks.Stacks(ctx, r.Caller, stacks.StackQuery{
		Search: r.Query("search"), Status: stacks.Status(r.Query("status")), Item: r.Query("item"),
		Owner: r.Query("owner"), Live: r.Query("status") == "",
		Drifted: is("drifted"), Unsettled: is("unsettled"), Expiring: is("expiring"),
		Behind: is("behind"), OutOfDate: is("out_of_date"),
	}, r.Page(pageSize))
	return stacksPage(list), err
}

// stackView is a stack with what its page shows on every tab.
type stackView struct {
	*stacks.Stack
	operable   bool
	operations []orders.Offered
}

func (p pages) stack(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.Stack(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	h := stackView{Stack: stack, operable: stack.CanBeOperatedBy(r.Caller) && stack.EndedAt == nil}
	if h.operable {
		// A stack whose account has changed under it still has its page.
		h.operations, err = p.Orders.Operations(ctx, r.Caller, stack.ID)
		if err != nil && fault.CodeOf(err) == fault.Internal {
			return nil, err
		}
	}
	var content templ.Component
	switch r.Query("tab") {
	case "revisions":
		content, err = p.revisions(ctx, r, h)
	case "orders":
		var list postgres.List[*orders.Order]
		list, err = p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{Stack: stack.ID}, r.Page(pageSize))
		content = orderTable(list)
	default:
		content, err = p.overview(ctx, r, h)
	}
	return stackPage(h, content), err
}

func (p pages) overview(ctx context.Context, r *ui.Request, h stackView) (templ.Component, error) {
	var last, drift *orders.Order
	recent, err := p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{Stack: h.ID}, postgres.Page{Limit: pageSize})
	if err != nil {
		return nil, err
	}
	for _, order := range slices.Backward(recent.Items) {
		if !order.Preview && order.Operation != blocks.CheckDrift {
			last = order
		}
	}
	picture, err := inventory.StackPicture(ctx, p.Site, r.Caller, h.ID)
	if err != nil {
		return nil, err
	}
	if h.Drifted && h.CanBeReadBy(r.Caller) {
		if drift, err = p.Orders.Order(ctx, r.Caller, h.DriftOrder, 0); err != nil {
			return nil, err
		}
	}
	return overview(h, last, drift, picture), nil
}

func (p pages) revisions(ctx context.Context, r *ui.Request, h stackView) (templ.Component, error) {
	list, err := p.Stacks.Revisions(ctx, r.Caller, h.ID, r.Page(20))
	if err != nil || h.Revision == 0 || !h.CanBeReadBy(r.Caller) {
		return revisions(h, list, nil), err
	}
	to, _ := strconv.Atoi(r.Query("to"))
	from, err := strconv.Atoi(r.Query("from"))
	if err != nil {
		from = -1
	}
	diff, err := p.Stacks.Diff(ctx, r.Caller, h.ID, from, to)
	return revisions(h, list, &diff), err
}
