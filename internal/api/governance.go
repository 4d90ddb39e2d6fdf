package api

import (
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/leases"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy"
	"cmpd/internal/stacks"
	"cmpd/internal/trials"
)

// HandOver names who takes over a user's stacks.
type HandOver struct {
	To string `json:"to"`
}

func (r *routes) governanceRoutes() {
	for verb, summary := range map[string]string{"approve": "Approve an order", "reject": "Reject an order"} {
		handle(r, route{
			spec: "POST /orders/{id}/" + verb, summary: summary, status: http.StatusAccepted,
			body: reflect.TypeFor[orders.Decision](),
		},
			func(ctx context.Context, caller auth.Caller, in *struct {
				OrderID
				Waiting
				Payload
			},
			) (*Reply[*orders.Order], error) {
				var decision orders.Decision
				wait, err := in.duration()
				if err != nil {
					return nil, err
				}
				err = in.decode(maxOrderBody, &decision)
				if err != nil {
					return nil, err
				}
				_, err = r.Orders.Decide(ctx, caller, in.ID, verb == "approve", decision)
				if err != nil {
					return nil, err
				}
				return reply(r.Orders.Order(ctx, caller, in.ID, wait))
			})
	}
	handle(r, route{
		spec:    "PATCH /stacks/{stack}",
		summary: "Change a stack's owner, group, labels, protection, sharing or former backend",
		body:    reflect.TypeFor[stacks.Amendment](),
	},
		editing(r.Stacks.Amend))
	handle(r, route{
		spec: "POST /stacks/{stack}/extend", summary: "Move the end of a stack's lease",
		body: reflect.TypeFor[leases.Extension](),
	},
		editing(r.Leases.Extend))
	handle(r, route{
		spec:    "POST /users/{name}/hand-over",
		summary: "Give a user's stacks to another", body: reflect.TypeFor[HandOver](),
	},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Payload
		},
		) (*Reply[postgres.List[string]], error) {
			var request HandOver
			if err := in.decode(maxOrderBody, &request); err != nil {
				return nil, err
			}
			names, err := r.Stacks.HandOver(ctx, caller, in.Name, request.To)
			return reply(postgres.List[string]{Items: names}, err)
		})
	handle(r, route{spec: "GET /policies/{name}/verdicts", summary: "Say what a policy would have said of past orders"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			Named
			Paging
		},
		) (*Reply[postgres.List[trials.PastVerdict]], error) {
			return reply(r.Trials.TryPolicy(ctx, caller, in.Name, in.page()))
		})
	handle(r, route{spec: "GET /usage", summary: "Say how much of each quota is taken"},
		func(ctx context.Context, caller auth.Caller, _ *struct{}) (*Reply[postgres.List[policy.Usage]], error) {
			usage, err := r.Policies.Usage(ctx, r.DB, caller)
			return reply(postgres.List[policy.Usage]{Items: usage}, err)
		})
}

type stackEdit struct {
	StackID
	Payload
}

func editing[T any](
	edit func(context.Context, auth.Caller, string, T) (*stacks.Stack, error),
) func(context.Context, auth.Caller, *stackEdit) (*Reply[*stacks.Stack], error) {
	return func(ctx context.Context, caller auth.Caller, in *stackEdit) (*Reply[*stacks.Stack], error) {
		var request T
		if err := in.decode(maxOrderBody, &request); err != nil {
			return nil, err
		}
		return reply(edit(ctx, caller, in.Stack, request))
	}
}
