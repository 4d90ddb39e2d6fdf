package runs

import (
	"context"
	"strings"

	"github.com/a-h/templ"

	"cmpd/internal/orders"
	"cmpd/internal/stacks"
	"cmpd/web/ui"
)

func (p pages) orders(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{
		Stack: r.Query("stack"), Status: orders.Status(r.Query("status")),
		Item: r.Query("item"), Requester: r.Query("requester"),
	}, r.Page(pageSize))
	return ordersPage(list), err
}

func (p pages) stacks(ctx context.Context, r *ui.Request) (templ.Component, error) {
	is := func(name string) bool { return r.Query(name) == "true" || r.Query("only") == name }
	list, err := p.Stacks.Stacks(ctx, r.Caller, stacks.StackQuery{
		Search: r.Query("search"), Status: stacks.Status(r.Query("status")), Item: r.Query("item"),
		Account: r.Query("account"), Owner: r.Query("owner"), Group: r.Query("group"), Live: r.Query("status") == "",
		Drifted: is("drifted"), Unsettled: is("unsettled"), Expiring: is("expiring"),
		Behind: is("behind"), OutOfDate: is("out_of_date"), Label: labelsIn(r),
	}, r.Page(pageSize))
	return stacksPage(list), err
}

func (p pages) quotas(ctx context.Context, r *ui.Request) (templ.Component, error) {
	usage, err := p.Policies.Usage(ctx, p.DB, r.Caller)
	return quotasPage(usage), err
}

// labelsIn gives those of a list's filter, in which spaces stand between them.
func labelsIn(r *ui.Request) []string { return strings.Fields(r.Query("label")) }
