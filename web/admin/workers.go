package admin

import (
	"context"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/web/ui"

	"github.com/a-h/templ"
)

func (p pages) workers(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := p.Stacks.Workers(ctx, r.Caller, r.Page(100))
	if err != nil {
		return nil, err
	}
	waiting, err := p.Stacks.Orders(ctx, r.Caller, stacks.OrderQuery{Waiting: true}, postgres.Page{Limit: 5})
	return workersPage(list, waiting), err
}
