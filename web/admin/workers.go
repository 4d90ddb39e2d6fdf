package admin

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/runner"
	"cmpd/web/ui"
)

func (p pages) workers(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := runner.Workers(ctx, p.DB, r.Caller, r.Page(100))
	if err != nil {
		return nil, err
	}
	waiting, err := p.Orders.Orders(ctx, r.Caller, orders.OrderQuery{Waiting: true}, postgres.Page{Limit: 5})
	return workersPage(list, waiting), err
}
