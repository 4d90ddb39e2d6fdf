package api

import (
	"context"
	"reflect"

	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
)

// maxPlanBody has room for an archive in base64.
const maxPlanBody = maxArchive*4/3 + maxOrderBody

func (r *routes) planRoutes() {
	handle(r, ordering("POST /stacks/{stack}/plans", "Plan code that is not published against a stack",
		reflect.TypeFor[orders.PlanRequest]()),
		func(ctx context.Context, caller auth.Caller, in *struct {
			StackID
			Ordering
			Payload
		},
		) (*orderReply, error) {
			// Only one who may plan gets to send so large a body.
			origin, err := r.Orders.OriginOf(ctx, r.DB, caller, in.Stack)
			if err != nil {
				return nil, err
			}
			var request orders.PlanRequest
			if err := in.decode(maxPlanBody, &request); err != nil {
				return nil, err
			}
			return r.submit(ctx, caller, in.Ordering, func(by orders.Submission) (*orders.Order, error) {
				return r.Orders.PlanCode(ctx, by, in.Stack, origin, request)
			})
		})
	handle(r, route{
		spec: "GET /stacks/{stack}/origin", summary: "Say where a stack's template is, to one who may plan against it",
	},
		func(ctx context.Context, caller auth.Caller, in *StackID) (*Reply[orders.Origin], error) {
			return reply(r.Orders.OriginOf(ctx, r.DB, caller, in.Stack))
		})
	handle(r, route{spec: "GET /orders/{id}/plan", summary: "Download the engine's own plan as JSON; audited"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			OrderID
			Step string `query:"step" doc:"For an order with several Terraform steps. Left out, the first."`
		},
		) (*fileReply, error) {
			plan, err := r.Orders.EnginePlan(ctx, caller, in.ID, in.Step)
			return &fileReply{"application/json", plan}, err
		})
}
