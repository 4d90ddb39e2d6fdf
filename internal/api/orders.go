package api

import (
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Ordering is what every request for an order takes.
type Ordering struct {
	Waiting
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"255" doc:"The same request under the same key gives the same order."`
	DryRun         bool   `query:"dry_run" doc:"Only check: 200, or an error."`
}

// OrderID is the order in a route.
type OrderID struct {
	ID string `path:"id" doc:"The order's id or number."`
}

type orderReply struct {
	Status   int
	Location string `header:"Location"`
	Body     any
}

// submit places an order, and waits for it if that is asked for.
func (r *routes) submit(
	ctx context.Context, caller auth.Caller, in Ordering, place func(orders.Submission) (*orders.Order, error),
) (*orderReply, error) {
	wait, err := in.duration()
	if err != nil {
		return nil, err
	}
	order, err := place(orders.Submission{Caller: caller, IdempotencyKey: in.IdempotencyKey, DryRun: in.DryRun})
	if err != nil || in.DryRun {
		return &orderReply{Status: http.StatusOK, Body: map[string]bool{"valid": true}}, err
	}
	location := Prefix + "/orders/" + order.ID
	if wait > 0 {
		order, err = r.Orders.Order(ctx, caller, order.ID, wait)
	}
	return &orderReply{http.StatusAccepted, location, order}, err
}

// withOtherProblems takes the error of a request with a field that can't be read, such as a lease that is no time.
// It checks the other fields in a dry run, so that one reply names all that is wrong.
func withOtherProblems(err error, caller auth.Caller, place func(orders.Submission) (*orders.Order, error)) error {
	problems := fault.ProblemsOf(err)
	if len(problems) == 0 || problems[0].Location == "" || problems[0].Location == "body" {
		return err
	}
	_, others := place(orders.Submission{Caller: caller, DryRun: true})
	return problems.Join("the request is not valid", others)
}

func ordering(spec, summary string, body reflect.Type) route {
	return route{
		spec: spec, summary: summary, status: http.StatusAccepted, body: body, reply: reflect.TypeFor[orders.Order](),
	}
}

func (r *routes) orderRoutes() {
	handle(r, ordering("POST /orders", "Order a new stack", reflect.TypeFor[orders.CreateRequest]()),
		func(ctx context.Context, caller auth.Caller, in *struct {
			Ordering
			Payload
		},
		) (*orderReply, error) {
			var request orders.CreateRequest
			place := func(by orders.Submission) (*orders.Order, error) { return r.Orders.Create(ctx, by, request) }
			if err := in.decode(maxOrderBody, &request); err != nil {
				return nil, withOtherProblems(err, caller, place)
			}
			return r.submit(ctx, caller, in.Ordering, place)
		})
	handle(r, ordering("POST /imports", "Take over what exists already as a new stack",
		reflect.TypeFor[orders.ImportRequest]()),
		func(ctx context.Context, caller auth.Caller, in *struct {
			Ordering
			Payload
		},
		) (*orderReply, error) {
			var request orders.ImportRequest
			place := func(by orders.Submission) (*orders.Order, error) { return r.Orders.Import(ctx, by, request) }
			if err := in.decode(maxImportBody, &request); err != nil {
				return nil, withOtherProblems(err, caller, place)
			}
			return r.submit(ctx, caller, in.Ordering, place)
		})
	handle(r, ordering("POST /stacks/{stack}/orders", "Order an operation on a stack",
		reflect.TypeFor[orders.OperateRequest]()),
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			Ordering
			Payload
		},
		) (*orderReply, error) {
			var request orders.OperateRequest
			place := func(by orders.Submission) (*orders.Order, error) {
				return r.Orders.Operate(ctx, by, in.Stack, request)
			}
			if err := in.decode(maxOrderBody, &request); err != nil {
				return nil, withOtherProblems(err, caller, place)
			}
			return r.submit(ctx, caller, in.Ordering, place)
		})
	retry := ordering("POST /orders/{id}/retry", "Order the same again, from where it stopped",
		reflect.TypeFor[orders.Reason]())
	retry.bodyIsOptional = true
	handle(r, retry,
		func(ctx context.Context, caller auth.Caller, in *struct {
			OrderID
			Ordering
			Payload
		},
		) (*orderReply, error) {
			var reason orders.Reason
			if err := in.decode(maxOrderBody, &reason); err != nil {
				return nil, err
			}
			return r.submit(ctx, caller, in.Ordering, func(by orders.Submission) (*orders.Order, error) {
				return r.Orders.Retry(ctx, by, in.ID, reason)
			})
		})
	handle(r, route{spec: "POST /orders/{id}/cancel", summary: "Cancel an order", status: http.StatusAccepted},
		func(ctx context.Context, caller auth.Caller, in *OrderID) (*Reply[*orders.Order], error) {
			return reply(r.Orders.Cancel(ctx, caller, in.ID))
		})
	handle(r, route{spec: "POST /orders/{id}/dismiss", summary: "Say that a failed order needs no more attention"},
		func(ctx context.Context, caller auth.Caller, in *OrderID) (*Reply[*orders.Order], error) {
			return reply(r.Orders.Dismiss(ctx, caller, in.ID))
		})
	handle(r, route{spec: "GET /orders/{id}", summary: "Read an order"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			OrderID
			Waiting
		},
		) (*Reply[*orders.Order], error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			return reply(r.Orders.Order(ctx, caller, in.ID, wait))
		})
	handle(r, route{spec: "GET /orders", summary: "List orders, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			orders.OrderQuery
			Paging
		},
		) (*Reply[postgres.List[*orders.Order]], error) {
			return reply(r.Orders.Orders(ctx, caller, in.OrderQuery, in.page()))
		})
}
