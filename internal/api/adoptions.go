package api

import (
	"context"
	"reflect"

	"cmpd/internal/adopt"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
)

func (r *routes) adoptionRoutes() {
	handle(r, ordering("POST /adoptions", "Make a template, an item and a stack of unowned CIs",
		reflect.TypeFor[adopt.Request]()),
		func(ctx context.Context, caller auth.Caller, in *struct {
			Ordering
			Payload
		},
		) (*orderReply, error) {
			var request adopt.Request
			if err := in.decode(maxOrderBody, &request); err != nil {
				return nil, err
			}
			return r.submit(ctx, caller, in.Ordering, func(by orders.Submission) (*orders.Order, error) {
				return r.Adoptions.Adopt(ctx, by, request)
			})
		})
	handle(r, route{spec: "GET /orders/{id}/template", summary: "Read the template that an adoption has written"},
		func(ctx context.Context, caller auth.Caller, in *OrderID) (*Reply[adopt.Written], error) {
			return reply(r.Adoptions.Template(ctx, caller, in.ID))
		})
}
