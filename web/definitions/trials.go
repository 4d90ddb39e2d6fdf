package definitions

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/notify"
	"cmpd/web/ui"
)

// ordersPerTrial is how many past orders a policy is tried on for one page.
const ordersPerTrial = 100

func (p pages) verdicts(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.entry(ctx, r, "policies")
	if err != nil {
		return nil, err
	}
	list, err := p.Trials.TryPolicy(ctx, r.Caller, e.name(), r.Page(ordersPerTrial))
	return verdictsPage(e, list), err
}

func (p pages) deliveries(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.entry(ctx, r, "notifiers")
	if err != nil {
		return nil, err
	}
	query := notify.Query{Notifier: e.name(), Status: notify.Status(r.Query("status"))}
	list, err := p.Notify.Deliveries(ctx, r.Caller, query, r.Page(50))
	return deliveriesPage(e, list), err
}
