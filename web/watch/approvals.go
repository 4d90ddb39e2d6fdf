package watch

import (
	"context"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

const requestsPerPage = 20

// inbox is what the page of approvals shows.
type inbox struct {
	// all is set where the requests include those that are for others to decide.
	all      bool
	requests []request
	next     string
	// decided are the orders that the user has just approved or rejected.
	decided []*orders.Order
}

// request is an order that awaits approval.
type request struct {
	*orders.Order
	// mine is set if the user may decide on it. Obstacle says why it would fail if it were approved.
	mine     bool
	obstacle string
}

func (r request) approvable() bool { return r.mine && r.obstacle == "" }

// policies names those that still ask.
func (r request) policies() string {
	var names []string
	for _, approval := range r.Approvals {
		if approval.IsPending() {
			names = append(names, approval.Policy)
		}
	}
	return strings.Join(names, ", ")
}

func (in inbox) approvable() []request {
	return slices.DeleteFunc(slices.Clone(in.requests), func(r request) bool { return !r.approvable() })
}

func (p pages) approvals(ctx context.Context, r *ui.Request) (templ.Component, error) {
	in := inbox{all: r.Query("show") == "all" || !r.Caller.Can(auth.Approve)}
	query := orders.OrderQuery{Status: orders.AwaitingApproval, AwaitsMe: !in.all}
	list, err := p.Orders.Orders(ctx, r.Caller, query, r.Page(requestsPerPage))
	if err != nil {
		return nil, err
	}
	for _, listed := range list.Items {
		order, err := p.Orders.Order(ctx, r.Caller, listed.ID, 0)
		if err != nil {
			return nil, err
		}
		obstacle, err := p.Orders.Obstacle(ctx, p.DB, order)
		if err != nil {
			return nil, err
		}
		in.requests = append(in.requests, request{Order: order, mine: order.Awaits(r.Caller), obstacle: obstacle})
	}
	in.next = list.Next
	in.decided, err = p.decided(ctx, r)
	return approvalsPage(in), err
}

// decided reads the orders whose numbers a decision has put into the page's address.
func (p pages) decided(ctx context.Context, r *ui.Request) (decided []*orders.Order, err error) {
	numbers := strings.FieldsFunc(r.Query("decided"), func(c rune) bool { return c == ',' })
	for _, number := range numbers[:min(len(numbers), requestsPerPage)] {
		order, err := p.Orders.Order(ctx, r.Caller, number, 0)
		if fault.CodeOf(err) == fault.NotFound {
			continue
		} else if err != nil {
			return nil, err
		}
		decided = append(decided, order)
	}
	return decided, nil
}

// decisionOf gives what a user has said of an order. It is Pending if a new plan has made that void.
func decisionOf(order *orders.Order, user string) orders.Outcome {
	decision := orders.Pending
	for _, approval := range order.Approvals {
		if approval.DecidedBy == user && decision != orders.WasRejected {
			decision = approval.Decision
		}
	}
	return decision
}
